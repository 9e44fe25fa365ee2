//! The embedded server is private, and ends with its run.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::{Pid, Signal, test_kill_process};
use tempfile::TempDir;

use super::{SHOP, has_shop_verdicts};
use crate::support::{Project, Running, as_server_user, postgres_program, wait_until};

/// A temporary folder that the server's account can use.
fn open_folder() -> TempDir {
    let folder = TempDir::new_in("/tmp").unwrap();
    fs::set_permissions(&folder, Permissions::from_mode(0o1777)).unwrap();
    folder
}

/// A run that is in the middle of a long test.
struct Busy {
    running: Running,
    folder: PathBuf,
    _parents: (Project, TempDir),
}

impl Busy {
    fn start() -> Self {
        let (project, temporary) = (
            Project::without_database(&[("tests/slow.sql", "select pg_sleep(600)")]),
            open_folder(),
        );
        let running = project
            .rowcall("check --all --database embedded")
            .env("TMPDIR", temporary.path())
            .spawn();
        let find = || Some(fs::read_dir(temporary.path()).ok()?.next()?.ok()?.path());
        wait_until("the server has a folder", || find().is_some());
        let busy = Self {
            running,
            folder: find().unwrap(),
            _parents: (project, temporary),
        };
        let sleepers = "select count(*) from pg_stat_activity where wait_event = 'PgSleep'";
        wait_until("the test runs", || {
            busy.ask(Command::new(postgres_program("psql")), sleepers) == "1"
        });
        busy
    }

    fn ask(&self, mut psql: Command, sql: &str) -> String {
        let output = psql
            .args([
                "-XAt",
                "-U",
                "rowcall",
                "-p",
                "5432",
                "-d",
                "template1",
                "-c",
                sql,
                "-h",
            ])
            .arg(&self.folder)
            .output();
        String::from_utf8(output.unwrap().stdout)
            .unwrap()
            .trim()
            .into()
    }
}

#[test]
fn it_never_outlives_its_run() {
    for signal in [Signal::INT, Signal::KILL] {
        let busy = Busy::start();
        let lock_file = fs::read_to_string(busy.folder.join("data/postmaster.pid")).unwrap();
        let server = Pid::from_raw(lock_file.lines().next().unwrap().parse().unwrap()).unwrap();
        busy.running.signal(signal);
        wait_until("the server is gone", || {
            test_kill_process(server).is_err() && !busy.folder.exists()
        });
    }
}

#[test]
fn only_its_owner_can_connect() {
    let busy = Busy::start();
    assert_eq!(
        fs::metadata(&busy.folder).unwrap().permissions().mode() & 0o077,
        0
    );
    assert_eq!(
        busy.ask(
            Command::new(postgres_program("psql")),
            "select current_setting('listen_addresses') = ''"
        ),
        "t"
    );
    let is_another_user = rustix::process::geteuid().is_root();
    assert_eq!(
        busy.ask(as_server_user(&postgres_program("psql")), "select 1")
            .is_empty(),
        is_another_user
    );
}

#[test]
fn eight_start_at_once_on_an_empty_cache() {
    let (project, temporary) = (Project::without_database(SHOP), open_folder());
    let start = |number| {
        let call = project.rowcall(&format!(
            "check --all --database embedded --out target/{number}"
        ));
        call.env("XDG_CACHE_HOME", project.outside("cache"))
            .env("TMPDIR", temporary.path())
            .spawn()
    };
    for running in (0..8).map(start).collect::<Vec<_>>() {
        has_shop_verdicts(&running.wait());
    }
    has_shop_verdicts(&start(8).wait());
    assert_eq!(fs::read_dir(temporary.path()).unwrap().count(), 0);
    assert_eq!(
        fs::read_dir(project.outside("cache/rowcall"))
            .unwrap()
            .count(),
        1
    );
}

#[test]
fn hooks_may_write_anywhere_in_it() {
    let project = Project::without_database(&[
        (
            "dbt_project.yml",
            "name: shop\non-run-start: create function one() returns int return 1\n",
        ),
        ("tests/one.sql", "select public.one()"),
    ]);
    project
        .run("check --all --database embedded")
        .has("one", "fail 1");
}
