//! The harness: a server, a database and a repository for each test, and a way to call rowcall on them.

mod call;
mod database;
mod engine;
mod plan;
mod programs;
mod project;
mod run;
mod server;
mod warm_dbt;
mod web;

pub use call::{Call, Running};
pub use database::{Database, Session};
pub use engine::Engine;
pub use programs::{dbt, postgres_program, program, succeed};
pub use project::{Files, Project};
pub use run::Run;
pub use server::{PASSWORD, Server, Settings, as_server_user, free_port};
pub use warm_dbt::{warm_dbt, write_script};
pub use web::{Reply, Request, Web};

use std::time::{Duration, Instant};

/// Waits for something that another process does. The limit is generous, since it only ends a test that has failed.
#[track_caller]
pub fn wait_until(what: &str, mut happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !happened() {
        assert!(
            start.elapsed() < Duration::from_secs(120),
            "gave up waiting until {what}"
        );
        std::thread::sleep(Duration::from_millis(50));
    }
}
