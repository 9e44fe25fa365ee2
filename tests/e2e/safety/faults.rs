//! Trouble in the middle of a run ends in right results or a clear error.

use rustix::process::{Pid, Signal, kill_process};

use super::{
    GATED_MODEL, GATED_TEST, Gate, SHOP, has_shop_verdicts, new_role, wait_until_locked_out,
};
use crate::support::{Project, Server, Settings, wait_until};

const DROP_CONNECTIONS: &str = "select pg_terminate_backend(pid, 60000) from pg_stat_activity \
    where datname = current_database() and application_name like 'rowcall %'";

#[test]
fn work_whose_connection_drops_starts_over() {
    let late = "{{ config(post_hook='select public.gate()') }} select * from {{ ref('orders') }}";
    for (gated, verdict) in [(GATED_TEST, "fail 3"), (("models/gated.sql", late), "pass")] {
        let project = Project::new(SHOP);
        let gate = Gate::close(project.db());
        let running = gate.hold(project.write(&[gated]));
        project.sql(DROP_CONNECTIONS);
        gate.open();
        has_shop_verdicts(&running.wait()).has("gated", verdict);
        assert_eq!(project.db().scratch_schemas(), [""; 0]);
    }
}

#[test]
fn a_build_of_many_short_statements_gives_way_to_a_deploy() {
    let model =
        "{{ config(materialized='table', post_hook='{{ linger(this) }}') }} table raw.events";
    let linger = "{% macro linger(built) %}{% if execute %}{% for _ in range(2000) %}\
        {% do run_query('select pg_sleep(0.1) from ' ~ built ~ ' where id = 1') %}{% endfor %}{% endif %}{% endmacro %}";
    let project = Project::new(&[("models/a.sql", model), ("macros/linger.sql", linger)]);
    let running = project.sql(EVENTS).rowcall("check --all").spawn();
    let asleep = "select count(*) from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'";
    wait_until("the hook lingers", || project.db().value(asleep) == "1");
    project.sql(&format!("set lock_timeout = '2min'; {SWAP}"));
    running.wait().exits(0).has("a", "pass");
}

#[test]
fn work_that_keeps_losing_its_connection_is_an_error() {
    let project = Project::new(SHOP);
    let hook =
        "{{ config(post_hook='select pg_terminate_backend(pg_backend_pid())') }} select 1 as id";
    project.write(&[
        ("models/doomed.sql", hook),
        (
            "tests/doom.sql",
            "select pg_terminate_backend(pg_backend_pid())",
        ),
    ]);
    let run = project.db().untouched_by(|| project.run("check --all"));
    run.has("doomed", "error")
        .has("doom", "error")
        .has("unique_orders_id", "fail 1")
        .says("was lost");
}

fn on_a_private_server() -> Project {
    let project = Project::on(Server::private(&Settings::default()).database(), SHOP);
    project.write(&[GATED_TEST]);
    project
}

#[test]
fn a_restart_is_waited_for() {
    let project = on_a_private_server();
    let gate = Gate::close(project.db());
    let running = gate.hold(&project);
    // Paused, so that the run's patience does not depend on this machine's speed.
    running.signal(Signal::STOP);
    project.db().server.stop();
    project.db().server.start();
    running.signal(Signal::CONT);
    has_shop_verdicts(&running.wait()).has("gated", "fail 3");
    assert_eq!(project.db().scratch_schemas(), [""; 0]);
}

#[test]
fn a_crash_that_empties_the_scratch_tables_is_no_pass() {
    let project = on_a_private_server();
    let gate = Gate::close(project.db());
    let running = gate.hold(&project);
    let backend = Pid::from_raw(gate.waiting()[0].parse().unwrap()).unwrap();
    kill_process(backend, Signal::KILL).unwrap();
    let run = running.wait();
    run.exits(2).junit_agrees();
    assert!(
        !run.results()
            .iter()
            .any(|result| result["name"] == "gated" && result["status"] == "pass")
    );
}

#[test]
fn a_server_that_stays_down_ends_the_run() {
    let project = on_a_private_server();
    let gate = Gate::close(project.db());
    let running = gate.hold(&project);
    project.db().server.stop();
    running
        .wait()
        .exits(2)
        .says("connection to the database was lost")
        .junit_agrees();
}

#[test]
fn one_connection_is_enough_and_none_is_an_error() {
    let project = Project::new(SHOP);
    let role = new_role(project.db(), "connection limit 1");
    project.write_profile(&format!("user: {role}, threads: 8"));
    has_shop_verdicts(&project.db().untouched_by(|| project.run("check --all")));
    project
        .sql(&format!("alter role {role} connection limit 0"))
        .run("check --all")
        .exits(2)
        .says("too many connections");
}

#[test]
fn a_signal_is_obeyed_with_no_connection_to_spare() {
    let project = Project::new(SHOP);
    let role = new_role(project.db(), "connection limit 1");
    project
        .write_profile(&format!("user: {role}, threads: 1"))
        .write(&[GATED_MODEL]);
    super::leftovers::is_stopped_cleanly(&project, Signal::INT);
}

const EVENTS: &str = "create schema raw; create table raw.events as select 1 as id";

const SWAP: &str = "create table raw.incoming as select 7 as id from generate_series(1, 2); \
    alter table raw.events rename to backup; alter table raw.incoming rename to events; drop table raw.backup cascade";

#[test]
fn a_test_that_waits_for_a_deploy_reads_the_new_table() {
    let project = Project::new(&[("tests/sevens.sql", "select * from raw.events where id = 7")]);
    let deploy = project.sql(EVENTS).db().session();
    deploy.sql(&format!("begin; {SWAP}"));
    let running = project.rowcall("check --all --lock-timeout 10m").spawn();
    wait_until_locked_out(project.db());
    deploy.sql("commit");
    running.wait().has("sevens", "fail 2");
}

#[test]
fn a_long_query_gives_way_to_a_deploy_and_runs_again() {
    let slow = "select id from raw.events, public.gate() where id > 0";
    let model = format!("{{{{ config(materialized='table', post_hook='select 1') }}}} {slow}");
    let slow_hook =
        "{{ config(materialized='table', post_hook='select public.gate()') }} table raw.events";
    let test_of_model = ("tests/slow.sql", "select * from {{ ref('slow_model') }}");
    let built_from = |model| vec![("models/slow_model.sql", model), test_of_model];
    for files in &[
        vec![("tests/slow.sql", slow)],
        built_from(model.as_str()),
        built_from(slow_hook),
    ] {
        let project = Project::new(files);
        let gate = Gate::close(project.sql(EVENTS).db());
        let running = gate.hold(&project);
        project.sql(&format!("set lock_timeout = '2min'; {SWAP}"));
        gate.open();
        running.wait().has("slow", "fail 2");
    }
}

#[test]
fn time_outs_are_errors_that_name_their_option() {
    let project = Project::new(&[("tests/slow.sql", "select 1 from pg_sleep(600)")]);
    project
        .run("test --statement-timeout 2s")
        .exits(1)
        .has("slow", "error")
        .says("--statement-timeout");
    let _gate = Gate::close(project.db());
    project.write(&[("tests/slow.sql", "select 1 from pg_advisory_xact_lock(1)")]);
    project
        .run("test --lock-timeout 1s")
        .exits(1)
        .has("slow", "error")
        .says("--lock-timeout");
}

#[test]
fn time_outs_have_defaults() {
    let limits = "select 1 where '0' in (current_setting('statement_timeout'), current_setting('lock_timeout'))";
    Project::new(&[("tests/limits.sql", limits)])
        .run("test")
        .has("limits", "pass");
}

#[test]
fn an_unwritable_output_folder_is_an_error() {
    let project = Project::new(SHOP);
    project.write(&[
        ("taken", "a file"),
        ("blocked/junit.xml/inside", "a folder"),
    ]);
    for out in ["taken/reports", "blocked"] {
        project
            .db()
            .untouched_by(|| project.run(&format!("check --all --out {out}")))
            .exits(2)
            .says(out);
    }
}
