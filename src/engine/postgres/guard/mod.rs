//! The only way to write: a transaction that undoes whatever the project's SQL changes outside scratch.

use super::build::Site;
use crate::error::Result;
use crate::jinja::{Database, QueryResult};

/// One statement, without a closing semicolon.
#[derive(Clone, Copy)]
pub enum Statement<'a> {
    /// Runs none of the project's code: `create view`, `create index`, `analyze`, a look at the catalog.
    Own(&'a str),
    /// Evaluates the project's SQL, as `create table as` does. A write outside scratch makes it an error.
    Guarded(&'a str),
}

/// Begins with its first statement, and rolls back when dropped. Settings and temporary tables end with it.
/// While it is open, `Connection::read` and `Connection::describe` see what it has written.
pub struct Transaction<'a> {
    _site: &'a Site<'a>,
}

impl Site<'_> {
    pub fn begin(&self) -> Transaction<'_> {
        todo!()
    }
}

impl Transaction<'_> {
    /// Also allows writes in this schema, as the catalog names it.
    #[must_use]
    pub fn allowing(self, _schema: &str) -> Self {
        todo!()
    }

    /// Runs the statements in one round trip. If one fails, all are undone and the transaction can go on.
    /// Results hold values as text, and no type names.
    pub fn run(&self, _statements: &[Statement]) -> Result<Vec<QueryResult>> {
        todo!()
    }

    /// Feeds `data` to a `copy … from stdin`, and returns the number of rows.
    pub fn copy_in(&self, _statement: &str, _data: Vec<u8>) -> Result<u64> {
        todo!()
    }

    /// The database for a hook or `sql_header`, both to render it and to run it.
    /// A statement that writes outside scratch is undone and noted, and the rest go on.
    pub fn hooks(&self) -> impl Database {
        self.begin_hooks()
    }

    fn begin_hooks(&self) -> Self {
        todo!()
    }

    /// Returns the notes on what was undone.
    pub fn commit(self) -> Result<Vec<String>> {
        todo!()
    }
}

/// The database for a model's own template: a write outside scratch is an error.
impl Database for Transaction<'_> {
    fn query(&self, _sql: &str) -> Result<QueryResult> {
        todo!()
    }
}
