//! How a run through dbt ends: in time, cancelled or killed, and what it leaves in the database and on disk.

use std::fs;
use std::path::{Path, PathBuf};

use rstest::rstest;
use rustix::process::Signal;

use crate::support::{Call, Engine, Project, dbt, wait_until, write_script};

const SLEEPING: &str = "select count(*) from pg_stat_activity where wait_event = 'PgSleep' and datname = current_database()";

fn sleepy(engine: Engine) -> Project {
    Project::new(&[
        (
            "models/slow.sql",
            "{{ config(materialized='table') }} select 1 as id from pg_sleep(600)",
        ),
        ("models/quick.sql", "select 1 as id"),
    ])
    .through(engine)
}

fn wait_for_sleepers(project: &Project, count: &str) {
    wait_until(&format!("{count} queries sleep"), || {
        project.db().value(SLEEPING) == count
    });
}

/// The call with dbt's real process, whose id goes to the file `pid`, and with `tmp` as its temporary folder.
fn watched(project: &Project, arguments: &str) -> Call {
    let [script, pid, temporary] = ["dbt", "pid", "tmp"].map(|name| project.outside(name));
    fs::create_dir(&temporary).unwrap();
    write_script(
        &script,
        &format!(
            "echo $$ > '{}'; exec '{}' \"$@\"",
            pid.display(),
            dbt().display()
        ),
    );
    project
        .rowcall(arguments)
        .env("ROWCALL_DBT", script)
        .env("TMPDIR", temporary)
}

fn files_below(folder: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).min_depth(1).into_iter();
    entries
        .flatten()
        .map(walkdir::DirEntry::into_path)
        .collect()
}

#[rstest]
fn a_cancelled_run_stops_its_query_and_drops_its_schemas(
    #[values(Engine::Dbt, Engine::Adapter)] engine: Engine,
) {
    let project = sleepy(engine);
    let running = project.rowcall("check --all").spawn();
    wait_for_sleepers(&project, "1");
    running.signal(Signal::TERM);
    running.wait().exits(2).says("cancelled");
    wait_for_sleepers(&project, "0");
    assert!(project.db().scratch_schemas().is_empty());
}

#[rstest]
fn a_statement_that_runs_too_long_fails_only_its_node(
    #[values(Engine::Dbt, Engine::Adapter)] engine: Engine,
) {
    let project = sleepy(engine);
    let run = project
        .db()
        .untouched_by(|| project.run("check --all --statement-timeout 5s"));
    run.exits(1)
        .has("slow", "error")
        .has("quick", "pass")
        .says("--statement-timeout");
    wait_for_sleepers(&project, "0");
}

#[test]
fn a_killed_run_takes_dbt_with_it_and_the_next_sweeps_all_but_kept_schemas() {
    let project = sleepy(Engine::Adapter);
    let run = project.run("check --all --select quick --keep-schema");
    let kept = project.db().scratch_schemas();
    run.exits(0).says(&kept[0]);

    let running = watched(&project, "check --all").spawn();
    wait_for_sleepers(&project, "1");
    running.signal(Signal::KILL);
    running.wait();
    let pid = fs::read_to_string(project.outside("pid")).unwrap();
    wait_until("dbt has ended", || {
        let state = project
            .command("ps")
            .args(["-o", "stat=", "-p", pid.trim()])
            .output();
        matches!(
            state.unwrap().stdout.trim_ascii().first(),
            None | Some(b'Z')
        )
    });
    wait_for_sleepers(&project, "0");
    assert_eq!(files_below(&project.outside("tmp")), [] as [PathBuf; 0]);
    assert!(project.db().scratch_schemas().len() > kept.len());

    project.run("check --all --select quick").exits(0);
    assert_eq!(project.db().scratch_schemas(), kept);
}

#[test]
fn no_row_is_on_disk_even_while_dbt_runs() {
    let pasting = "{{ config(materialized='table') }}
        select '{{ run_query('select last_name from raw.people')[0][0] if execute }}'::text as last_name";
    let project = Project::new(&[
        ("models/a.sql", pasting),
        ("tests/everyone.sql", "select * from {{ ref('a') }}"),
        (
            "models/slow.sql",
            "{{ config(materialized='table') }} select 1 as id from {{ ref('a') }}, raw.gate",
        ),
    ])
    .through(Engine::Adapter);
    project.sql("create schema raw; create table raw.people as select 'Quorvane' as last_name; create table raw.gate ()");
    let assert_no_row = || {
        for path in files_below(&project.outside("")) {
            let text = fs::read(&path).unwrap_or_default();
            assert!(
                !String::from_utf8_lossy(&text).contains("Quorvane"),
                "{path:?}"
            );
        }
    };

    let gate = project.db().session();
    gate.sql("begin; lock raw.gate");
    let running = watched(&project, "check --all").spawn();
    let waiting = "select count(*) from pg_stat_activity where wait_event_type = 'Lock' and datname = current_database()";
    wait_until("the last model waits", || {
        project.db().value(waiting) == "1"
    });
    assert_no_row();
    gate.sql("commit");
    running.wait().exits(1).has("everyone", "fail 1");
    assert_no_row();
}
