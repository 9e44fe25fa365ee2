//! What each kind of node holds once it is built, and what stops a build. Expected values are dbt-core 1.11's.

mod contracts;
mod hooks;
mod incremental;
mod models;
mod seeds;
mod snapshots;
mod store_failures;
mod unit_tests;

use crate::support::Project;

impl Project {
    /// The rows of a relation in the one scratch schema that was kept, as sorted tuples.
    fn kept_rows(&self, name: &str) -> Vec<String> {
        self.db().column(&format!(
            "select whole::text from {} whole order by whole::text collate \"C\"",
            self.kept(name)
        ))
    }

    /// The names and types of its columns.
    fn kept_columns(&self, name: &str) -> String {
        self.db().value(&format!(
            "select string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' order by attnum)
             from pg_attribute where attrelid = '{}'::regclass and attnum > 0 and not attisdropped",
            self.kept(name)
        ))
    }

    /// The last build of it: the rehearsed one, if there is one.
    fn kept(&self, name: &str) -> String {
        self.db().value(&format!(
            "select oid::regclass from pg_class where relname = '{name}' and relnamespace::regnamespace::text ~ '^rowcall_' order by oid::int8 desc limit 1"
        ))
    }
}
