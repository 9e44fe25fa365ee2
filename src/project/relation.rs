//! The name of a table or view, and the quoting of names and text in SQL.

use std::fmt;

use super::Adapter;

/// Which parts of a relation's name are quoted, and by whose rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Quoting {
    pub database: bool,
    pub schema: bool,
    pub identifier: bool,
    pub adapter: Adapter,
}

impl Quoting {
    /// The adapter's default policy.
    pub fn of(adapter: Adapter) -> Self {
        let quoted = adapter.quotes_by_default();
        Self {
            database: quoted,
            schema: quoted,
            identifier: quoted,
            adapter,
        }
    }
}

/// PostgreSQL's.
impl Default for Quoting {
    fn default() -> Self {
        Self::of(Adapter::Postgres)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Relation {
    pub database: Option<String>,
    pub schema: String,
    pub identifier: String,
    pub quoting: Quoting,
}

impl Relation {
    /// The schema and the name as the warehouse's catalog holds them.
    pub fn catalog_name(&self) -> (String, String) {
        (
            self.stored(&self.schema, self.quoting.schema),
            self.stored(&self.identifier, self.quoting.identifier),
        )
    }

    fn stored(&self, name: &str, quoted: bool) -> String {
        let dialect = self.quoting.adapter.dialect();
        let mut name = match self.quoting.adapter {
            // BigQuery ignores the case of columns, but not that of datasets and tables.
            Adapter::BigQuery => name.to_owned(),
            _ if quoted => dialect.comparable(name),
            _ => dialect.fold(name),
        };
        if self.quoting.adapter == Adapter::Postgres {
            name.truncate(name.floor_char_boundary(LONGEST_NAME));
        }
        name
    }
}

/// PostgreSQL cuts names to this many bytes.
pub const LONGEST_NAME: usize = 63;

/// The relation as SQL names it.
impl fmt::Display for Relation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let adapter = self.quoting.adapter;
        if let Some(database) = &self.database
            && !database.is_empty()
            && adapter.has_databases()
        {
            write!(
                out,
                "{}.",
                adapter.name_part(database, self.quoting.database)
            )?;
        }
        write!(
            out,
            "{}.{}",
            adapter.name_part(&self.schema, self.quoting.schema),
            adapter.name_part(&self.identifier, self.quoting.identifier)
        )
    }
}

pub fn quote_identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// A string constant that means the same whatever `standard_conforming_strings` says.
pub fn quote_literal(text: &str) -> String {
    let body = text.replace('\'', "''");
    if body.contains('\\') {
        format!("E'{}'", body.replace('\\', "\\\\"))
    } else {
        format!("'{body}'")
    }
}
