//! `rowcall doctor`, and naming production's schema without a profile.

use super::fake_github::{FakeGitHub, problem};
use super::fake_hosts::{FakeHost, Service};
use super::on_pull_request;
use crate::support::{Engine, Project};

const SHOP: &[(&str, &str)] = &[
    (
        "models/sources.yml",
        "sources: [{name: raw, tables: [{name: orders}]}]",
    ),
    (
        "models/orders.sql",
        "{{ config(materialized='table') }} select id from {{ source('raw', 'orders') }}",
    ),
    (
        "models/totals.sql",
        "select count(*) as n from {{ ref('orders') }}",
    ),
];

fn shop() -> Project {
    let project = Project::new(SHOP);
    project.sql("create schema raw; create table raw.orders as select 1 as id");
    project.build_production();
    project
}

/// Gives the profile a role that can only log in.
fn new_role(project: &Project) -> String {
    let role = format!("ci_{}", project.db().name);
    project.sql(&format!("create role {role} login password 'choose one'"));
    project.write_profile(&format!("user: {role}, password: choose one"));
    role
}

/// Runs the SQL that the doctor gives as fixes.
fn follow_advice(project: &Project, output: &str) {
    for line in output.lines().filter(|line| line.ends_with(';')) {
        project.sql(line.trim().trim_start_matches("fix:"));
    }
}

#[test]
fn the_doctors_own_fixes_mend_a_role() {
    let project = shop();
    let role = new_role(&project);
    project.sql(&format!(
        "alter table raw.orders enable row level security; create policy few on raw.orders using (id > 1);
         grant insert on analytics.orders to {role}"
    ));
    let run = project.db().untouched_by(|| project.run("doctor"));
    run.exits(1);
    for finding in [
        "FAIL  schemas",
        "FAIL  production",
        "FAIL  sources",
        "WARN  writes",
        "FAIL  rows",
    ] {
        run.says(finding);
    }
    follow_advice(&project, &run.terminal());
    let run = project.db().untouched_by(|| project.run("doctor"));
    run.exits(0)
        .says("0 failures, 0 warnings")
        .says("ok    base");
    project.run("check --all").exits(0);
}

#[test]
fn the_doctor_works_through_an_adapter() {
    let project = shop();
    new_role(&project);
    let doctor = || {
        Engine::Adapter
            .apply(&project, project.rowcall("doctor"))
            .run()
    };
    let run = project.db().untouched_by(doctor);
    run.exits(1).says("ok    dbt").says("ok    login");
    run.says("FAIL  schemas").says("FAIL  sources");
    project.write_profile("");
    let run = project.db().untouched_by(doctor);
    run.exits(0).says("ok    schemas").says("ok    production");
}

#[test]
fn the_doctor_names_what_else_is_wrong() {
    let project = shop();
    project.run("doctor").exits(0).says("superuser");
    for (options, finding) in [
        ("--production-schema nowhere", "FAIL  production"),
        ("--base nowhere", "FAIL  base"),
        ("--target nowhere", "FAIL  profile"),
        ("--engine dbt --dbt nowhere", "FAIL  dbt"),
    ] {
        let run = project.run(&format!("doctor {options}"));
        run.exits(1).says(finding).says("fix:");
    }
    project.write_profile("user: nobody, password: not-the-one");
    let run = project.run("doctor");
    run.exits(1)
        .says("FAIL  login")
        .says("ok    base")
        .hides("not-the-one");
}

#[test]
fn the_doctor_tries_the_token_and_posts_nothing() {
    let project = shop();
    project.pull_request(&[]);
    let doctor = || on_pull_request(&project, "doctor");
    doctor().run().exits(1).says("GITHUB_TOKEN is not set");
    for (status, exit, finding) in [(422, 0, "ok    comment"), (403, 1, "pull-requests: write")] {
        let github = FakeGitHub::new();
        github.refuse("POST", problem(status, "No"));
        github.connect(doctor()).run().exits(exit).says(finding);
    }
    for service in [Service::GitLab, Service::Azure] {
        let host = FakeHost::new(service);
        host.refuse("POST", problem(400, "The body is empty"));
        let doctor = || host.job(&project, "doctor --base main");
        doctor().run().exits(0).says("ok    comment");
        let stranger = doctor().env(service.token_variable(), "another-token");
        stranger.run().exits(1).says("FAIL  comment");
        assert!(host.state().comments.is_empty());
    }
}

#[test]
fn production_s_schema_can_be_named_without_a_profile() {
    let project = shop();
    project.remove("profiles.yml");
    project.pull_request(&[(
        "models/totals.sql",
        "select sum(id) as n from {{ ref('orders') }}",
    )]);
    let check = |options: &str| {
        let call = project.rowcall(&format!("check --base main {options}"));
        call.env("ROWCALL_DATABASE", project.db().url())
    };
    // An unset variable of a CI system is empty.
    let unnamed = check("").env("ROWCALL_PRODUCTION_SCHEMA", "").run();
    assert!(unnamed.exits(0).names().contains(&"orders"));

    project.sql("drop table raw.orders");
    let in_database = format!("--production-schema {}.analytics", project.db().name);
    for call in [
        check("--production-schema analytics"),
        check("--production-schema analytics --production-target live"),
        check(&in_database),
        check("").env("ROWCALL_PRODUCTION_SCHEMA", "analytics"),
    ] {
        let run = project.db().untouched_by(|| call.run());
        run.exits(0).built_everything().did_not_run("orders");
    }
    check("--production-schema a.b.c")
        .run()
        .exits(2)
        .says("DATABASE.SCHEMA");
}
