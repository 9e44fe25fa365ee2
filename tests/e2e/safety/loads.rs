//! In a deadlock with a load, rowcall is the one that gives way.

use std::thread;

use super::{Gate, new_role, wait_until_locked_out};
use crate::support::{Project, wait_until};

/// Two tables, and a role that can only read them.
fn project(files: &[(&str, &str)], deadlock_timeout: &str) -> Project {
    let project = Project::new(files);
    let role = new_role(project.db(), "");
    let database = &project.db().name;
    project.write_profile(&format!("user: {role}")).sql(&format!(
        "create schema raw; create table raw.a as select 1 as id; create table raw.b as select 1 as id;
         grant usage on schema raw to {role}; grant select on raw.a, raw.b to {role};
         alter database {database} set deadlock_timeout = '{deadlock_timeout}'"
    ));
    project
}

const FINISH_LOAD: &str = "insert into raw.a values (7); insert into raw.b values (7), (7); commit";

const TEST_OF_MODEL: (&str, &str) = ("tests/both.sql", "select * from {{ ref('joined') }}");

#[test]
fn a_load_that_truncates_two_tables_wins() {
    let both = "select id from raw.b join raw.a using (id)";
    let table = format!("{{{{ config(materialized='table') }}}} {both}");
    let after_hook =
        format!("{{{{ config(pre_hook='create temp table t as table raw.b') }}}} {both}");
    for (files, deadlock_timeout) in [
        (vec![("tests/both.sql", both)], "1s"),
        (vec![("tests/both.sql", both)], "200ms"),
        (
            vec![("models/joined.sql", table.as_str()), TEST_OF_MODEL],
            "1s",
        ),
        (
            vec![("models/joined.sql", after_hook.as_str()), TEST_OF_MODEL],
            "1s",
        ),
    ] {
        let project = project(&files, deadlock_timeout);
        let load = project.db().session();
        load.sql("begin; truncate raw.a");
        let running = project.rowcall("check --all --lock-timeout 10m").spawn();
        wait_until_locked_out(project.db());
        load.sql(&format!("truncate raw.b; {FINISH_LOAD}"));
        running.wait().has("both", "fail 2");
    }
}

#[test]
fn so_does_one_that_was_waiting_before_rowcall_asked() {
    let model = "{{ config(materialized='table', pre_hook='create temp table t as table raw.b; select public.gate()') }}
        select id from raw.b join raw.a using (id)";
    let project = project(&[("models/joined.sql", model), TEST_OF_MODEL], "5s");
    let gate = Gate::close(project.db());
    let running = gate.hold(&project);
    thread::scope(|threads| {
        threads.spawn(|| {
            project.sql(&format!(
                "begin; truncate raw.a; truncate raw.b; {FINISH_LOAD}"
            ))
        });
        let waited_or_done = "select from pg_locks where relation = 'raw.b'::regclass and not granted \
            union all select from pg_class where relname = 'b' and relfilenode <> oid";
        wait_until("the load waits", || {
            !project.db().sql(waited_or_done).is_empty()
        });
        gate.open();
    });
    running.wait().has("both", "fail 2");
}
