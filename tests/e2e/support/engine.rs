//! The ways in which a run can reach the tests' PostgreSQL. A behaviour is tested once, and run on each.

use std::fs;

use super::{Call, Project, dbt};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
        let call = call.env("ROWCALL_DBT", dbt());
        match self {
            Self::Native => call,
            Self::Dbt => call.arg("--engine=dbt"),
            Self::Adapter => {
                let folder = project.outside("adapter-profile");
                let profile = project
                    .read("profiles.yml")
                    .replace(r#""type":"postgres""#, r#""type":"pgwire""#);
                fs::create_dir_all(&folder).unwrap();
                fs::write(folder.join("profiles.yml"), profile).unwrap();
                call.env("DBT_PROFILES_DIR", folder)
                    .env(
                        "PYTHONPATH",
                        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/adapter"),
                    )
                    .env("PYTHONDONTWRITEBYTECODE", "1")
            }
        }
    }
}
