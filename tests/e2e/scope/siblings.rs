//! A `ref()` across projects, to another project of the repository.

use crate::support::{Engine, Project};

const CORE: &[(&str, &str)] = &[
    (
        "dependencies.yml",
        "projects: [{name: core}, {name: elsewhere}]",
    ),
    ("teams/core/dbt_project.yml", "{name: core, profile: core}"),
    ("teams/core/models/orders_v1.sql", "select 1 as id"),
    (
        "teams/core/models/orders_v2.sql",
        "{{ config(schema='marts', alias='all_orders') }} select 2 as id",
    ),
    ("teams/core/models/inner_step.sql", "select 3 as id"),
    (
        "teams/core/models/schema.yml",
        "models: [{name: orders, access: public, latest_version: 2, versions: [{v: 1}, {v: 2}]}]",
    ),
];
const PROFILE: &str =
    "core: {target: prod, outputs: {prod: {type: postgres, dbname: other, schema: core}}}";

#[test]
fn a_public_model_is_read_from_its_own_projects_production() {
    let project = Project::new(CORE);
    project.sql(
        "create schema core; create table core.orders_v1 as select 10 as id;
         create schema core_marts; create table core_marts.all_orders as select 20 as id",
    );
    project.pull_request(&[
        (
            "models/orders.sql",
            "select id from {{ ref('core', 'orders') }} union all select id from {{ ref('core', 'orders', v=1) }}",
        ),
        ("tests/sums.sql", "select 1 from {{ ref('orders') }} having sum(id) <> 30"),
    ]);
    project.check().exits(1).summary_has("has no profile named");

    project.write(&[("teams/core/profiles.yml", PROFILE)]);
    for engine in [Engine::Native, Engine::Dbt] {
        let check = || {
            engine
                .apply(&project, project.rowcall("check --base main"))
                .run()
        };
        let run = project.db().untouched_by(check);
        run.exits(0).built_everything().has("sums", "pass");
    }

    project.write(&[
        (
            "models/nosy.sql",
            "select * from {{ ref('core', 'inner_step') }}",
        ),
        (
            "models/far.sql",
            "select * from {{ ref('elsewhere', 'orders') }}",
        ),
    ]);
    let run = project.check();
    run.exits(1).has("sums", "pass").says("no public model");
    for name in ["nosy", "far"] {
        assert_eq!(run.result(name)["status"], "error");
    }
}
