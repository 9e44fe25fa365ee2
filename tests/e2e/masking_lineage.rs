//! Hidden values that reach a sample by ways in which their names do not.

use crate::support::{Project, Run};

const RAW: &str = r#"create schema raw;
    create table raw.people as
      select 70417 as id, 'Vexley' as alias, 'odd-tier' as tier, '{"last_name": "Quorvane"}'::jsonb as doc;
    create table raw.shops as select 1 as id, 'Corner' as label, 'open' as state, '{}'::jsonb as more"#;

const SOURCES: &str = "sources: [{name: raw, tables: [{name: shops},
    {name: people, columns: [{name: alias, tags: [pii]}]}]}]";

/// Checks these models, each with a test that returns all of it. PEOPLE and SHOPS are the sources.
fn check(models: &[(&str, &str)]) -> Run {
    let project = Project::new(&[("models/sources.yml", SOURCES)]);
    for (name, sql) in models {
        let sql = sql
            .replace("PEOPLE", "{{ source('raw', 'people') }}")
            .replace("SHOPS", "{{ source('raw', 'shops') }}");
        let test = format!("select * from {{{{ ref('{name}') }}}}");
        project.write(&[
            (&format!("models/{name}.sql"), &sql),
            (&format!("tests/all_of_{name}.sql"), &test),
        ]);
    }
    let run = project.sql(RAW).run("check --all");
    run.exits(1).hides("Vexley").hides("Quorvane");
    run
}

/// Asserts that the model's test failed with a sample, which has or lacks the text.
fn sample_has(run: &Run, model: &str, text: &str) -> bool {
    let result = run.result(&format!("all_of_{model}")).to_string();
    assert!(result.contains("\"rows\":[["), "{result}");
    result.contains(text)
}

#[test]
fn a_union_of_stars_hides_by_position() {
    let run = check(&[
        ("stores", "select id, label, state from SHOPS"),
        ("members", "select id, alias as handle, tier from PEOPLE"),
        (
            "known",
            "select * from {{ ref('stores') }} union all select * from {{ ref('members') }}",
        ),
        (
            "unknown",
            "select * from SHOPS union all select * from PEOPLE",
        ),
        ("same", "select * from SHOPS union all select * from SHOPS"),
    ]);
    assert!(sample_has(&run, "known", "odd-tier"));
    assert!(!sample_has(&run, "unknown", "odd-tier"));
    assert!(sample_has(&run, "same", "Corner"));
}

#[test]
fn values_taken_out_of_a_row_or_a_document_are_hidden() {
    let models = [
        (
            "each",
            "select id, e.value from PEOPLE, jsonb_each_text(doc) e",
        ),
        (
            "renamed",
            "select id, v from PEOPLE p cross join lateral jsonb_each(p.doc) t (k, v)",
        ),
        ("listed", "select id, (jsonb_each_text(doc)).* from PEOPLE"),
        (
            "of_row",
            "select id, v from PEOPLE p, json_each_text(row_to_json(p)) t (k, v)",
        ),
        (
            "by_key",
            "select id, doc ->> k as v from PEOPLE, jsonb_object_keys(doc) k",
        ),
        (
            "by_path",
            "select id, jsonb_path_query(doc, '$.*') #>> '{}' as v from PEOPLE",
        ),
        (
            "record",
            "select id, t.last_name as v from PEOPLE, jsonb_to_record(doc) t (last_name text)",
        ),
        (
            "unnested",
            "select p.id, v from PEOPLE p, unnest(array[tier, alias]) v",
        ),
        (
            "stacked",
            "select id, v from PEOPLE, lateral (values (tier), (alias)) t (v)",
        ),
        (
            "as_text",
            "with t as (select * from PEOPLE) select id, t::text as v from t",
        ),
    ];
    let run = check(&models);
    for (name, _) in models {
        assert!(sample_has(&run, name, "70417"), "{name}");
    }
}

#[test]
fn what_a_hook_copies_is_hidden() {
    let with_hook = |hook: &str| {
        format!(
            "{{{{ config(materialized='table', post_hook=\"{hook}\") }}}}
             select id, tier, 'none' as note from PEOPLE"
        )
    };
    let run = check(&[
        (
            "updated",
            &with_hook("update {{ this }} set note = p.alias from raw.people p"),
        ),
        (
            "added",
            &with_hook(
                "alter table {{ this }} add more text; \
                 update {{ this }} set more = (select doc ->> 'last_name' from raw.people)",
            ),
        ),
        (
            "inserted",
            &with_hook("insert into {{ this }} (note) select alias from raw.people"),
        ),
        (
            "in_a_block",
            &with_hook("do $$ begin update {{ this }} set note = alias from raw.people; end $$"),
        ),
        ("indexed", &with_hook("create index on {{ this }} (id)")),
        (
            "child",
            "select tier, note as remark from {{ ref('updated') }}",
        ),
    ]);
    for model in ["updated", "added", "inserted", "indexed", "child"] {
        assert!(sample_has(&run, model, "odd-tier"), "{model}");
    }
    assert!(!sample_has(&run, "in_a_block", "odd-tier"));
    assert!(sample_has(&run, "indexed", "none"));
}

#[test]
fn a_template_that_renames_undeclared_columns_shows_none_of_them() {
    let project = Project::new(&[
        (
            "models/sources.yml",
            "sources: [{name: raw, tables: [{name: t}]}]",
        ),
        (
            "models/a.sql",
            "select 1 as n {% for column in adapter.get_columns_in_relation(source('raw', 't')) %}
             , {{ column.name }} as c{{ loop.index }} {% endfor %} from {{ source('raw', 't') }}",
        ),
        ("tests/everything.sql", "select * from {{ ref('a') }}"),
    ]);
    project
        .sql("create schema raw; create table raw.t as select 'Quorvane' as last_name")
        .run("check --all")
        .has("everything", "fail 1")
        .hides("Quorvane");
}

#[test]
fn a_column_that_only_production_still_has_is_hidden() {
    let project = Project::new(&[
        ("models/sources.yml", SOURCES),
        ("models/a.sql", "select id, alias from raw.people"),
        ("tests/everything.sql", "select * from {{ ref('a') }}"),
    ]);
    project
        .sql(RAW)
        .sql(
            "create schema ci; create table ci.a as select id, alias, alias as old from raw.people",
        )
        .run("test")
        .has("everything", "fail 1")
        .summary_has("70417")
        .hides("Vexley");
}
