//! Runs through the team's own dbt: on DuckDB, on PostgreSQL, and from a finished job's artifacts.

mod lifetime;
mod starting;

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{Call, Engine, Project, dbt, succeed, warm_dbt};

const ORDERS: &str = "
{{ config(materialized='table') }}
select n as id, n % 3 as customer_id, case when n = 1 then null else 'paid' end as status
from {{ ref('numbers') }}";

const SHOP: [(&str, &str); 3] = [
    (
        "models/numbers.sql",
        "{{ config(materialized='table') }} select * from generate_series(1, 9) as t (n)",
    ),
    ("models/orders.sql", ORDERS),
    (
        "models/schema.yml",
        "
models:
  - name: orders
    columns:
      - {name: id, data_tests: [unique]}
      - name: status
        data_tests:
          - not_null
          - accepted_values: {name: known, arguments: {values: [paid]}}
",
    ),
];

fn rowcall(project: &Project, arguments: &str) -> Call {
    project.rowcall(arguments).env("ROWCALL_DBT", warm_dbt())
}

/// Whether dbt succeeded.
fn run_dbt(project: &Project, arguments: &str) -> bool {
    project
        .command(warm_dbt())
        .args(arguments.split(' '))
        .output()
        .unwrap()
        .status
        .success()
}

fn shop_on_duckdb() -> Project {
    let project = Project::without_database(&SHOP);
    let file = project.outside("shop.duckdb");
    let target = |schema| {
        format!(
            "{{type: duckdb, path: '{}', schema: {schema}, threads: 2}}",
            file.display()
        )
    };
    let profile = format!(
        "shop: {{target: ci, outputs: {{ci: {}, prod: {}}}}}",
        target("ci"),
        target("analytics")
    );
    project.write(&[("profiles.yml", &profile)]);
    project
}

#[test]
fn a_finished_job_on_duckdb_shows_its_rows() {
    let project = shop_on_duckdb();
    assert!(!run_dbt(&project, "build"));
    let run = rowcall(&project, "report target").run();
    run.exits(1).has("known", "pass");
    assert_eq!(
        run.result("not_null_orders_status")["detail"]["sample"]["rows"],
        json!([["1", null, "1"]])
    );
}

#[test]
fn a_failing_pull_request_on_duckdb_shows_its_rows() {
    let project = shop_on_duckdb();
    assert!(run_dbt(&project, "run --target prod"));
    project.git("clean -fdx --exclude profiles.yml");
    project.pull_request(&[(
        "models/orders.sql",
        &ORDERS.replace("else", "when n > 6 then 'held' else"),
    )]);

    let run = rowcall(&project, "check --base main").run();
    run.exits(1)
        .has("known", "fail 1 new")
        .has("not_null_orders_status", "fail 1 existing")
        .did_not_run("numbers");
    run.summary_has("3 of 9 rows")
        .summary_has("held")
        .summary_has("dbt engine")
        .summary_has("schema.yml:9");
    let sample = &run.result("known")["detail"]["sample"]["rows"];
    assert_eq!(
        *sample,
        json!([["7", "held", "1"], ["8", "held", "2"], ["9", "held", "0"]])
    );
    assert_eq!(run.json["models"][0]["data"]["rows_before"], 9);

    assert_eq!(
        project.git("status --porcelain --ignored"),
        "!! profiles.yml\n!! target/"
    );
    let schemas = "import duckdb, sys; print(duckdb.connect(sys.argv[1]).sql('select schema_name from duckdb_schemas()').fetchall())";
    let schemas = succeed(
        project
            .command(dbt().with_file_name("python"))
            .args(["-c", schemas])
            .arg(project.outside("shop.duckdb")),
    );
    assert!(
        schemas.contains("analytics") && !schemas.contains("rowcall"),
        "{schemas}"
    );
}

#[test]
fn what_only_dbt_can_build_goes_to_dbt_and_stays_in_scratch() {
    let materialization = "
{% materialization plain, default %}
  {{ run_hooks(pre_hooks) }}
  {% call statement('main') %}create table {{ this }} as {{ sql }}{% endcall %}
  {{ run_hooks(post_hooks) }}{% do adapter.commit() %}{{ return({'relations': [this]}) }}
{% endmaterialization %}";
    let model = "
{{ config(materialized='plain', post_hook=['delete from {{ this }} where id is null', 'delete from raw.audit']) }}
select 1 as id, '{{ env_var('GITHUB_TOKEN', 'unset') }}' as token union all select null, 'unset'";
    let snapshot = "
{% snapshot history %}{{ config(target_schema='raw', unique_key='id', strategy='check', check_cols='all') }}
select * from {{ ref('a') }}{% endsnapshot %}";
    let project = Project::new(&[
        (
            "dbt_project.yml",
            "name: shop\non-run-start:\n  - delete from raw.audit\nprofile: shop\non-run-end: drop table raw.audit",
        ),
        ("macros/plain.sql", materialization),
        ("models/a.sql", model),
        ("snapshots/history.sql", snapshot),
        (
            "tests/clean.sql",
            "select * from {{ ref('history') }} where id is null or token <> 'unset'",
        ),
    ]);
    project.sql("create schema raw; create table raw.audit as select 1 as id");

    let call = rowcall(&project, "check --all").env("GITHUB_TOKEN", "ghs_kestrel9917");
    let run = project.db().untouched_by(|| call.run());
    run.exits(0).has("clean", "pass").has("history", "pass");
    run.summary_has("dbt engine")
        .summary_has("`raw.audit` was rolled back");
}

#[test]
fn a_snapshots_own_schema_is_moved_to_scratch() {
    let snapshot = "
{% snapshot history %}
{{ config(target_schema='a' if target.name == 'prod' else 'raw', unique_key='id', strategy='check', check_cols='all') }}
select 1 as id{% endsnapshot %}";
    let project = Project::new(&[("snapshots/history.sql", snapshot)]);
    let run = project
        .db()
        .untouched_by(|| rowcall(&project, "check --all --engine dbt").run());
    run.exits(0).has("history", "pass");
}

#[test]
fn a_finished_dbt_job_is_reported_from_its_artifacts() {
    let project = Project::new(&SHOP);
    assert!(!run_dbt(&project, "build"));
    let run = project
        .db()
        .untouched_by(|| rowcall(&project, "report target").run());
    run.exits(1)
        .has("not_null_orders_status", "fail 1")
        .has("known", "pass")
        .has("orders", "pass")
        .junit_agrees();
    assert_eq!(
        run.result("not_null_orders_status")["detail"]["sample"]["rows"],
        json!([["1", null, "1"]])
    );
    project
        .remove("profiles.yml")
        .run("report target")
        .exits(1)
        .summary_has("No failing rows are shown");

    // The artifacts alone are enough, with fields that other versions of dbt lack or add.
    let elsewhere = Project::empty_folder();
    for name in ["manifest.json", "run_results.json"] {
        let mut artifact: Value =
            serde_json::from_str(&project.read(&format!("target/{name}"))).unwrap();
        artifact["from_the_future"] = json!({"results": 1});
        for absent in ["unit_tests", "functions", "args"] {
            artifact.as_object_mut().unwrap().remove(absent);
        }
        elsewhere.write(&[(&format!("saved/{name}"), &artifact.to_string())]);
    }
    elsewhere
        .run("report saved")
        .exits(1)
        .has("not_null_orders_status", "fail 1");
    elsewhere
        .remove("saved/run_results.json")
        .run("report saved")
        .exits(2)
        .says("holds no results");
}

#[rstest]
fn a_macros_query_writes_only_in_scratch(#[values(Engine::Dbt, Engine::Adapter)] engine: Engine) {
    let project = Project::new(&[
        (
            "macros/clear.sql",
            "{% macro clear(name) %}{% do run_query('-- all\\nDELETE FROM ' ~ name) %}{% endmacro %}",
        ),
        (
            "models/kept.sql",
            "{{ config(materialized='table') }} select 1 as id",
        ),
        ("models/tidy.sql", "{{ clear(ref('kept')) }} select 1 as id"),
        (
            "models/stray.sql",
            "{{ clear('raw.events') }} select 1 as id",
        ),
    ]).through(engine);
    project.sql("create schema raw; create table raw.events as select 1 as id");
    let run = project.db().untouched_by(|| project.run("check --all"));
    run.exits(1)
        .has("tidy", "pass")
        .has("stray", "error")
        .says("outside the run's scratch schemas");

    project.run("check --all --allow-writes raw").exits(0);
    assert_eq!(project.db().value("select count(*) from raw.events"), "0");
}

#[rstest]
fn a_hook_writes_outside_scratch_only_when_told_to(
    #[values(Engine::Dbt, Engine::Adapter)] engine: Engine,
) {
    let model = "{{ config(post_hook='insert into raw.log values (1)') }} select 1 as id";
    let project = Project::new(&[("models/a.sql", model)]).through(engine);
    project.sql("create schema raw; create table raw.log (n int)");
    for (option, rows) in [("", "0"), ("--run-hooks", "1"), ("--allow-writes raw", "2")] {
        let run = project.run(&format!("check --all {option}"));
        assert_eq!(run.exits(0).summary.contains("raw.log"), option.is_empty());
        assert_eq!(project.db().value("select count(*) from raw.log"), rows);
    }
}

#[rstest]
fn templates_read_the_graph_and_what_a_start_hook_left_in_it(
    #[values(Engine::Native, Engine::Dbt, Engine::Adapter)] engine: Engine,
) {
    let macros = "
{% macro switch_on() %}{% if execute %}{% do graph.update({'watched': true}) %}{% endif %}{% endmacro %}
{% test watched(model) %}select * from {{ model }} where {{ execute and 'watched' in graph }} and name = 'b'{% endtest %}";
    let listing = "select '{{ graph.nodes['model.shop.b'].name if execute }}'::text as name where {{ execute and graph.watched }}";
    let project = Project::new(&[
        (
            "dbt_project.yml",
            "name: shop\nprofile: shop\non-run-start: '{{ switch_on() }}'",
        ),
        ("macros/watch.sql", macros),
        ("models/a.sql", listing),
        ("models/b.sql", "select 1 as id"),
        (
            "models/schema.yml",
            "models: [{name: a, data_tests: [{watched: {name: seen}}]}]",
        ),
    ]);
    project
        .through(engine)
        .run("check --all")
        .exits(1)
        .has("seen", "fail 1");
}

#[test]
fn a_refused_scan_and_sample_give_way_to_the_plain_queries() {
    let schema = "models: [{name: a, columns: [{name: id, data_tests: [unique, not_null]}]}]";
    let project = Project::new(&[
        ("models/a.sql", "select unnest(array[1, 1, null]) as id"),
        ("models/schema.yml", schema),
    ])
    .through(Engine::Adapter);
    let call = project.rowcall("check --all");
    let run = call.env("PGWIRE_REFUSES", r"count\(case|order by").run();
    run.exits(1)
        .has("unique_a_id", "fail 1")
        .has("not_null_a_id", "fail 1");
    assert_eq!(
        run.result("unique_a_id")["detail"]["sample"]["rows"],
        json!([["1", "2"]])
    );
}

#[test]
fn a_failed_unit_test_shows_its_rows_and_hides_no_other_test() {
    let properties = "
models: [{name: a, columns: [{name: id, data_tests: [unique]}]}]
unit_tests: [{name: unit, model: a, given: [], expect: {rows: [{id: 2, label: 'x, y'}]}}]";
    let project = Project::new(&[
        ("models/a.sql", "select 1 as id, 'x, y' as label"),
        ("models/a.yml", properties),
    ]);
    let run = rowcall(&project, "check --all --engine dbt").run();
    run.exits(1)
        .has("a", "pass")
        .has("unique_a_id", "pass")
        .summary_has("x, y");
}

#[test]
fn a_changed_function_selects_the_models_that_call_it() {
    let properties = "
functions: [{name: twice, arguments: [{name: n, data_type: integer}], returns: {data_type: integer}}]";
    let project = Project::new(&[
        ("functions/twice.sql", "select n * 2"),
        ("functions/twice.yml", properties),
        ("models/a.sql", "select {{ function('twice') }}(2) as id"),
        (
            "tests/four.sql",
            "select * from {{ ref('a') }} where id <> 4",
        ),
    ]);
    project.pull_request(&[("functions/twice.sql", "select n * 3")]);
    project
        .run("check --base main --engine native")
        .exits(1)
        .says("is a user-defined function");
    let run = project
        .db()
        .untouched_by(|| rowcall(&project, "check --base main").run());
    run.exits(1).has("four", "fail 1 new");
}

#[test]
fn the_statuses_of_every_version_of_dbt_are_read() {
    let statuses = [
        ("model.shop.warned", "warn", "pass"),
        ("model.shop.reused", "reused", "pass"),
        ("model.shop.half", "partial success", "error"),
        ("test.shop.mild", "warn", "warn"),
        ("source.shop.raw.stale", "Error", "fail"),
    ];
    let (mut nodes, mut results) = (json!({}), Vec::new());
    for (id, status, _) in statuses
        .into_iter()
        .chain([("model.shop.inline", "skipped", "")])
    {
        let (kind, name) = (
            id.split('.').next().unwrap(),
            id.rsplit('.').next().unwrap(),
        );
        let config = json!({"materialized": (name == "inline").then_some("ephemeral")});
        nodes[id] = json!({"unique_id": id, "resource_type": kind, "name": name, "source_name": "raw", "config": config});
        let age = (kind == "source").then_some(9e4);
        results.push(json!({"unique_id": id, "status": status, "message": null, "max_loaded_at_time_ago_in_s": age}));
    }
    let project = Project::empty_folder();
    project.write(&[
        (
            "saved/manifest.json",
            &json!({"metadata": {"project_name": "shop"}, "nodes": nodes}).to_string(),
        ),
        (
            "saved/run_results.json",
            &json!({"results": results}).to_string(),
        ),
    ]);
    let run = project.run("report saved");
    run.exits(1).did_not_run("inline");
    for (id, _, expected) in statuses {
        run.has(
            &id.splitn(3, '.')
                .last()
                .unwrap()
                .replace("raw.", "freshness:raw."),
            expected,
        );
    }
}
