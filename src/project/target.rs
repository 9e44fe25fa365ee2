//! The circumstances under which a project is loaded.

use crate::data::Map;

/// One output of a dbt profile, as Jinja's `target` shows it. It holds no secret.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Target {
    pub name: String,
    pub profile_name: String,
    /// dbt's `type`, such as `postgres`.
    pub adapter: String,
    pub database: String,
    pub schema: String,
    pub threads: usize,
    /// What else `target` shows, such as `host`, `port` and `user`.
    pub details: Map,
}

/// What base and head share, so that they differ only where their files do.
#[derive(Clone, Debug, Default)]
pub struct Invocation {
    pub target: Target,
    /// From `--vars`.
    pub vars: Map,
    /// The clock of every render.
    pub started_at: jiff::Timestamp,
    /// A UUID.
    pub id: String,
    /// `flags.WHICH`: the dbt command that this run stands for.
    pub which: &'static str,
    pub store_failures: bool,
}
