//! Queries that can change nothing.

use super::locks::LockWait;
use super::retry::pause_after;
use super::{Access, Connection, is_lost};
use crate::error::Result;
use crate::jinja::QueryResult;
use crate::sql::statements::only_one;

const AFRESH: &str = "rollback to untouched;\n";

impl Connection {
    /// Runs one statement read-only, in one round trip. Values of any type come as text; `describe` names the types.
    pub fn read(&self, sql: &str) -> Result<QueryResult> {
        self.read_all(&[sql]).remove(0)
    }

    /// The same for several statements, pipelined into one round trip. One's failure leaves the others alone.
    pub fn read_all(&self, statements: &[&str]) -> Vec<Result<QueryResult>> {
        let mut results: Vec<_> = statements
            .iter()
            .map(|text| only_one(text).map(|()| QueryResult::default()))
            .collect();
        let mut waiting: Vec<_> = (0..statements.len())
            .filter(|index| results[*index].is_ok())
            .collect();
        let mut tries = vec![0; statements.len()];
        let mut lock_wait = LockWait::new(self);
        while !waiting.is_empty() {
            let answers = self.read_once(waiting.iter().map(|index| statements[*index]));
            let mut broken = false;
            let mut locked_out = false;
            let mut retried = None;
            for (index, answer) in std::mem::take(&mut waiting).into_iter().zip(answers) {
                let Err(error) = answer else {
                    results[index] = answer;
                    continue;
                };
                if lock_wait.goes_on_after(&error) {
                    locked_out = true;
                    waiting.push(index);
                    continue;
                }
                // Those behind the statement that lost the connection never ran.
                tries[index] += usize::from(!broken);
                broken |= is_lost(&error);
                let error = self.attribute(error, statements[index]);
                if self.can_retry(&error, tries[index]) {
                    waiting.push(index);
                    retried = Some(error);
                } else {
                    results[index] = Err(self.give_up(error));
                }
            }
            if locked_out {
                lock_wait.pause();
            }
            if let Some(error) = &retried {
                pause_after(error);
            }
        }
        results
    }

    /// The name and `pg_type.typname` of each column of a query, without running it.
    pub fn describe(&self, query: &str) -> Result<Vec<(String, String)>> {
        self.with_retries(|| {
            self.waiting_for_locks(|| self.describe_once(query))
                .map_err(|error| self.attribute(error, query))
        })
    }

    fn describe_once(&self, query: &str) -> Result<Vec<(String, String)>> {
        self.give_way_if_waited_for()?;
        let columns = self
            .exchange(&[self.start_reading()])
            .remove(0)
            .and_then(|_| self.columns_of(query));
        self.exchange(&[self.stop_reading()]);
        if !self.is_writing() {
            self.refresh();
        }
        columns
    }

    /// Going back to a savepoint costs less than a new transaction, and likewise clears the last statement's error
    /// and frees its locks. Were there no savepoint, the statement behind it would not run.
    pub(super) fn read_once<'a>(
        &self,
        statements: impl Iterator<Item = &'a str>,
    ) -> Vec<Result<QueryResult>> {
        if let Err(error) = self.give_way_if_waited_for() {
            return statements.map(|_| Err(error.clone())).collect();
        }
        let mut messages = vec![self.start_reading()];
        messages.extend(statements.map(|statement| format!("{AFRESH}{statement}")));
        messages.push(self.stop_reading());
        let mut results = self.exchange(&messages);
        results.pop();
        for error in results
            .iter_mut()
            .filter_map(|result| result.as_mut().err())
        {
            error.position = error
                .position
                .and_then(|position| position.checked_sub(AFRESH.len() as u32));
        }
        match results.remove(0) {
            Ok(_) => results,
            Err(error) => results.iter().map(|_| Err(error.clone())).collect(),
        }
    }

    fn start_reading(&self) -> String {
        if self.is_writing() {
            "savepoint reading; set local transaction_read_only = on; savepoint untouched".into()
        } else {
            self.begin(Access::Read) + "; savepoint untouched"
        }
    }

    fn stop_reading(&self) -> String {
        match (self.is_writing(), self.tidy()) {
            (true, _) => "rollback to reading; release reading".into(),
            (false, "") => "rollback".into(),
            (false, tidy) => format!("{AFRESH}{tidy}rollback"),
        }
    }
}
