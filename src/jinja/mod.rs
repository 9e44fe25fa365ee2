//! Jinja with Python's semantics, and dbt's context on top of it.

mod dbt;

pub use dbt::*;
