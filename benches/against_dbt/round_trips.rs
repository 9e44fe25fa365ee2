//! Counts round trips in series, which are most of a run's time on a hosted warehouse.
//!
//! The adapter in tests/adapter makes each one slow, so that those which can overlap do, and logs them.

use std::fs;
use std::path::Path;

use crate::support::{self, Engine, Project, succeed};
use crate::{CHECK, SLIM_CI};

pub fn compare(project: &Project) {
    let theirs = in_series(project, &support::dbt(), SLIM_CI);
    let ours = in_series(project, Path::new(env!("CARGO_BIN_EXE_rowcall")), CHECK);
    println!("`pr-small`, round trips in series: dbt {theirs}, rowcall {ours}");
}

/// The most round trips of which each starts after the one before has ended.
fn in_series(project: &Project, program: &Path, arguments: &str) -> usize {
    let log = project.outside("round-trips");
    fs::write(&log, "").unwrap();
    let mut command = project.command(program);
    command
        .args(arguments.split(' '))
        .envs(Engine::Adapter.variables(project))
        .env("PGWIRE_ROUND_TRIPS", &log)
        .env("ROWCALL_DBT", support::dbt())
        .env("DBT_STATE", project.outside("state"));
    succeed(&mut command);

    let (mut count, mut last_end) = (0, 0.0);
    // Each line was written as its round trip ended.
    for line in fs::read_to_string(log).unwrap().lines() {
        let times: Vec<f64> = line
            .split(' ')
            .take(2)
            .map(|it| it.parse().unwrap())
            .collect();
        if times[0] >= last_end {
            count += 1;
            last_end = times[1];
        }
    }
    count
}
