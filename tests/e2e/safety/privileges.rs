//! The role that docs/safety.md gives is enough, and secrets stay out of every output.

use super::SHOP;
use crate::support::{PASSWORD, Project};

#[test]
fn the_whole_job_runs_as_the_documented_role() {
    let project = Project::new(SHOP);
    project.sql("create schema raw; create table raw.audit (note text); create table raw.refunds as select 1 as id");
    project.sql("create function raw.log() returns void language sql as $$insert into raw.audit values ('')$$");
    project.build_production().pull_request(&[
        ("seeds/colours.csv", "name\nred\n"),
        (
            "models/totals.sql",
            "{{ config(materialized='table', post_hook=['insert into raw.audit select 1 from {{ this }}', 'select raw.log()']) }}
             select id from {{ ref('orders') }} join raw.refunds using (id)",
        ),
        ("tests/refunded.sql", "select * from {{ ref('totals') }}"),
    ]);
    let (database, page) = (&project.db().name, include_str!("../../../docs/safety.md"));
    let grants = page
        .split("```sql")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let role = format!("least_{database}");
    project.sql(
        &grants
            .replace("rowcall_ci", &role)
            .replace("warehouse", database)
            .replace("dbt_prod", "postgres"),
    );
    project.write_profile(&format!("user: {role}"));

    let run = project
        .db()
        .untouched_by(|| project.run("check --base main --diff"));
    run.exits(1)
        .built_everything()
        .has("refunded", "fail 2 new")
        .summary_has("raw.audit")
        .did_not_run("orders");
    project
        .run("test --target prod --select orders")
        .has("unique_orders_id", "fail 1");
}

#[test]
fn a_missing_privilege_says_what_the_role_needs() {
    let project = Project::new(SHOP);
    let role = super::new_role(project.db(), "");
    project.sql(&format!(
        "revoke create on database {} from {role}",
        project.db().name
    ));
    project
        .write_profile(&format!("user: {role}"))
        .run("check --all")
        .exits(2)
        .says("`create` on the database");
}

#[test]
fn secrets_appear_in_no_output() {
    let project = Project::new(&[
        ("models/a.sql", "select secret from vault"),
        (
            "models/b.sql",
            "{{ log(run_query('table vault').columns[0].values() if execute, info=true) }} select 1 as id",
        ),
        (
            "models/c.sql",
            "select '{{ env_var('DBT_ENV_SECRET_KEY') }}' as id",
        ),
        ("tests/shown.sql", "select secret as said from vault"),
        (
            "tests/quoted.sql",
            &format!("select '{PASSWORD} violet-anchor'::int"),
        ),
    ]);
    project.sql(&format!(
        "create table vault as select unnest(array['{PASSWORD}', 'violet-anchor']) as secret"
    ));
    let run = || {
        project
            .rowcall("check --all --show-values")
            .env("DBT_ENV_SECRET_KEY", "violet-anchor")
            .run()
    };
    run()
        .says("DBT_ENV_SECRET_KEY")
        .hides(PASSWORD)
        .hides("violet-anchor");
    project.remove("models/c.sql");
    run()
        .has("shown", "fail 2")
        .has("quoted", "error")
        .hides(PASSWORD)
        .hides("violet-anchor");
}

#[test]
fn templates_cannot_read_ci_tokens() {
    for name in [
        "GITHUB_TOKEN",
        "ACTIONS_RUNTIME_TOKEN",
        "CI_JOB_TOKEN",
        "SYSTEM_ACCESSTOKEN",
    ] {
        let project = Project::new(&[(
            "tests/leak.sql",
            &format!("select '{{{{ env_var('{name}') | reverse }}}}' as said"),
        )]);
        let run = project
            .rowcall("test --show-values")
            .env(name, "amber-falcon")
            .run();
        run.says(name)
            .hides("noclaf-rebma")
            .hides("amber-falcon")
            .require(run.status != Some(0), "it passed".into());
    }
}
