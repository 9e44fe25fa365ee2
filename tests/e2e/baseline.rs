//! Whether a failure is the pull request's fault, and what the pull request does to the data.

use rstest::rstest;
use serde_json::json;

use crate::support::{Engine, Project};

const SCHEMA: &str = "models: [{name: a, columns: [{name: id, data_tests: [unique]}, {name: code, data_tests: [not_null]}]}]";

/// A table `a` of ten rows in production, and a pull request that gives it other columns.
fn changing(before: &str, after: &str) -> Project {
    let model =
        |columns| format!("{{{{ config(materialized='table') }}}} select {columns} from raw.items");
    let project = Project::new(&[
        ("models/a.sql", &model(before)),
        ("models/schema.yml", SCHEMA),
    ]);
    project.sql("create schema raw; create table raw.items as select n as id, n as code from generate_series(1, 10) n");
    project
        .build_production()
        .pull_request(&[("models/a.sql", &model(after))]);
    project
}

#[rstest]
fn a_failure_that_arrived_with_todays_data_is_not_new(
    #[values(Engine::Native, Engine::Adapter)] engine: Engine,
) {
    let project = changing("id, code", "id, code, 1 as extra").through(engine);
    project.sql("insert into raw.items values (11, null)");
    project
        .check()
        .exits(1)
        .has("not_null_a_code", "fail 1 existing");
    project
        .run("check --base main --fail-on new")
        .exits(0)
        .junit_agrees();
}

#[rstest]
fn the_same_count_of_other_rows_is_not_existing_and_new_rows_come_first(
    #[values(Engine::Native, Engine::Adapter)] engine: Engine,
) {
    let project = changing(
        "id, case when id not in (1, 2) then code end as code",
        "id, case when id not in (1, 9) then code end as code",
    )
    .through(engine);
    let run = project.run("check --base main --fail-on new");
    run.exits(1).has("not_null_a_code", "fail 2 worse");
    assert_eq!(
        run.result("not_null_a_code")["detail"]["sample"]["rows"],
        json!([["9", null], ["1", null]])
    );
}

#[rstest]
fn a_row_is_known_by_its_key_when_its_other_columns_change(
    #[values(Engine::Native, Engine::Adapter)] engine: Engine,
) {
    let project = changing(
        "id, nullif(code, 3) as code, 1 as n",
        "id, nullif(code, 3) as code, 2 as n",
    )
    .through(engine);
    project.check().has("not_null_a_code", "fail 1 existing");
}

#[rstest]
fn a_base_that_cannot_be_built_today_leaves_the_failure_unknown(
    #[values(Engine::Native, Engine::Adapter)] engine: Engine,
) {
    let project = changing("id, code", "id, null::int as code").through(engine);
    project.sql("alter table raw.items drop column code");
    project
        .run("check --base main --fail-on new")
        .exits(1)
        .has("not_null_a_code", "fail 10 unknown");
}

#[rstest]
fn a_changed_model_is_compared_with_the_base_by_key(
    #[values(Engine::Native, Engine::Adapter)] engine: Engine,
) {
    let project = changing(
        "id, code, 'x'::text as old, 1 as size",
        "id + 1 as id, (case when id = 4 then 50 else id + 1 end)::numeric(9, 2) as code, 1 as size, true as fresh",
    ).through(engine);
    let run = project.run("check --base main --diff");
    let data = &run.exits(0).json["models"][0]["data"];
    assert_eq!(
        (&data["rows_before"], &data["rows_after"]),
        (&json!(10), &json!(10))
    );
    assert_eq!(
        (&data["columns_added"], &data["columns_removed"]),
        (&json!(["fresh"]), &json!(["old"]))
    );
    let [before, after] = match engine {
        Engine::Adapter => ["INTEGER", "DECIMAL"],
        _ => ["integer", "numeric(9,2)"],
    };
    assert_eq!(
        data["columns_retyped"],
        json!([{"name": "code", "before": before, "after": after}])
    );
    let diff = &data["diff"];
    assert_eq!(
        [
            &diff["added"],
            &diff["removed"],
            &diff["changed"],
            &diff["compared"]
        ],
        [1, 1, 1, 9]
    );
    assert_eq!(diff["columns"], json!([["code", 1]]));
    run.summary_has("50.00");
}

#[rstest]
fn a_key_that_becomes_repeated_is_still_compared(
    #[values(Engine::Native, Engine::Adapter)] engine: Engine,
) {
    let project = changing("id, code", "1 as id, code").through(engine);
    project
        .run("check --base main --diff")
        .exits(1)
        .summary_has("9 rows added, 9 removed, 0 changed");
}

/// Customers and their orders, staged from sources and cut to a sample outside production.
fn customers_and_orders() -> Project {
    let staged = |columns: &str| {
        format!(
            "select {columns} from raw.people {{% if target.name != 'prod' %}} where id <= 2 {{% endif %}}"
        )
    };
    let schema = "models: [{name: orders, columns: [{name: customer_id, data_tests: [
        {relationships: {name: known, to: ref('customers'), field: id}}]}]}]";
    let project = Project::new(&[
        (
            "dbt_project.yml",
            "name: shop\nprofile: shop\nmodels: {+materialized: table}",
        ),
        ("models/customers.sql", &staged("id")),
        ("models/staged_orders.sql", &staged("id as customer_id")),
        (
            "models/orders.sql",
            "select o.* from {{ ref('staged_orders') }} o left join {{ ref('customers') }} on false",
        ),
        ("models/schema.yml", schema),
    ]);
    project
        .sql("create schema raw; create table raw.people as select generate_series(1, 5) as id")
        .build_production();
    project
}

#[rstest]
fn two_scratch_relations_of_mixed_descent_are_judged_in_one_environment(
    #[values(Engine::Native, Engine::Adapter)] engine: Engine,
) {
    let project = customers_and_orders().through(engine);
    project.pull_request(&[(
        "models/customers.sql",
        &project
            .read("models/customers.sql")
            .replace("id from", "id, 1 as n from"),
    )]);
    project
        .db()
        .untouched_by(|| project.check())
        .exits(0)
        .has("known", "pass");
}

#[rstest]
fn a_real_orphan_is_counted_in_one_environment(
    #[values(Engine::Native, Engine::Adapter)] engine: Engine,
) {
    let project = customers_and_orders().through(engine);
    project.pull_request(&[(
        "models/customers.sql",
        "select id from raw.people where id = 1",
    )]);
    project
        .db()
        .untouched_by(|| project.check())
        .exits(1)
        .has("known", "fail 4 worse");
}

/// An incremental model that takes the rows whose id compares so with its highest one, and a test across two models.
fn appending(comparison: &str) -> Project {
    let model = format!(
        "{{{{ config(materialized='incremental') }}}} select * from {{{{ ref('staged') }}}}
         {{% if is_incremental() %}} where id {comparison} (select max(id) from {{{{ this }}}}) {{% endif %}}"
    );
    let project = Project::new(&[
        ("models/staged.sql", "select generate_series(1, 5) as id"),
        ("models/facts.sql", &model),
        (
            "tests/same.sql",
            "select id from {{ ref('facts') }} except all select id from {{ ref('staged') }}",
        ),
    ]);
    project.build_production();
    project
}

#[test]
fn a_second_look_keeps_what_an_incremental_branch_does() {
    let project = appending(">");
    project.pull_request(&[(
        "models/facts.sql",
        &project.read("models/facts.sql").replace("id >", "id >="),
    )]);
    project.check().exits(1).has("same", "fail 1 new");
}

#[test]
fn a_fault_of_the_bases_incremental_branch_is_not_new() {
    let project = appending(">=");
    project.pull_request(&[(
        "models/facts.sql",
        &project
            .read("models/facts.sql")
            .replace("select *", "select id"),
    )]);
    project.check().exits(1).has("same", "fail 1 existing");
}

#[test]
fn rows_that_only_productions_incremental_model_holds_still_count() {
    let schema = "models: [{name: events, columns: [{name: id, data_tests: [
        {relationships: {name: known, to: ref('customers'), field: id}}]}]}]";
    let project = Project::new(&[
        ("models/customers.sql", "select id from raw.people"),
        (
            "models/events.sql",
            "{{ config(materialized='incremental') }} select id from raw.events",
        ),
        ("models/schema.yml", schema),
    ]);
    project.sql("create schema raw; create table raw.people as select generate_series(1, 5) as id");
    project
        .sql("create table raw.events as table raw.people")
        .build_production();
    project.sql("delete from raw.events where id < 5");
    project.pull_request(&[(
        "models/customers.sql",
        "select id from raw.people where id > 2",
    )]);
    project
        .db()
        .untouched_by(|| project.check())
        .exits(1)
        .has("known", "fail 2 new");
}

#[test]
fn stopping_at_a_failure_that_is_let_through_is_no_pass() {
    let project = changing("id, null::int as code", "id, null::int as code, 1 as extra");
    let source = "sources: [{name: raw, tables: [{name: items, loaded_at_field: now(),
        freshness: {error_after: {count: 1, period: day}}}]}]";
    project.write(&[("models/sources.yml", source)]);
    project.run("check --base main --fail-on new").exits(0);
    project
        .run("check --base main --fail-on new --fail-fast")
        .exits(2)
        .has("freshness:raw.items", "skipped");
}

#[test]
fn a_warning_fails_where_dbts_flags_say_so() {
    let project = changing(
        "id, nullif(code, 3) as code",
        "id, nullif(code, 3) as code, 1 as extra",
    );
    project.write(&[(
        "dbt_project.yml",
        "name: shop\nprofile: shop\ndata_tests: {+severity: warn}",
    )]);
    project.check().exits(0).has("not_null_a_code", "warn 1");
    project
        .rowcall("check --base main")
        .env("DBT_WARN_ERROR", "true")
        .run()
        .exits(1)
        .has("not_null_a_code", "fail 1 existing");
    for (options, expected) in [
        ("{error: all}", "fail 1"),
        ("{error: all, warn: [LogTestResult]}", "warn 1"),
    ] {
        let settings = format!(
            "name: shop\nprofile: shop\ndata_tests: {{+severity: warn}}\nflags: {{warn_error_options: {options}}}"
        );
        project
            .write(&[("dbt_project.yml", &settings)])
            .check()
            .has("not_null_a_code", expected);
    }
}

#[test]
fn a_projects_own_test_materialization_is_not_judged_natively() {
    let project = changing("id, code", "id, code, 1 as extra");
    let with = |body: &str| {
        let definition =
            format!("{{% materialization test, default %}}\n{body}\n{{% endmaterialization %}}");
        project
            .write(&[("macros/test.sql", &definition)])
            .run("check --all --engine native")
    };
    with("{# why #} {{ return(elementary.materialization_test_default()) }}")
        .exits(0)
        .has("unique_a_id", "pass");
    with("{{ return({'relations': []}) }}")
        .exits(1)
        .has("unique_a_id", "error")
        .says("own `test` materialization");
}

#[rstest]
fn the_time_of_the_build_does_not_make_a_row_new(
    #[values(Engine::Native, Engine::Adapter)] engine: Engine,
) {
    let model = "{{ config(materialized='table') }} select 7 as id, now() as built_at";
    let project = Project::new(&[
        ("models/a.sql", model),
        ("tests/all_of_it.sql", "select * from {{ ref('a') }}"),
    ])
    .through(engine);
    project.pull_request(&[("models/a.sql", &format!("{model}, 1 as extra"))]);
    project.check().has("all_of_it", "fail 1 existing");
}

#[test]
fn only_columns_that_come_from_a_clock_or_chance_are_left_out_of_a_row() {
    let model = |day: u8| {
        format!(
            "{{{{ config(materialized='table') }}}} select md5(token::text) as code, s.*
             from {{{{ ref('staged') }}}} s where seen_at = current_date - {day}"
        )
    };
    let project = Project::new(&[
        (
            "models/staged.sql",
            "select seen_at, gen_random_uuid() as token, clock_timestamp() as loaded_at from raw.visits",
        ),
        ("models/a.sql", &model(0)),
        ("tests/all_of_it.sql", "select * from {{ ref('a') }}"),
    ]);
    project
        .sql("create schema raw; create table raw.visits as select (current_date - n)::timestamp as seen_at from generate_series(-1, 2) n")
        .build_production();
    project.pull_request(&[("models/a.sql", &(model(0) + " and true"))]);
    project.check().has("all_of_it", "fail 1 existing");
    project.write(&[("models/a.sql", &model(1))]);
    project.check().has("all_of_it", "fail 1 worse");
}
