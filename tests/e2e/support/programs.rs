//! Finding and running the programs that `scripts/test` installs.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A program on PATH, or in `/usr/sbin`, where Debian puts PgBouncer.
pub fn program(name: &str) -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&path)
        .chain(["/usr/sbin".into()])
        .map(|it| it.join(name))
        .find(|it| it.is_file());
    found.unwrap_or_else(|| panic!("{name} is not installed: scripts/test installs it"))
}

/// One of PostgreSQL's server programs, which Debian keeps off PATH.
pub fn postgres_program(name: &str) -> PathBuf {
    let versions = Path::new("/usr/lib/postgresql")
        .read_dir()
        .into_iter()
        .flatten()
        .flatten();
    let complete = versions
        .map(|version| version.path().join("bin"))
        .filter(|bin| bin.join("initdb").is_file());
    complete
        .max()
        .map_or_else(|| program(name), |bin| bin.join(name))
}

/// The `dbt` that has the PostgreSQL and DuckDB adapters.
pub fn dbt() -> PathBuf {
    let cache = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cache")));
    let dbt = cache
        .expect("a home folder")
        .join("rowcall-dev/dbt/bin/dbt");
    assert!(
        dbt.is_file(),
        "{} is missing: scripts/test installs it",
        dbt.display()
    );
    dbt
}

/// Runs a command that must succeed, and gives its trimmed standard output.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let (stdout, stderr) = (
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr),
    );
    assert!(
        output.status.success(),
        "{command:?} failed:\n{stdout}{stderr}"
    );
    stdout.trim().to_owned()
}
