//! Columns as a sample reads them: cut to text, and in an order that is the same on every run.

use crate::outcome::{Sample, SampleColumn};

#[derive(Clone)]
pub struct Field {
    pub name: String,
    /// How a query selects it.
    pub sql: String,
    /// As `pg_type.typname` has it.
    pub type_name: String,
    pub tested: bool,
}

impl Field {
    pub fn is_numeric(&self) -> bool {
        matches!(
            self.type_name.as_str(),
            "int2" | "int4" | "int8" | "numeric" | "float4" | "float8"
        )
    }

    pub fn is_temporal(&self) -> bool {
        matches!(
            self.type_name.as_str(),
            "date" | "timestamp" | "timestamptz"
        )
    }

    /// Its value, no longer than a sample holds. Not every type can be sorted, but this can.
    pub fn sortable(&self) -> String {
        if self.is_numeric() || self.is_temporal() {
            self.sql.clone()
        } else {
            shown(&self.sql)
        }
    }

    pub fn heading(&self) -> SampleColumn {
        SampleColumn {
            name: self.name.clone(),
            numeric: self.is_numeric(),
            tested: self.tested,
        }
    }
}

/// An expression as the text that a sample holds.
pub fn shown(sql: &str) -> String {
    format!("left(({sql})::text, {})", Sample::LONGEST_VALUE)
}

/// One short text that is equal for rows which are equal in these fields.
pub fn identity<'a>(fields: impl IntoIterator<Item = &'a Field>) -> String {
    let fields: Vec<&Field> = fields.into_iter().collect();
    // A column such as `now() as loaded_at` differs between any two builds, and tells nothing about the row.
    let may_be_stamp = |field: &Field| !field.tested && field.type_name.starts_with("timestamp");
    let has_others = !fields.iter().all(|field| may_be_stamp(field));
    let value = |field: &Field| match has_others && may_be_stamp(field) {
        true => format!(
            "case when {0} not between now() - interval '1 hour' and now() then {0} end",
            field.sql
        ),
        false => field.sql.clone(),
    };
    format!("md5(row({})::text)", list(fields, value))
}

/// A comma-separated list.
pub fn list<T>(items: impl IntoIterator<Item = T>, sql: impl FnMut(T) -> String) -> String {
    items.into_iter().map(sql).collect::<Vec<_>>().join(", ")
}
