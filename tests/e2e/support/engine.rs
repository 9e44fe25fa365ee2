//! The ways in which a run can reach the tests' PostgreSQL. A behaviour is tested once, and run on each.

use std::ffi::OsString;
use std::fs;

use super::{Call, Project, warm_dbt};

/// The folder that holds the adapter `pgwire`.
pub const ADAPTER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/adapter");

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Engine {
    /// The default: rowcall builds whatever it can itself.
    Native,
    /// dbt builds everything, on rowcall's connections.
    Dbt,
    /// As on any other warehouse: the adapter in tests/adapter connects, and the dialect is the portable one.
    Adapter,
}

impl Engine {
    pub const ALL: [Self; 3] = [Self::Native, Self::Dbt, Self::Adapter];

    /// Makes a call of `check`, `test` or `freshness` take this engine.
    pub fn apply(self, project: &Project, call: Call) -> Call {
        let call = call
            .env("ROWCALL_DBT", warm_dbt())
            .envs(self.variables(project));
        self.arguments().iter().fold(call, Call::arg)
    }

    pub fn arguments(self) -> &'static [&'static str] {
        if self == Self::Dbt {
            &["--engine=dbt"]
        } else {
            &[]
        }
    }

    /// They serve dbt as well as rowcall.
    pub fn variables(self, project: &Project) -> Vec<(&'static str, OsString)> {
        if self != Self::Adapter {
            return Vec::new();
        }
        let folder = project.outside("adapter-profile");
        let profile = project
            .read("profiles.yml")
            .replace(r#""type":"postgres""#, r#""type":"pgwire""#);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("profiles.yml"), profile).unwrap();
        vec![
            ("DBT_PROFILES_DIR", folder.into()),
            ("PYTHONPATH", ADAPTER.into()),
            ("PYTHONDONTWRITEBYTECODE", "1".into()),
        ]
    }
}
