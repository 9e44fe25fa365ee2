//! The name of a table or view, and the quoting of names and text in SQL.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Quoting {
    pub database: bool,
    pub schema: bool,
    pub identifier: bool,
}

impl Default for Quoting {
    fn default() -> Self {
        Self {
            database: true,
            schema: true,
            identifier: true,
        }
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
    /// The schema and the name as PostgreSQL's catalog holds them.
    pub fn catalog_name(&self) -> (String, String) {
        let stored = |name: &str, quoted: bool| {
            let name = if quoted {
                name.to_owned()
            } else {
                name.to_ascii_lowercase()
            };
            name[..name.floor_char_boundary(LONGEST_NAME)].to_owned()
        };
        (
            stored(&self.schema, self.quoting.schema),
            stored(&self.identifier, self.quoting.identifier),
        )
    }
}

/// PostgreSQL cuts names to this many bytes.
pub const LONGEST_NAME: usize = 63;

/// The relation as SQL names it.
impl fmt::Display for Relation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = |name: &str, quoted: bool| {
            if quoted {
                quote_identifier(name)
            } else {
                name.to_owned()
            }
        };
        if let Some(database) = &self.database {
            write!(out, "{}.", part(database, self.quoting.database))?;
        }
        write!(
            out,
            "{}.{}",
            part(&self.schema, self.quoting.schema),
            part(&self.identifier, self.quoting.identifier)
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
