//! Tests that share a scan find what they would find alone.

use std::collections::BTreeMap;
use std::fmt::Write;

use rstest::rstest;

use crate::support::{Engine, Project, Run, Server, Settings};

const MACROS: &str = "
{% test above(model, column_name, bound) %}select * from {{ model }} where {{ column_name }} > {{ bound }}{% endtest %}
{% test chained(model, column_name, bound) %}
with a as (select * from {{ model }}), b as (select x.* from a as x where x.n is not null) -- one; two
select id, {{ column_name }} from b where {{ column_name }} < {{ bound }} or id is null
{% endtest %}
{% test computed(model, column_name, bound) %}
with e as (select {{ column_name }} <> {{ bound }} as expression from {{ model }})
select * from e where not (expression = true)
{% endtest %}
{% test values_of(model, column_name, bound) %}select distinct {{ column_name }} from {{ model }} where id > {{ bound }}{% endtest %}
{% test selects(model, column_name, bound) %}select {{ column_name }} from {{ model }} where id = {{ bound }} + 100{% endtest %}
{% test explodes(model, column_name, bound) %}select generate_series(1, {{ column_name }}) from {{ model }} where id > {{ bound }}{% endtest %}
{% test aggregates(model, column_name, bound) %}select stddev_pop({{ column_name }}) from {{ model }} where id > {{ bound }}{% endtest %}
";

fn pick<'a>(random: &mut fastrand::Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

/// Tables with nulls and repeats, under constraints and indexes that prove some tests and only seem to prove others.
fn tables(random: &mut fastrand::Rng) -> String {
    let mut sql = "create schema raw;".to_owned();
    for table in 0..6 {
        write!(
            sql,
            "create table raw.t{table} (id int, n int, m numeric, s text);"
        )
        .unwrap();
        let (rows, tidy) = ([0, 1, 6, 25][random.usize(..4)], random.bool());
        for row in 0..rows {
            let id = if tidy || random.u8(..8) > 0 {
                row.to_string()
            } else {
                pick(random, &["null", "0"]).to_owned()
            };
            let n = pick(random, &["null", "0", "1", "2", "3"]);
            let m = pick(random, &["null", "1", "1.0", "2.50"]);
            let s = pick(random, &["null", "'a'", "'b'", "'1'", "''"]);
            write!(
                sql,
                "insert into raw.t{table} values ({id}, {n}, {m}, {s});"
            )
            .unwrap();
        }
        let misleading = [
            "add check (n is not null) not valid",
            "add column extra int",
        ];
        let constraint = pick(
            random,
            if tidy {
                &["add primary key (id)", "add unique (id, n)"]
            } else {
                &misleading
            },
        );
        write!(sql, "alter table raw.t{table} {constraint};").unwrap();
        write!(
            sql,
            "create unique index on raw.t{table} (n) where id > 1000;"
        )
        .unwrap();
    }
    sql
}

fn random_test(random: &mut fastrand::Rng, name: &str) -> String {
    let columns = [
        "id",
        "id",
        "n",
        "N",
        "m",
        "s",
        "n + 1",
        "s::int",
        "missing",
        "coalesce(n, 0)",
    ];
    let (column, bound) = (pick(random, &columns), random.u8(..4));
    let (test, arguments) = match random.u8(..11) {
        0 => ("not_null", String::new()),
        1 | 2 => ("unique", String::new()),
        3 => (
            "accepted_values",
            format!("values: [1, {bound}], quote: {}", random.bool()),
        ),
        4 | 5 => {
            let (parent, field) = (random.u8(..6), pick(random, &["id", "n", "m", "absent"]));
            (
                "relationships",
                format!("to: \"ref('v{parent}')\", field: {field}"),
            )
        }
        6 => ("dbt_utils.accepted_range", format!("max_value: {bound}")),
        7 => (
            "dbt_utils.not_accepted_values",
            format!("values: [{bound}]"),
        ),
        _ => {
            let own = [
                "above",
                "chained",
                "computed",
                "values_of",
                "selects",
                "explodes",
                "aggregates",
            ];
            (pick(random, &own), format!("bound: {bound}"))
        }
    };
    let config = pick(
        random,
        &[
            "",
            "",
            "",
            "where: n > 1",
            "where: \"s = '1' -- digits\"",
            "limit: 2",
            "error_if: '>2'",
            "warn_if: '=0'",
        ],
    );
    format!(
        "{{{test}: {{name: {name}, arguments: {{column_name: \"{column}\", {arguments}}}, config: {{{config}}}}}}}"
    )
}

fn verdicts(run: &Run) -> BTreeMap<String, String> {
    let verdict =
        |result: &serde_json::Value| format!("{} {}", result["status"], result["failures"]);
    run.results()
        .iter()
        .map(|result| (result["name"].to_string(), verdict(result)))
        .collect()
}

#[rstest]
fn shared_and_lone_results_are_equal(#[values(Engine::Native, Engine::Adapter)] engine: Engine) {
    let seeds = if engine == Engine::Native { 4 } else { 1 };
    for seed in 0..seeds {
        let random = &mut fastrand::Rng::with_seed(seed);
        let project = Project::new(&[("macros/tests.sql", MACROS)]).through(engine);
        project.sql(&tables(random));
        let (mut models, mut sources) = (
            "models:\n".to_owned(),
            "sources:\n- name: raw\n  tables:\n".to_owned(),
        );
        for table in 0..6 {
            let select = pick(
                random,
                &[
                    "* from {0}",
                    "id, n, m * 2 as m, lower(s) as s from {0}",
                    "* from {0} where n > 0",
                    "a.* from {0} a, {0} b",
                ],
            );
            let config = pick(random, &["", "", "{{ config(materialized='table') }}"]);
            let select = select.replace("{0}", &format!("{{{{ source('raw', 't{table}') }}}}"));
            project.write(&[(
                &format!("models/v{table}.sql"),
                &format!("{config} select {select}"),
            )]);
            for (yaml, indent, name) in [
                (&mut models, "", format!("v{table}")),
                (&mut sources, "  ", format!("t{table}")),
            ] {
                let tests: Vec<_> = (0..random.usize(1..14))
                    .map(|n| random_test(random, &format!("{name}_{n}")))
                    .collect();
                writeln!(
                    yaml,
                    "{indent}- {{name: {name}, data_tests: [{}]}}",
                    tests.join(", ")
                )
                .unwrap();
            }
        }
        project.write(&[("models/schema.yml", &(models + &sources))]);
        let shared = verdicts(project.run("check --all").exits(1));

        // Only the database can work out this `fail_calc`, so each test sends its own query.
        project.write(&[(
            "dbt_project.yml",
            "name: shop\nprofile: shop\ndata_tests: {+fail_calc: 'count(*) + 0'}",
        )]);
        assert_eq!(
            shared,
            verdicts(project.run("check --all").exits(1)),
            "seed {seed}"
        );
        assert!(
            ["pass", "fail", "error"]
                .iter()
                .all(|status| shared.values().any(|verdict| verdict.contains(status)))
        );
    }
}

#[rstest]
fn passing_tests_on_one_table_cost_one_query(
    #[values(Engine::Native, Engine::Adapter)] engine: Engine,
) {
    let server = Server::private(&Settings {
        config: "log_statement = all",
        ..Settings::default()
    });
    let schema = "
sources:
  - name: raw
    tables:
      - name: events
        data_tests: [{dbt_utils.expression_is_true: {expression: id >= n}}]
        columns:
          - {name: id, data_tests: [unique, not_null, {above: {bound: 9}}]}
          - {name: n, data_tests: [{accepted_values: {values: [1]}}, {not_null: {config: {where: id > 1}}}]}
";
    let singular = "select id from {{ source('raw', 'events') }} e where e.id < 0";
    let files = [
        ("macros/tests.sql", MACROS),
        ("models/schema.yml", schema),
        ("tests/positive.sql", singular),
    ];
    let project = Project::on(server.database(), &files).through(engine);
    project.sql(
        "create schema raw; create table raw.events as select generate_series(1, 3) as id, 1 as n",
    );

    assert_eq!(project.run("test").exits(0).results().len(), 7);
    assert_eq!(server.log().matches("\"raw\".\"events\"").count(), 1);
}

#[test]
fn only_an_index_that_holds_for_every_row_proves_a_column_unique() {
    let server = Server::private(&Settings {
        config: "log_statement = all",
        ..Settings::default()
    });
    let names = [
        "keyed",
        "partial",
        "paired",
        "inherited",
        "invalid",
        "caseless",
    ];
    let tables = names
        .map(|name| format!("{{name: {name}, columns: [{{name: id, data_tests: [unique]}}]}}"));
    let schema = format!("sources: [{{name: raw, tables: [{}]}}]", tables.join(", "));
    let project = Project::on(server.database(), &[("models/schema.yml", &schema)]);
    project.sql(
        "create schema raw;
         create table raw.keyed (id int primary key); insert into raw.keyed values (1), (2);
         create table raw.partial as select 1 as id, generate_series(1, 2) as n;
         create table raw.paired as table raw.partial; create table raw.invalid as table raw.partial;
         create unique index on raw.partial (id) where n = 1; create unique index on raw.paired (id, n);
         create table raw.inherited (id int primary key); create table raw.heir () inherits (raw.inherited);
         insert into raw.inherited values (1); insert into raw.heir values (1);
         create extension citext; create table raw.caseless as select unnest(array['a', 'A'])::citext as id;
         create unique index on raw.caseless (id text_ops)",
    );
    assert!(
        project
            .db()
            .session()
            .try_sql("create unique index concurrently on raw.invalid (id)")
            .is_err()
    );

    let run = project.run("test");
    for name in names {
        run.has(
            &format!("source_unique_raw_{name}_id"),
            if name == "keyed" { "pass" } else { "fail 1" },
        );
    }
    assert!(
        !server
            .log()
            .lines()
            .any(|line| line.contains("\"keyed\"") && line.contains("distinct"))
    );
}

#[test]
fn scans_share_a_statement_where_each_costs_a_round_trip() {
    let server = Server::private(&Settings {
        config: "log_statement = all",
        ..Settings::default()
    });
    let project = Project::on(server.database(), &[]).through(Engine::Adapter);
    project.sql(
        "create schema raw; create table raw.a as select 1 as id;
         create table raw.b as select 1 as id, null::int as n from generate_series(1, 2)",
    );
    let testing = |column: &str| {
        let schema = format!(
            "sources: [{{name: raw, tables: [
               {{name: a, columns: [{{name: {column}, data_tests: [{{not_null: {{name: filled}}}}]}}]}},
               {{name: b, columns: [{{name: id, data_tests: [not_null]}}, {{name: n, data_tests: [{{not_null: {{name: gaps}}}}]}}]}}]}}]"
        );
        project
            .write(&[("models/schema.yml", &schema)])
            .run("test --threads 1")
    };
    testing("id").has("filled", "pass").has("gaps", "fail 2");
    assert_eq!(server.log().matches("union all").count(), 1);
    assert!(!server.log().contains("ERROR"));

    // One scan spoils the statement, and so each is sent apart.
    testing("missing")
        .has("filled", "error")
        .has("gaps", "fail 2");
}
