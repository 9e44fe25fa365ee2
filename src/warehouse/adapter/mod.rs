//! Any warehouse but PostgreSQL, reached through the team's own dbt adapter.

#[cfg_attr(not(test), expect(dead_code, unused_imports))]
pub mod guard;
