//! Whether a failure is the pull request's fault, and what the pull request does to the data.

use serde_json::json;

use crate::support::Project;

const SCHEMA: &str =
    "models: [{name: a, columns: [{name: id, data_tests: [unique]}, {name: code, data_tests: [not_null]}]}]";

/// A table `a` of ten rows in production, and a pull request that gives it other columns.
fn changing(before: &str, after: &str) -> Project {
    let model = |columns| format!("{{{{ config(materialized='table') }}}} select {columns} from raw.items");
    let project = Project::new(&[("models/a.sql", &model(before)), ("models/schema.yml", SCHEMA)]);
    project.sql("create schema raw; create table raw.items as select n as id, n as code from generate_series(1, 10) n");
    project.build_production().pull_request(&[("models/a.sql", &model(after))]);
    project
}

#[test]
fn a_failure_that_arrived_with_todays_data_is_not_new() {
    let project = changing("id, code", "id, code, 1 as extra");
    project.sql("insert into raw.items values (11, null)");
    project.check().exits(1).has("not_null_a_code", "fail 1 existing");
    project.run("check --base main --fail-on new").exits(0).junit_agrees();
}

#[test]
fn the_same_count_of_other_rows_is_not_existing_and_new_rows_come_first() {
    let project = changing(
        "id, case when id not in (1, 2) then code end as code",
        "id, case when id not in (1, 9) then code end as code",
    );
    let run = project.run("check --base main --fail-on new");
    run.exits(1).has("not_null_a_code", "fail 2 worse");
    assert_eq!(run.result("not_null_a_code")["detail"]["sample"]["rows"], json!([["9", null], ["1", null]]));
}

#[test]
fn a_row_is_known_by_its_key_when_its_other_columns_change() {
    let project = changing("id, nullif(code, 3) as code, 1 as n", "id, nullif(code, 3) as code, 2 as n");
    project.check().has("not_null_a_code", "fail 1 existing");
}

#[test]
fn a_base_that_cannot_be_built_today_leaves_the_failure_unknown() {
    let project = changing("id, code", "id, null::int as code");
    project.sql("alter table raw.items drop column code");
    project.run("check --base main --fail-on new").exits(1).has("not_null_a_code", "fail 10 unknown");
}

#[test]
fn a_changed_model_is_compared_with_the_base_by_key() {
    let project = changing(
        "id, code, 'x'::text as old, 1 as size",
        "id + 1 as id, (case when id = 4 then 50 else id + 1 end)::numeric(9, 2) as code, 1 as size, true as fresh",
    );
    let run = project.run("check --base main --diff");
    let data = &run.exits(0).json["models"][0]["data"];
    assert_eq!((&data["rows_before"], &data["rows_after"]), (&json!(10), &json!(10)));
    assert_eq!((&data["columns_added"], &data["columns_removed"]), (&json!(["fresh"]), &json!(["old"])));
    assert_eq!(data["columns_retyped"], json!([{"name": "code", "before": "integer", "after": "numeric(9,2)"}]));
    let diff = &data["diff"];
    assert_eq!([&diff["added"], &diff["removed"], &diff["changed"], &diff["compared"]], [1, 1, 1, 9]);
    assert_eq!(diff["columns"], json!([["code", 1]]));
    run.summary_has("50.00");
}

#[test]
fn a_repeated_key_is_not_compared() {
    let project = changing("id, code", "1 as id, code");
    project.run("check --base main --diff").exits(1).summary_has("repeated or null after the change");
}

/// Customers and their orders, staged from sources and cut to a sample outside production.
fn customers_and_orders() -> Project {
    let staged = |columns: &str| {
        format!("select {columns} from raw.people {{% if target.name != 'prod' %}} where id <= 2 {{% endif %}}")
    };
    let schema = "models: [{name: orders, columns: [{name: customer_id, data_tests: [
        {relationships: {name: known, to: ref('customers'), field: id}}]}]}]";
    let project = Project::new(&[
        ("dbt_project.yml", "name: shop\nprofile: shop\nmodels: {+materialized: table}"),
        ("models/customers.sql", &staged("id")),
        ("models/staged_orders.sql", &staged("id as customer_id")),
        ("models/orders.sql", "select o.* from {{ ref('staged_orders') }} o left join {{ ref('customers') }} on false"),
        ("models/schema.yml", schema),
    ]);
    project.sql("create schema raw; create table raw.people as select generate_series(1, 5) as id").build_production();
    project
}

#[test]
fn two_scratch_relations_of_mixed_descent_are_judged_in_one_environment() {
    let project = customers_and_orders();
    project.pull_request(&[(
        "models/customers.sql",
        &project.read("models/customers.sql").replace("id from", "id, 1 as n from"),
    )]);
    project.db().untouched_by(|| project.check()).exits(0).has("known", "pass");
}

#[test]
fn a_real_orphan_is_counted_in_one_environment() {
    let project = customers_and_orders();
    project.pull_request(&[("models/customers.sql", "select id from raw.people where id = 1")]);
    project.db().untouched_by(|| project.check()).exits(1).has("known", "fail 1 new");
}
