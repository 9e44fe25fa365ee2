//! `--max-time`, the estimate of `plan`, and bad limits. tests/cases/limits has what a limit reads.

use crate::support::Project;

#[test]
fn max_time_keeps_what_was_found_and_lists_the_rest() {
    let project = Project::new(&[
        ("models/quick.sql", "select 1 as id"),
        (
            "models/endless.sql",
            "{{ config(materialized='table') }} select id from {{ ref('quick') }}, pg_sleep(3600)",
        ),
        ("tests/waits.sql", "select * from {{ ref('endless') }}"),
    ]);
    let run = project
        .db()
        .untouched_by(|| project.run("check --all --max-time 12s"));
    run.exits(2)
        .has("quick", "pass")
        .has("endless", "skipped")
        .has("waits", "skipped")
        .says("building: endless")
        .summary_has("Skipped `endless`: `--max-time` stopped the run")
        .junit_agrees();
    assert_eq!(project.db().scratch_schemas(), [""; 0]);

    project
        .run("check --all --select quick --max-time 1h")
        .exits(0);
}

#[test]
fn plan_estimates_the_rows_to_read() {
    let project = Project::new(&[
        (
            "models/sources.yml",
            "sources: [{name: raw, tables: [{name: events, config: {event_time: at}}, {name: gone}]}]",
        ),
        (
            "models/a.sql",
            "select * from {{ source('raw', 'events') }}, {{ source('raw', 'gone') }}",
        ),
    ]);
    project.sql(
        "create schema raw;
         create table raw.events as select date '2024-01-01' + g % 4 as at from generate_series(1, 2000) g;
         analyze raw.events",
    );
    let plan = |more: &str| project.rowcall("plan --all").env("DBT_SAMPLE", more).run();
    plan("")
        .exits(0)
        .says("raw.events  about 2,000\n  raw.gone    unknown");
    plan("{start: 2023-12-31 12:00:00, end: 2024-01-02}").says("about 500");
    project
        .run("plan --all --no-estimate")
        .exits(0)
        .hides("Rows to read");
    project.write_profile("dbname: absent");
    plan("").exits(0).hides("Rows to read");
}

#[test]
fn a_bad_limit_is_refused() {
    let project = Project::without_database(&[("models/a.sql", "select 1 as id")]);
    for (options, message) in [
        ("--sample=3", "such as '3 days'"),
        ("--event-time-start=2024-01-01", "need each other"),
        (
            "--event-time-start=2024-01-02 --event-time-end=2024-01-02",
            "must be before",
        ),
        (
            "--event-time-start=yesterday --event-time-end=2024-01-02",
            "give a date",
        ),
    ] {
        project
            .run(&format!("check --all {options}"))
            .exits(2)
            .says(message);
    }
}
