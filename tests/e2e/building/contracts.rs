//! Contracts and constraints.

use rstest::rstest;

use crate::support::{Engine, Project};

fn contract(name: &str, rest: &str) -> String {
    format!(
        "models: [{{name: {name}, config: {{materialized: table, contract: {{enforced: true}}}}, {rest}}}]"
    )
}

#[rstest]
fn a_table_takes_its_declared_order_and_types(
    #[values(Engine::Native, Engine::Dbt, Engine::Adapter)] engine: Engine,
) {
    let columns = "columns: [{name: ID, data_type: int}, {name: Note, quote: true, data_type: string}, \
                   {name: amount, data_type: 'numeric(6,2)'}]";
    let project = Project::new(&[
        (
            "models/a.sql",
            "select 1.005 as amount, 1::smallint as id, 'x'::varchar as \"Note\"",
        ),
        ("models/a.yml", &contract("a", columns)),
    ])
    .through(engine);
    project.run("check --all --keep-schema").exits(0);
    assert_eq!(
        project.kept_columns("a"),
        "id integer, Note text, amount numeric(6,2)"
    );
    assert_eq!(project.kept_rows("a"), ["(1,x,1.01)"]);
}

#[test]
fn every_departure_from_a_contract_is_named() {
    let columns = "columns: [{name: id, data_type: int}, {name: total, data_type: int}]";
    let project = Project::new(&[
        (
            "models/a.sql",
            "{{ config(materialized='view') }} select 1::bigint as id, 2 as extra",
        ),
        ("models/a.yml", &contract("a", columns)),
    ]);
    let run = project.run("check --all");
    run.has("a", "error")
        .says("models/a.yml:1")
        .says("`id` is declared as int4 but selected as int8");
    run.says("`total` is declared but not selected")
        .says("`extra` is selected but not declared");
}

#[rstest]
fn constraints_refuse_rows(#[values(Engine::Native, Engine::Dbt, Engine::Adapter)] engine: Engine) {
    let cases = [
        (
            "columns: [{name: id, data_type: int, constraints: [{type: not_null}]}]",
            "1, null",
        ),
        (
            "columns: [{name: id, data_type: int, constraints: [{type: unique}]}]",
            "1, 1",
        ),
        (
            "columns: [{name: id, data_type: int}], constraints: [{type: primary_key, columns: [id]}]",
            "1, 1",
        ),
        (
            "columns: [{name: id, data_type: int}], constraints: [{type: check, name: positive, expression: id > 0}]",
            "0",
        ),
    ];
    let project = Project::new(&[("models/other.sql", "select 1 as id")]).through(engine);
    let write = |index: usize, declared: &str, rows: &str| {
        project.write(&[
            (
                &format!("models/m{index}.sql"),
                &format!("select unnest(array[{rows}]) as id"),
            ),
            (
                &format!("models/m{index}.yml"),
                &contract(&format!("m{index}"), declared),
            ),
        ]);
    };
    cases
        .iter()
        .enumerate()
        .for_each(|(index, (declared, _))| write(index, declared, "1, 2"));
    project.run("check --all").exits(0);
    cases
        .iter()
        .enumerate()
        .for_each(|(index, (declared, rows))| write(index, declared, rows));
    let run = project.run("check --all");
    for index in 0..cases.len() {
        run.has(&format!("m{index}"), "error");
    }
}

#[test]
fn foreign_keys_are_checked_without_touching_what_they_refer_to() {
    let key = |name: &str, to: &str| {
        contract(
            name,
            &format!(
                "columns: [{{name: id, data_type: int, constraints: [{{type: foreign_key, {to}}}]}}]"
            ),
        )
    };
    let project = Project::new(&[
        ("models/parent.sql", "select id from raw.people"),
        (
            "models/parent.yml",
            &contract(
                "parent",
                "columns: [{name: id, data_type: int, constraints: [{type: unique}]}]",
            ),
        ),
        ("models/keyless.sql", "select 1 as id"),
    ]);
    project.sql("create schema raw; create table raw.people (id int primary key); insert into raw.people values (1)");
    // Production's `parent` is now stale.
    project
        .build_production()
        .sql("insert into raw.people values (2)");
    project.pull_request(&[
        ("models/by_ref.sql", "select unnest(array[2, null]) as id"),
        (
            "models/by_ref.yml",
            &key("by_ref", "to: ref('parent'), to_columns: [id]"),
        ),
        ("models/by_name.sql", "select 2 as id"),
        (
            "models/by_name.yml",
            &key("by_name", "expression: raw.people on delete cascade"),
        ),
        ("models/orphans.sql", "select unnest(array[1, 7, 8]) as id"),
        (
            "models/orphans.yml",
            &key("orphans", "expression: raw.people (id)"),
        ),
        ("models/no_key.sql", "select 1 as id"),
        (
            "models/no_key.yml",
            &key("no_key", "to: ref('keyless'), to_columns: [id]"),
        ),
    ]);
    // Creating a key would wait for this writer.
    let writer = project.db().session();
    writer.sql("begin; lock raw.people, analytics.parent in row exclusive mode");
    let run = project.db().untouched_by(|| project.check());
    run.has("by_ref", "pass")
        .has("by_name", "pass")
        .has("orphans", "error")
        .says("has no match for 2 rows");
    run.has("no_key", "error")
        .says("finds no primary key or unique constraint");
}
