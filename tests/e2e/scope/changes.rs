//! What each kind of change selects, and the reason that it gives.

use crate::support::{Files, Project, Run};

fn plan(base: Files, head: Files) -> Run {
    Project::without_database(base).pull_request(head).plan()
}

/// The plan for a change that turns `old` into `new` wherever it stands.
pub fn replacing(files: Files, old: &str, new: &str) -> Run {
    let edited: Vec<_> = files
        .iter()
        .map(|(_, text)| text.replace(old, new))
        .collect();
    let head: Vec<_> = files
        .iter()
        .zip(&edited)
        .map(|((name, _), text)| (*name, text.as_str()))
        .collect();
    assert_ne!(files, head);
    plan(files, &head)
}

#[test]
fn descendants_and_their_tests_follow_through_ephemeral_models() {
    let files = &[
        ("models/a.sql", "select 1 as id"),
        (
            "models/b.sql",
            "{{ config(materialized='ephemeral') }} select * from {{ ref('a') }}",
        ),
        ("models/c.sql", "select * from {{ ref('b') }}"),
        ("models/other.sql", "select 0 as id"),
        (
            "tests/agree.sql",
            "select * from {{ ref('other') }} except select * from {{ ref('c') }}",
        ),
    ];
    replacing(files, "select 1", "select 2").covers(&[
        "a: SQL changed",
        "b: reads `a`",
        "c: reads `b`",
        "agree: reads `c`",
    ]);
}

#[test]
fn a_var_or_macro_selects_only_what_it_alters() {
    let files = &[
        ("dbt_project.yml", "name: shop\nvars: {days: 7}"),
        (
            "macros/m.sql",
            "{% macro unit(metric) %}{{ 'km' if metric else 'mile' }}{% endmacro %}",
        ),
        (
            "models/imperial.sql",
            "select '{{ unit(false) }}', {{ var('days') }}",
        ),
        (
            "models/metric.sql",
            "select '{{ unit(true) }}', {{ var('days') > 0 }}",
        ),
        (
            "models/hooked.sql",
            "{{ config(post_hook=\"select '{{ unit(false) }}'\") }} select 1",
        ),
        (
            "models/asks.sql",
            "{% if execute %}{% do run_query('select 1') %}{% endif %} select '{{ unit(true) }}'",
        ),
        (
            "models/grows.sql",
            "{{ config(materialized='incremental') }} select 1 {% if is_incremental() %}+ {{ var('days') }}{% endif %}",
        ),
    ];
    replacing(files, "days: 7", "days: 8")
        .covers(&["imperial: var `days` changed", "grows: var `days` changed"]);
    replacing(files, "mile", "yard").covers(&[
        "imperial: macro `unit` changed",
        "hooked: macro `unit` changed",
        "asks: macro `unit` changed",
    ]);
}

#[test]
fn macros_that_no_template_names_select_what_they_act_on() {
    let files = &[
        ("models/a.sql", "select 1 as id"),
        ("models/b.sql", "select * from {{ ref('a') }}"),
        ("models/c.sql", "{{ config(materialized='mine') }} select 1"),
        ("models/d.sql", "select 1 as id"),
        (
            "models/e.sql",
            "{{ config(materialized='incremental', incremental_strategy='own') }} select 1",
        ),
        (
            "macros/own.sql",
            "{% macro get_incremental_own_sql(names) %}insert{% endmacro %}",
        ),
        (
            "models/schema.yml",
            "models: [{name: d, columns: [{name: id, data_tests: [unique]}]}]",
        ),
        (
            "macros/ref.sql",
            "{% macro ref(name) %}{{ return(builtins.ref(name).include(database=true)) }}{% endmacro %}",
        ),
        (
            "macros/where.sql",
            "{% macro get_where_subquery(relation) %}(select * from {{ relation }} limit 9) t{% endmacro %}",
        ),
        (
            "macros/mine.sql",
            "{% materialization mine, default %}{{ log('one') }}{% endmaterialization %}",
        ),
        (
            "macros/alias.sql",
            "{% macro generate_alias_name(custom, node) %}{{ 'x' if node.name == 'z' else node.name }}{% endmacro %}",
        ),
    ];
    let names = |run: Run| run.scope().into_keys().collect::<Vec<_>>();
    assert_eq!(names(replacing(files, "insert", "merge")), ["e"]);
    assert_eq!(
        names(replacing(files, "limit 9", "limit 8")),
        ["unique_d_id"]
    );
    assert_eq!(names(replacing(files, "log('one')", "log('two')")), ["c"]);
    assert_eq!(
        names(replacing(
            files,
            ".include(database=true)",
            ".include(schema=false)"
        )),
        ["b", "unique_d_id"]
    );
    assert_eq!(names(replacing(files, "== 'z'", "== 'a'")), ["a", "b"]);
}

#[test]
fn a_folder_config_selects_the_nodes_whose_effective_config_differs() {
    let files = &[
        (
            "dbt_project.yml",
            "name: shop\nmodels: {shop: {marts: {+tags: [x]}}}",
        ),
        ("models/marts/a.sql", "select 1"),
        (
            "models/marts/b.sql",
            "{{ config(materialized='view') }} select 1",
        ),
        ("models/c.sql", "select 1"),
    ];
    replacing(files, "+tags: [x]", "+materialized: table")
        .covers(&["a: config `materialized` changed"]);
    replacing(files, "+tags: [x]", "+materialized: view").covers(&[]);
}

#[test]
fn descriptions_change_nothing_unless_a_template_reads_them() {
    let yaml = "models:
      - {name: a, description: old, config: {tags: [old], meta: {k: old}}, columns: [{name: id, description: old, data_tests: [unique]}]}
      - {name: reader, config: {meta: {k: old}}}";
    let files = &[
        ("models/a.sql", "select 1 as id"),
        ("models/reader.sql", "select '{{ config.get('meta').k }}'"),
        (
            "models/lister.sql",
            "select '{% if execute %}{{ graph.nodes['model.shop.a'].tags }}{% endif %}'",
        ),
        (
            "models/counter.sql",
            "select {% if execute %}{{ graph.nodes | length }}{% endif %}",
        ),
        ("models/schema.yml", yaml),
    ];
    replacing(files, "old", "new").covers(&[
        "reader: it reads its own `meta`, which changed",
        "lister: it reads `graph`, which changed",
    ]);
}

#[test]
fn seeds_and_sources_select_their_readers() {
    let files = &[
        ("seeds/s.csv", "id\n41\n"),
        ("models/from_seed.sql", "select * from {{ ref('s') }}"),
        ("models/from_source.sql", "select * from {{ source('raw', 't') }}"),
        (
            "models/sources.yml",
            "sources: [{name: raw, schema: one, tables: [{name: t,
              config: {loaded_at_field: at, freshness: {error_after: {count: 6, period: hour}}}}]}]",
        ),
    ];
    replacing(files, "41", "42").covers(&["s: rows changed", "from_seed: reads `s`"]);
    replacing(files, "count: 6", "count: 5")
        .covers(&["freshness:raw.t: freshness settings changed"]);
    replacing(files, "schema: one", "schema: two").covers(&[
        "raw.t: now named `two.t`",
        "from_source: reads `raw.t`",
        "freshness:raw.t: freshness settings changed",
    ]);
}

#[test]
fn a_changed_test_or_fixture_selects_that_test_alone() {
    let yaml = "
models: [{name: b, columns: [{name: id, data_tests: [unique, {accepted_values: {name: known, arguments: {values: [1, 2]}}}]}]}]
unit_tests:
  - {name: copies, model: b, given: [{input: ref('a'), format: csv, fixture: rows}], expect: {rows: [{id: 5}]}}";
    let files = &[
        ("models/a.sql", "select 1 as id"),
        ("models/b.sql", "select * from {{ ref('a') }}"),
        ("models/schema.yml", yaml),
        ("tests/fixtures/rows.csv", "id\n77\n"),
    ];
    replacing(files, "[1, 2]", "[1]").covers(&["known: arguments changed"]);
    replacing(files, "77", "78").covers(&["copies: given rows changed"]);
    replacing(files, "id: 5", "id: 6").covers(&["copies: expected rows changed"]);
    replacing(files, "[unique,", "[not_null, unique,").covers(&["not_null_b_id: new"]);
}

#[test]
fn column_types_count_only_under_a_contract() {
    let yaml = "models:
      - {name: bound, config: {contract: {enforced: true}}, columns: [{name: id, data_type: int}]}
      - {name: free, columns: [{name: id, data_type: int}]}";
    let files = &[
        ("models/bound.sql", "select 1 as id"),
        ("models/free.sql", "select 1 as id"),
        ("models/s.yml", yaml),
    ];
    replacing(files, "data_type: int", "data_type: text").covers(&["bound: contract changed"]);
}

#[test]
fn a_new_latest_version_selects_those_who_ref_it() {
    let files = &[
        ("models/a_v1.sql", "select 1"),
        ("models/a_v2.sql", "select 2"),
        ("models/b.sql", "select * from {{ ref('a') }}"),
        ("models/pinned.sql", "select * from {{ ref('a', v=1) }}"),
        (
            "models/schema.yml",
            "models: [{name: a, latest_version: 1, versions: [{v: 1}, {v: 2}]}]",
        ),
    ];
    replacing(files, "latest_version: 1", "latest_version: 2").covers(&["b: now reads `a.v2`"]);
}

#[test]
fn what_runs_at_the_start_selects_everything() {
    let files = &[
        (
            "dbt_project.yml",
            "name: shop\non-run-start: ['{{ prepare() }}']",
        ),
        (
            "macros/m.sql",
            "{% macro prepare() %}select 11{% endmacro %} {% macro unused() %}22{% endmacro %}",
        ),
        ("models/a.sql", "select 1"),
    ];
    replacing(files, "11", "12").covers(&["a: on-run-start changed"]);
    replacing(files, "22", "23").covers(&[]);
}

#[test]
fn a_selection_narrows_a_change_but_keeps_the_changed_ancestors_that_it_needs() {
    let project = Project::without_database(&[
        ("models/a.sql", "select 1"),
        ("models/b.sql", "select * from {{ ref('a') }}"),
        ("models/c.sql", "select * from {{ ref('a') }}"),
        ("models/other.sql", "select 1"),
    ]);
    let plan =
        |selection: &str| project.run(&format!("plan --format json --base main {selection}"));
    plan("-s state:modified+").covers(&[]);
    project.pull_request(&[("models/a.sql", "select 2")]);
    plan("-s b other").covers(&["a: SQL changed", "b: reads `a`"]);
    plan("-s state:modified").covers(&["a: SQL changed"]);
    let without = plan("--exclude a c");
    assert_eq!(
        without.covers(&["b: reads `a`"]).findings("not_checked"),
        ["`a` changed, but the selection leaves it out"]
    );
}
