//! The queries that rowcall itself sends, each built for a `Dialect`, and the reading of their answers.
//!
//! Nothing here talks to a database: the pipeline sends what these return.

pub mod diff;
pub mod failing_rows;
pub mod fields;
pub mod freshness;
pub mod inlined;
pub mod scan;
pub mod shape;
pub mod totals;
pub mod verdict;

use crate::error::{Error, Result};
use crate::jinja::QueryResult;

/// The query for the number of rows that `clauses` find. They start with `from`.
pub fn count(clauses: &str) -> String {
    format!("select count(*) as row_count {clauses}")
}

/// The whole numbers in an answer's first row; none unless all of it is such.
pub fn counts(answer: &QueryResult) -> Vec<u64> {
    let row = answer.rows.first().into_iter().flatten();
    row.map(|cell| whole_number(cell.as_deref()?))
        .collect::<Option<_>>()
        .unwrap_or_default()
}

/// The one number in an answer.
pub fn read_count(answer: &QueryResult) -> Result<u64> {
    counts(answer)
        .pop()
        .ok_or_else(|| Error::new("the database returned no count"))
}

/// Some drivers give a sum of whole numbers as `3.0`.
fn whole_number(text: &str) -> Option<u64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    if fraction.bytes().any(|digit| digit != b'0') {
        return None;
    }
    whole.parse().ok()
}

/// A comma-separated list.
fn list<T>(items: impl IntoIterator<Item = T>, sql: impl FnMut(T) -> String) -> String {
    items.into_iter().map(sql).collect::<Vec<_>>().join(", ")
}

/// A select list in which each value has a name of its own, as some warehouses and drivers need.
fn numbered(values: impl IntoIterator<Item = String>, prefix: &str) -> String {
    list(values.into_iter().enumerate(), |(place, value)| {
        format!("{value} as {prefix}{place}")
    })
}
