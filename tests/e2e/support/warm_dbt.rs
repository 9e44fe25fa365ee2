//! A `dbt` that starts at once, since the server in tests/warm_dbt has done its imports.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use super::dbt;
use super::engine::ADAPTER;

/// The program. Use [`dbt`] where the test is about dbt's own process.
pub fn warm_dbt() -> &'static Path {
    // The server ends, and removes its folder, when this process lets go of its input.
    static SERVER: LazyLock<(PathBuf, Child)> = LazyLock::new(start);
    &SERVER.0
}

fn start() -> (PathBuf, Child) {
    let scripts = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/warm_dbt");
    let python = dbt().with_file_name("python");
    let folder = tempfile::TempDir::with_prefix("rowcall-test-dbt-")
        .unwrap()
        .keep();
    let (program, socket) = (folder.join("dbt"), folder.join("socket"));
    let client = scripts.join("client.py");
    let words = [&python, Path::new("-IS"), &client, &socket].map(|word| word.to_str().unwrap());
    write_script(
        &program,
        &format!("exec {} \"$@\"", shlex::try_join(words).unwrap()),
    );

    let mut server = Command::new(python)
        .arg(scripts.join("server.py"))
        .arg(socket)
        .env_clear()
        .envs([
            ("DO_NOT_TRACK", "1"),
            ("PYTHONPATH", ADAPTER),
            ("PYTHONDONTWRITEBYTECODE", "1"),
        ])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut line = String::new();
    BufReader::new(server.stdout.take().unwrap())
        .read_line(&mut line)
        .unwrap();
    assert_eq!(line, "listening\n", "dbt's server did not start");
    (program, server)
}

/// Writes a shell script that can be run.
pub fn write_script(path: &Path, commands: &str) {
    fs::write(path, format!("#!/bin/sh\n{commands}\n")).unwrap();
    fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
}
