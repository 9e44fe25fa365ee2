//! `store_failures` under `rowcall test`.

use rstest::rstest;

use crate::support::{Engine, Project, succeed, warm_dbt};

fn with_tests(tests: &[(&str, &str)]) -> Project {
    let project = Project::new(&[("models/a.sql", "select 1 as id")]);
    project.sql("create schema ci; create table ci.a as select generate_series(1, 3) as id");
    for (name, config) in tests {
        let test =
            format!("{{{{ config({config}) }}}} select * from {{{{ ref('a') }}}} order by id");
        project.write(&[(&format!("tests/{name}.sql"), &test)]);
    }
    project
}

#[rstest]
fn failing_rows_are_stored_where_dbt_stores_them(
    #[values(Engine::Native, Engine::Adapter)] engine: Engine,
) {
    let project = with_tests(&[
        ("capped", "store_failures=true, limit=2"),
        (
            "viewed",
            "store_failures_as='view', schema='audit', alias='seen'",
        ),
        ("unasked", "severity='error'"),
        (
            "declined",
            "store_failures=true, store_failures_as='ephemeral'",
        ),
    ])
    .through(engine);
    let stored = "select table_schema || '.' || table_name || ' ' || table_type from information_schema.tables
                  where table_schema ~ '^ci_' order by 1";
    project.db().untouched_by(|| project.run("check --all"));
    project
        .run("test")
        .has("capped", "fail 2")
        .has("viewed", "fail 3");
    assert_eq!(
        project.db().column(stored),
        ["ci_audit.seen VIEW", "ci_dbt_test__audit.capped BASE TABLE"]
    );

    project
        .sql("delete from ci.a where id = 1")
        .run("test --store-failures")
        .has("viewed", "fail 2");
    assert_eq!(
        project.db().column("table ci_dbt_test__audit.capped"),
        ["2", "3"]
    );
    assert_eq!(project.db().column(stored).len(), 3);
}

#[test]
fn long_names_stay_apart() {
    let names = ["low", "high"].map(|end| format!("{}_{end}", "x".repeat(63)));
    let project = with_tests(&[(&names[0], "limit=5"), (&names[1], "limit=5")]);
    project
        .run("test --store-failures")
        .has(&names[0], "fail 3")
        .has(&names[1], "fail 3");
    assert_eq!(
        project
            .db()
            .value("select count(*) from pg_tables where schemaname = 'ci_dbt_test__audit'"),
        "2"
    );
}

#[rstest]
fn nothing_but_an_audit_relation_is_replaced(
    #[values(Engine::Native, Engine::Adapter)] engine: Engine,
) {
    let project = with_tests(&[
        ("over_model", "schema='ci', alias='a'"),
        ("ledger", "schema='ci'"),
    ])
    .through(engine);
    let naming =
        "{% macro generate_schema_name(custom, node) %}{{ custom or target.schema }}{% endmacro %}";
    project
        .write(&[("macros/naming.sql", naming)])
        .sql("create table ci.ledger as select 9 as id");
    if engine == Engine::Adapter {
        // No comment marks rowcall's own tables there, so only the columns can tell.
        project.sql("alter table ci.ledger add note text");
    }
    let run = project
        .db()
        .untouched_by(|| project.run("test --store-failures"));
    run.has("over_model", "error")
        .says("is the model `a`")
        .has("ledger", "error")
        .says("is there already");
}

#[test]
fn dbts_own_audit_tables_in_a_custom_schema_are_replaced() {
    let project = with_tests(&[("singular", "severity='warn'")]);
    project.write(&[
        ("dbt_project.yml", "name: shop\nprofile: shop\ndata_tests: {+store_failures: true, +schema: failures}"),
        (
            "models/schema.yml",
            "models: [{name: a, columns: [{name: id, data_tests: [not_null, {unique: {name: one_each}},
               {accepted_values: {arguments: {values: [1, 2, 3, 1000000000, 1000000001, 1000000002, 1000000003]}}}]}]}]",
        ),
    ]);
    succeed(project.command(warm_dbt()).arg("test"));
    project.sql("delete from ci.a where id = 1; create table ci_failures.ledger as select 9 as id");
    project
        .run("test")
        .exits(0)
        .has("singular", "warn 2")
        .has("one_each", "pass");
    assert_eq!(
        project.db().column("table ci_failures.singular"),
        ["2", "3"]
    );

    project.write(&[("tests/ledger.sql", "select * from {{ ref('a') }}")]);
    for (sign_of_use, undo) in [
        (
            "create index used on ci_failures.ledger (id)",
            "drop index ci_failures.used",
        ),
        (
            "create view used as table ci_failures.ledger",
            "drop view used",
        ),
        ("alter table ci_failures.ledger add note text", ""),
    ] {
        project
            .sql(sign_of_use)
            .run("test")
            .has("ledger", "error")
            .says("is there already");
        assert_eq!(
            project
                .sql(undo)
                .db()
                .value("select id from ci_failures.ledger"),
            "9"
        );
    }
}
