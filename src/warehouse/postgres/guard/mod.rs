//! The only way to write: a transaction that undoes whatever the project's SQL changes outside scratch.

mod footprint;
mod intent;
mod script;

use std::cell::{Cell, RefCell};

use self::footprint::{Footprint, Trace};
use super::build::Site;
use super::server::{Access, Connection};
use crate::error::{Error, Result};
use crate::jinja::QueryResult;
use crate::sql::statements;
use crate::warehouse::scratch::Side;

/// An open transaction always has this savepoint, at the start of its latest step.
const NEXT_STEP: &str = "release step; savepoint step";
const UNDO_STEP: &str = "rollback to step";

/// One statement, without a closing semicolon.
#[derive(Clone, Copy)]
pub enum Statement<'a> {
    /// Runs none of the project's code: `create view`, `create index`, `analyze`, a look at the catalog.
    Own(&'a str),
    /// Evaluates the project's SQL, as `create table as` does. A write outside scratch makes it an error.
    Guarded(&'a str),
}

impl<'a> Statement<'a> {
    fn sql(self) -> &'a str {
        let (Self::Own(sql) | Self::Guarded(sql)) = self;
        sql
    }
}

/// Begins with its first statement, and rolls back when dropped. Settings and temporary tables end with it.
/// While it is open, `Connection::read` and `Connection::describe` see what it has written, and any other
/// transaction on the connection is part of it.
pub struct Transaction<'a> {
    site: &'a Site<'a>,
    connection: &'a Connection,
    also_writable: Option<String>,
    /// Whether it began the connection's transaction, and so must end it.
    began: Cell<bool>,
    made_schema: Cell<bool>,
    /// Whether a trigger may be waiting for the commit.
    defers: Cell<bool>,
    notes: RefCell<Vec<String>>,
}

/// How a step ended, if no statement failed.
enum Step {
    Done(Vec<QueryResult>),
    /// It changed these things outside scratch, and has been undone.
    Strayed(Vec<String>),
}

impl Site<'_> {
    pub fn begin(&self) -> Transaction<'_> {
        Transaction {
            site: self,
            connection: self.connection,
            also_writable: None,
            began: Cell::default(),
            made_schema: Cell::default(),
            defers: Cell::default(),
            notes: RefCell::default(),
        }
    }
}

impl Transaction<'_> {
    /// Also allows writes in this schema, as the catalog names it.
    #[must_use]
    pub fn allowing(mut self, schema: &str) -> Self {
        self.also_writable = Some(schema.to_owned());
        self
    }

    /// Runs the statements in one round trip. If one fails, all are undone and the transaction can go on.
    /// Results hold values as text, and no type names.
    pub fn run(&self, statements: &[Statement]) -> Result<Vec<QueryResult>> {
        match self.step(statements)? {
            Step::Done(results) => Ok(results),
            Step::Strayed(changed) => Err(stray_write(&changed)),
        }
    }

    /// Feeds `data` to a `copy … from stdin`, and returns the number of rows.
    pub fn copy_in(&self, statement: &str, data: Vec<u8>) -> Result<u64> {
        self.send(&[])?;
        self.connection
            .copy_in(statement, data)
            .inspect_err(|_| self.undo())
    }

    /// Returns the notes on what was undone.
    pub fn commit(self) -> Result<Vec<String>> {
        if self.defers.get() {
            self.run(&[Statement::Guarded("set constraints all immediate")])?;
        }
        if self.began.get() {
            // Were the transaction in a failed state, `commit` alone would roll it back without a word.
            let tidy = self.connection.tidy();
            self.connection
                .exchange(&[format!("release step; discard temp; {tidy}commit")])
                .remove(0)?;
            self.end();
        }
        if let Some(scratch) = self
            .site
            .scratch
            .filter(|_| self.made_schema.get() && !self.connection.is_writing())
        {
            scratch.adopt(self.connection)?;
        }
        Ok(self.notes.take())
    }

    fn may_write(&self, schema: &str) -> bool {
        self.connection.is_throwaway()
            || self
                .site
                .scratch
                .is_some_and(|scratch| scratch.names.owns(schema))
            || self
                .site
                .options
                .writable_schemas
                .iter()
                .chain(&self.also_writable)
                .any(|allowed| allowed == schema)
            || ["pg_temp", "pg_toast"]
                .iter()
                .any(|system| schema.starts_with(system))
    }

    fn step(&self, statements: &[Statement]) -> Result<Step> {
        match self.attempt(statements)? {
            Step::Strayed(_) if self.learn_ddl_logs()? => self.attempt(statements),
            step => Ok(step),
        }
    }

    /// Replication and audit tools log every `create table` through an event trigger. That write is the database's
    /// own, and not the project's. Says whether there are such logs.
    fn learn_ddl_logs(&self) -> Result<bool> {
        let Some(scratch) = self.site.scratch else {
            return Ok(false);
        };
        if self
            .connection
            .read("select 1 from pg_event_trigger where evtenabled <> 'D'")?
            .rows
            .is_empty()
        {
            return Ok(false);
        }
        let harmless = format!(
            "create table {}.rowcall_trial as select",
            scratch.names.target(Side::Head).schema
        );
        match self.attempt(&[Statement::Guarded(&harmless)])? {
            Step::Strayed(logs) => drop(scratch.ddl_logs.set(logs)),
            Step::Done(_) => self.undo(),
        }
        Ok(scratch.ddl_logs.get().is_some())
    }

    fn attempt(&self, statements: &[Statement]) -> Result<Step> {
        let watched = |statement: &Statement| {
            matches!(statement, Statement::Guarded(_)) && !self.connection.is_throwaway()
        };
        let mut messages = Vec::new();
        for statement in statements {
            statements::only_one(statement.sql())?;
            if watched(statement) {
                let holds_locks = self.connection.is_writing() || !messages.is_empty();
                messages.extend([
                    Trace::query(holds_locks),
                    statement.sql(),
                    Trace::query(true),
                ]);
            } else {
                messages.push(statement.sql());
            }
        }

        let mut answers = self.send(&messages)?.into_iter();
        let mut next = || answers.next().unwrap_or_default();
        let (mut results, mut footprint) = (Vec::new(), Footprint::default());
        for statement in statements {
            let before = watched(statement).then(|| Trace::read(next()));
            results.push(next());
            if let Some(before) = before {
                footprint.add(&before, &Trace::read(next()));
            }
        }
        self.judge(&footprint, statements, results)
            .inspect_err(|_| self.undo())
    }

    fn judge(
        &self,
        footprint: &Footprint,
        statements: &[Statement],
        results: Vec<QueryResult>,
    ) -> Result<Step> {
        let may_write = |schema: &str| self.may_write(schema);
        let mut afterwards = footprint.inspect(self.connection, &may_write)?;
        if let Some(logs) = self.site.scratch.and_then(|scratch| scratch.ddl_logs.get()) {
            afterwards.strays.retain(|name| !logs.contains(name));
        }
        if afterwards.strays.is_empty() && afterwards.displaced.is_empty() {
            return Ok(Step::Done(results));
        }
        // Where a dropped or moved object stood shows only once it is back.
        self.connection.exchange(&[UNDO_STEP]).remove(0)?;
        let mut strays = footprint::outside(self.connection, &afterwards.displaced, &may_write)?;
        strays.extend(afterwards.strays);
        if strays.is_empty() {
            let again: Vec<_> = statements.iter().map(|statement| statement.sql()).collect();
            return self.send(&again).map(Step::Done);
        }
        Ok(Step::Strayed(strays.into_iter().collect()))
    }

    /// Sends the messages as a new step, which is undone if any fails.
    fn send(&self, messages: &[&str]) -> Result<Vec<QueryResult>> {
        self.connection.persisting(|| {
            let first = !self.connection.is_writing();
            let opening = if first {
                self.connection.begin(Access::Write) + "; savepoint step"
            } else {
                NEXT_STEP.into()
            };
            let mut answers = self
                .connection
                .exchange(&[&[opening.as_str()], messages].concat())
                .into_iter();
            self.began.set(self.began.get() || first);
            self.connection.set_writing(true);
            let results = answers.next().transpose().and_then(|_| answers.collect());
            // With nothing to keep, the next try can do with a new session.
            results.inspect_err(|_| if first { self.roll_back() } else { self.undo() })
        })
    }

    fn undo(&self) {
        self.connection.exchange(&[UNDO_STEP]);
    }

    fn roll_back(&self) {
        let tidy = self.connection.tidy();
        self.connection
            .exchange(&[format!("{UNDO_STEP}; {tidy}").as_str(), "rollback"]);
        self.end();
    }

    fn end(&self) {
        self.began.set(false);
        self.connection.set_writing(false);
        self.connection.refresh();
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        if self.began.get() {
            self.roll_back();
        }
    }
}

fn stray_write(changed: &[String]) -> Error {
    Error::new(format!(
        "it writes to {}, outside the run's scratch schemas, so it was rolled back",
        list(changed)
    ))
    .help("write through `this` or `ref`, or allow the schema with --allow-writes")
}

fn list(names: &[String]) -> String {
    crate::words::list(names, 5)
}
