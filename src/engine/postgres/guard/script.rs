//! Runs the SQL of hooks and of templates' queries, one statement at a time.

use tokio_postgres::error::SqlState;

use super::intent::{self, Intent};
use super::{Statement, Step, Transaction, list, stray_write};
use crate::engine::postgres::build::Site;
use crate::engine::postgres::server::{state_of, statements};
use crate::error::{Error, Result};
use crate::jinja::{Database, QueryResult};

/// What a write outside scratch leads to, besides being undone.
#[derive(Clone, Copy, PartialEq)]
enum OnStray {
    /// A template may build on what it wrote.
    Fail,
    /// A model's rows do not depend on a hook's bookkeeping.
    Note,
}

/// Templates' queries, which can change nothing outside scratch.
impl Database for Site<'_> {
    fn query(&self, sql: &str) -> Result<QueryResult> {
        let transaction = self.begin();
        let result = transaction.query(sql)?;
        transaction.commit()?;
        Ok(result)
    }
}

/// The database for a model's own template: a write outside scratch is an error.
impl Database for Transaction<'_> {
    fn query(&self, sql: &str) -> Result<QueryResult> {
        self.script(sql, OnStray::Fail)
    }
}

struct Hooks<'a>(&'a Transaction<'a>);

impl Database for Hooks<'_> {
    fn query(&self, sql: &str) -> Result<QueryResult> {
        self.0.script(sql, OnStray::Note)
    }
}

impl Transaction<'_> {
    /// The database for a hook or `sql_header`, both to render it and to run it.
    /// A statement that writes outside scratch is undone and noted, and the rest go on.
    pub fn hooks(&self) -> impl Database {
        Hooks(self)
    }

    fn script(&self, sql: &str, on_stray: OnStray) -> Result<QueryResult> {
        let mut last = QueryResult::default();
        for statement in statements::split(sql)? {
            // A position within one statement would point at the wrong place in the script.
            last = self.statement(statement, on_stray).map_err(|error| Error { position: None, ..error })?;
        }
        Ok(last)
    }

    fn statement(&self, sql: &str, on_stray: OnStray) -> Result<QueryResult> {
        let on_scratch = self.site.scratch.is_some_and(|scratch| scratch.is_named_in(sql));
        let changed = match intent::of(sql) {
            Intent::Analyze if on_scratch => {
                return self.step(&[Statement::Guarded(sql)]).map(|_| QueryResult::default());
            }
            Intent::Nothing | Intent::Analyze => return Ok(QueryResult::default()),
            Intent::Grant(_) if on_scratch => return Ok(QueryResult::default()),
            Intent::Grant(subject) => {
                self.note(format!("A change of privileges on {subject} was not applied."));
                return Ok(QueryResult::default());
            }
            Intent::Unsupported(what) => {
                return Err(Error::new(format!("rowcall cannot run {what} in a hook or a template's query")));
            }
            Intent::Outside(what) => vec![what.to_owned()],
            Intent::Write { schema, name, .. } if !self.may_write(&schema) => vec![format!("`{schema}.{name}`")],
            Intent::Write { sql, .. } | Intent::Other(sql) => match self.execute(&sql) {
                Ok(Step::Done(mut results)) => return Ok(results.remove(0)),
                Ok(Step::Strayed(changed)) => changed,
                // A role with the least privileges is refused what the guard would have undone.
                Err(error) if on_stray == OnStray::Note && !on_scratch && is_refusal(&error, &sql) => {
                    self.note(format!(
                        "A hook's statement was skipped: {}.",
                        error.message.lines().next().unwrap_or_default()
                    ));
                    return Ok(QueryResult::default());
                }
                Err(error) => return Err(error),
            },
        };
        if on_stray == OnStray::Fail {
            return Err(stray_write(&changed));
        }
        self.note(format!(
            "A hook's write to {} was rolled back, as it is outside the scratch schemas.",
            list(&changed)
        ));
        Ok(QueryResult::default())
    }

    fn execute(&self, sql: &str) -> Result<Step> {
        let lower = sql.to_ascii_lowercase();
        self.made_schema.set(self.made_schema.get() || (lower.contains("create") && lower.contains("schema ")));
        if lower.contains("set_config") || lower.starts_with("prepare") {
            self.connection.retire_session();
        }
        // Most queries only read, and the server itself can hold them to that.
        let read = intent::is_query(sql).then(|| self.connection.read(sql));
        let mut step = match read {
            Some(Err(error)) if state_of(&error) == Some(SqlState::READ_ONLY_SQL_TRANSACTION) => None,
            read => read.transpose()?.map(|result| Step::Done(vec![result])),
        }
        .map_or_else(|| self.step(&[Statement::Guarded(sql)]), Ok)?;
        if let Step::Done(results) = &mut step
            && let Some(result) = results.first_mut().filter(|result| !result.columns.is_empty())
        {
            result.columns = self.connection.describe(sql)?;
        }
        Ok(step)
    }

    fn note(&self, note: String) {
        let mut notes = self.notes.borrow_mut();
        if !notes.contains(&note) {
            notes.push(note);
        }
    }
}

/// Whether the server's own check of privileges stopped a statement that is not a query.
fn is_refusal(error: &Error, sql: &str) -> bool {
    state_of(error) == Some(SqlState::INSUFFICIENT_PRIVILEGE)
        && ["permission denied", "must be "].iter().any(|words| error.message.starts_with(words))
        && !intent::is_query(sql)
}
