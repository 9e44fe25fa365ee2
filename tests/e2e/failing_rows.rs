//! What a failing test shows: true counts, a steady sample, and SQL that finds the rows again.

use rstest::rstest;
use serde_json::json;

use crate::support::{Engine, Project};

const ORDERS: &str = "
create schema raw;
create table raw.orders as
select 'x' as note, n as order_id, 1 + n % 3 as customer_id, date '2026-01-01' + n as ordered_on,
       case when n % 4 = 0 then 'held' else 'paid' end as status, n / 2 as batch
from generate_series(40, 1, -1) n";

fn orders(columns: &str) -> Project {
    let schema = format!(
        "models: [{{name: orders, columns: [{{name: order_id, data_tests: [unique]}}, {columns}]}}]"
    );
    let project = Project::new(&[
        ("models/orders.sql", "select * from raw.orders"),
        ("models/schema.yml", &schema),
    ]);
    project.sql(ORDERS);
    project
}

#[rstest]
fn a_sample_has_the_key_the_tested_column_and_some_context(
    #[values(Engine::Native, Engine::Adapter)] engine: Engine,
) {
    let project =
        orders("{name: status, data_tests: [{accepted_values: {name: known, values: [paid]}}]}")
            .through(engine);
    let run = project.run("check --all --samples 3");
    let detail = &run.exits(1).has("known", "fail 1").result("known")["detail"];

    assert_eq!(
        (&detail["failing_rows"], &detail["total_rows"]),
        (&json!(10), &json!(40))
    );
    let names: Vec<_> = detail["sample"]["columns"]
        .as_array()
        .unwrap()
        .iter()
        .map(|column| &column["name"])
        .collect();
    assert_eq!(names, ["order_id", "status", "customer_id", "ordered_on"]);
    let rows = json!([
        ["4", "held", "2", "2026-01-05"],
        ["8", "held", "3", "2026-01-09"],
        ["12", "held", "1", "2026-01-13"]
    ]);
    assert_eq!(detail["sample"]["rows"], rows);
}

#[rstest]
fn rows_are_counted_where_dbt_counts_values(
    #[values(Engine::Native, Engine::Adapter)] engine: Engine,
) {
    let project = orders(
        "{name: batch, data_tests: [{unique: {name: lone}}, {unique: {name: early, config: {where: order_id < 6}}}]}",
    ).through(engine);
    let grain = "{dbt_utils.unique_combination_of_columns: {name: grain, combination_of_columns: [note, status]}}";
    let source =
        format!("sources: [{{name: raw, tables: [{{name: orders, data_tests: [{grain}]}}]}}]");
    project.write(&[("models/sources.yml", &source)]);
    let run = project.run("check --all");
    for (name, verdict, rows, total) in [
        ("lone", "fail 19", 38, 40),
        ("early", "fail 2", 4, 5),
        ("grain", "fail 2", 40, 40),
    ] {
        let detail = &run.has(name, verdict).result(name)["detail"];
        assert_eq!(
            (&detail["failing_rows"], &detail["total_rows"]),
            (&json!(rows), &json!(total)),
            "{name}"
        );
    }
}

#[test]
fn a_name_that_is_not_a_column_is_an_error_and_spares_the_other_tests() {
    let project = orders(
        "{name: orders, data_tests: [{not_null: {name: whole_row}}]},
         {name: user, data_tests: [{not_null: {name: role}}]},
         {name: status, data_tests: [not_null]},
         {name: customer_id, data_tests: [{relationships: {name: childs_own, to: ref('customers'), field: customer_id}}]}",
    );
    project.write(&[("models/customers.sql", "select 1 as id")]);
    let run = project.run("check --all");
    run.exits(1)
        .has("whole_row", "error")
        .has("role", "error")
        .has("childs_own", "error");
    run.has("not_null_orders_status", "pass")
        .has("unique_orders_order_id", "pass")
        .says("models/schema.yml:");
}

#[test]
fn a_singular_test_may_select_anything() {
    let project = Project::new(&[
        (
            "tests/twins.sql",
            "select 2 as id, '{}'::json as id, point(1, 2) union all select 1, null, null",
        ),
        ("tests/nothing.sql", "select from generate_series(1, 3)"),
    ]);
    let run = project.run("check --all");
    run.exits(1).has("twins", "fail 2").has("nothing", "fail 3");
    assert_eq!(
        run.result("twins")["detail"]["sample"]["rows"],
        json!([["1", null, null], ["2", "{}", "(1,2)"]])
    );
}

#[rstest]
fn the_sql_to_reproduce_runs_once_the_scratch_schema_is_gone(
    #[values(Engine::Native, Engine::Adapter)] engine: Engine,
) {
    let project = Project::new(&[
        (
            "models/base.sql",
            "{{ config(materialized='table') }} select * from raw.orders",
        ),
        ("models/staged.sql", "select * from {{ ref('base') }}"),
        (
            "models/step.sql",
            "{{ config(materialized='ephemeral') }} select * from {{ ref('staged') }}",
        ),
        (
            "models/orders.sql",
            "with staged as (select 1) select s.* from {{ ref('step') }} s, staged",
        ),
        (
            "models/schema.yml",
            "models: [{name: orders, columns: [{name: status, data_tests: [not_null]}]}]",
        ),
        (
            "tests/own.sql",
            "with o as (select * from {{ ref('orders') }}) select order_id from o where status is null;",
        ),
    ]).through(engine);
    project.sql(ORDERS).build_production();
    project.pull_request(&[(
        "models/staged.sql",
        "select order_id, nullif(status, 'held') as status from {{ ref('base') }}",
    )]);
    let run = project.check();
    for name in ["not_null_orders_status", "own"] {
        let sql = run.has(name, "fail 10 new").result(name)["detail"]["reproduce"]
            .as_str()
            .unwrap();
        assert_eq!(project.db().sql(sql).len(), 10, "{sql}");
    }
}

#[rstest]
fn fail_fast_starts_nothing_after_a_failure(
    #[values(Engine::Native, Engine::Adapter)] engine: Engine,
) {
    let project = Project::new(&[
        ("models/a.sql", "select missing"),
        ("tests/later.sql", "select 1 where false"),
    ])
    .through(engine);
    project
        .run("check --all --fail-fast --threads 1")
        .exits(1)
        .has("a", "error")
        .has("later", "skipped");
    project
        .run("check --all --threads 1")
        .exits(1)
        .has("later", "pass");
}

#[rstest]
fn the_sample_of_many_failing_rows_is_still_the_first_by_key(
    #[values(Engine::Native, Engine::Adapter)] engine: Engine,
) {
    let project = Project::new(&[
        (
            "models/a.sql",
            "select n * 7919 % 5003 as id, null::int as code from generate_series(1, 5002) n",
        ),
        (
            "models/b.sql",
            "select null::int as id, null::int as code from generate_series(1, 9) union all table {{ ref('a') }}",
        ),
        (
            "models/schema.yml",
            "models: [{name: a, columns: &c [{name: code, data_tests: [not_null]}]}, {name: b, columns: *c}]",
        ),
    ]).through(engine);
    let run = project.run("check --all --samples 2");
    for name in ["not_null_a_code", "not_null_b_code"] {
        assert_eq!(
            run.result(name)["detail"]["sample"]["rows"],
            json!([["1", null], ["2", null]]),
            "{name}"
        );
    }
}

#[rstest]
fn an_ephemeral_model_has_true_row_counts(
    #[values(Engine::Native, Engine::Adapter)] engine: Engine,
) {
    let project = Project::new(&[
        (
            "models/a.sql",
            "{{ config(materialized='ephemeral') }} select n as id, n / 5 as code from generate_series(1, 5) n -- why",
        ),
        (
            "models/schema.yml",
            "models: [{name: a, columns: [{name: code, data_tests: [unique, not_null,
            {accepted_values: {name: known, values: [1], config: {where: id > 1}}}]}]}]",
        ),
    ]).through(engine);
    let run = project.run("check --all");
    run.has("unique_a_code", "fail 1")
        .has("not_null_a_code", "pass")
        .says("4 of 5 rows");
    run.has("known", "fail 1").says("3 of 4 rows");
}

#[test]
fn a_long_chain_of_ephemeral_models_is_read_in_steps() {
    let project = Project::new(&[
        (
            "dbt_project.yml",
            "name: shop\nprofile: shop\nmodels: {+materialized: ephemeral}",
        ),
        (
            "models/m0.sql",
            "select n as id, nullif(n, 3) as code from generate_series(1, 5) n",
        ),
        (
            "models/schema.yml",
            "models: [{name: m30, columns: [{name: code, data_tests: [not_null]}]}]",
        ),
    ]);
    for step in 1..=30 {
        let select = format!(
            "select id + 1 as id, code from {{{{ ref('m{}') }}}}",
            step - 1
        );
        project.write(&[(&format!("models/m{step}.sql"), &select)]);
    }
    let run = project.run("check --all -vv");
    run.says("materialized").says("1 of 5 rows");
    assert_eq!(
        run.result("not_null_m30_code")["detail"]["sample"]["rows"],
        json!([["33", null]])
    );
}
