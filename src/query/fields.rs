//! Columns as a sample reads them: cut to text, and in an order that is the same on every run.

use crate::outcome::{Sample, SampleColumn};
use crate::sql::TypeFamily;
use crate::sql::dialect::Dialect;

#[derive(Clone)]
pub struct Field {
    pub name: String,
    /// How a query selects it.
    pub sql: String,
    pub family: TypeFamily,
    pub tested: bool,
}

impl Field {
    /// Whether its own order is one that every warehouse has, and a reader expects.
    pub fn is_ordered(&self) -> bool {
        self.family.is_numeric() || self.family.is_temporal()
    }

    /// Its value, no longer than a sample holds. Not every type can be sorted, but this can.
    pub fn sortable(&self, dialect: &dyn Dialect) -> String {
        if self.is_ordered() {
            self.sql.clone()
        } else {
            shown(dialect, &self.sql, self.family)
        }
    }

    pub fn heading(&self) -> SampleColumn {
        SampleColumn {
            name: self.name.clone(),
            numeric: self.family.is_numeric(),
            tested: self.tested,
        }
    }
}

/// A value as the text that a sample holds.
pub fn shown(dialect: &dyn Dialect, value: &str, family: TypeFamily) -> String {
    dialect.first_characters(&dialect.as_text(value, family), Sample::LONGEST_VALUE)
}
