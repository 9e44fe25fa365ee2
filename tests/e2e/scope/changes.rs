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

#[test]
fn comments_and_layout_select_nothing_but_hints_and_untaken_branches_do() {
    let files = &[
        (
            "macros/m.sql",
            "{% macro one() %}1 /* unit */{% endmacro %}",
        ),
        (
            "models/a.sql",
            "-- about\nselect /*+ hint */ {{ one() }},2 {% if var('more', false) %}, 3{% endif %}",
        ),
        ("models/b.sql", "select {{ \"'\" }} -- quoted\n{{ \"'\" }}"),
    ];
    for (old, new) in [("about", "it's new"), (",2", "\n  , 2"), ("unit", "other")] {
        replacing(files, old, new).covers(&[]);
    }
    replacing(files, "hint", "other").covers(&["a: SQL changed"]);
    replacing(files, ", 3", ", 4").covers(&["a: SQL changed"]);
    replacing(files, "quoted", "other").covers(&["b: SQL changed"]);
}

#[test]
fn the_order_of_keys_counts_where_it_reaches_sql() {
    let yaml = "models:
      - {name: by_meta, config: {meta: {x: 1, y: 2}}}
      - {name: by_column, columns: [{name: id, config: {meta: {x: 1, y: 2}}}]}
      - {name: asks, columns: [{name: id, config: {meta: {x: 1, y: 2}}}]}
      - {name: built, config: {materialized: mine, meta: {x: 1, y: 2}}}
      - {name: deaf, config: {meta: {x: 1, y: 2}}, columns: [{name: id, config: {meta: {x: 1, y: 2}}}]}";
    let macros = "{% macro keys(node) %}{{ node.columns.id.meta | list if execute }}{% endmacro %}
        {% materialization mine, default %}{{ config.get('meta') | list }}{% endmaterialization %}";
    let query = "{% do run_query('select 1') %}";
    let files = &[
        ("dbt_project.yml", "name: shop\nvars: {pairs: {x: 1, y: 2}}"),
        ("macros/m.sql", macros),
        ("models/schema.yml", yaml),
        ("models/by_var.sql", "select {{ var('pairs') | list }}"),
        ("models/sorted.sql", "select {{ var('pairs') | sort }}"),
        (
            "models/by_meta.sql",
            "select {{ config.get('meta') | list }}",
        ),
        ("models/by_column.sql", "select {{ keys(model) }}"),
        (
            "models/asks.sql",
            &format!("{query} select {{{{ keys(model) }}}}"),
        ),
        ("models/built.sql", "select 1"),
        ("models/deaf.sql", &format!("{query} select 1")),
    ];
    replacing(files, "x: 1, y: 2", "y: 2, x: 1").covers(&[
        "by_var: var `pairs` changed",
        "by_meta: it reads its own `meta`, which changed",
        "by_column: it reads its own `columns`, which changed",
        "asks: it reads its own `columns`, which changed",
        "built: it reads its own `meta`, which changed",
    ]);
}

#[test]
fn a_template_that_needs_the_database_is_selected_only_for_what_it_could_read() {
    let macros = "{% macro north_rate() %}11{% endmacro %}
        {% macro south_rate() %}21{% endmacro %}
        {% macro east_rate() %}{{ graph.nodes['model.shop.plain'].tags if execute }}{% endmacro %}
        {% macro rate() %}{{ context[var('region', 'north') ~ '_rate']() }}{% endmacro %}
        {% macro rate_of(region) %}{{ context[region ~ '_rate']() }}{% endmacro %}";
    let asking = |call| format!("{{% do run_query('select 1') %}} select {{{{ {call} }}}}");
    let files = &[
        ("macros/m.sql", macros),
        ("models/closed.sql", &asking("rate()")),
        ("models/open.sql", &asking("rate_of('north')")),
        ("models/lister.sql", &asking("rate_of('east')")),
        ("models/plain.sql", "select 31"),
        (
            "models/schema.yml",
            "models: [{name: plain, config: {tags: [daily]}}]",
        ),
    ];
    let names = |run: Run| run.scope().into_keys().collect::<Vec<_>>();
    assert_eq!(names(replacing(files, "31", "32")), ["plain"]);
    assert_eq!(names(replacing(files, "daily", "hourly")), ["lister"]);
    assert_eq!(
        names(replacing(files, "11", "12")),
        ["closed", "lister", "open"]
    );
    // A name that is computed from an argument could come from the database.
    assert_eq!(names(replacing(files, "21", "22")), ["lister", "open"]);
}

#[test]
fn a_source_s_settings_count_unless_they_are_about_its_freshness() {
    let files = &[
        ("models/a.sql", "select * from {{ source('raw', 't') }}"),
        (
            "models/sources.yml",
            "sources: [{name: raw, tables: [{name: t, config: {event_time: made_at}}]}]",
        ),
    ];
    replacing(files, "made_at", "sent_at")
        .covers(&["raw.t: config `event_time` changed", "a: reads `raw.t`"]);
}

#[test]
fn a_change_travels_through_sources_that_name_production_s_tables() {
    let sources = "sources:
      - {name: mart, schema: analytics, tables: [{name: first}, {name: second}, {name: own}]}
      - {name: other, schema: elsewhere, tables: [{name: first}]}";
    let plan = |edited: &str, text: &str| {
        let project = Project::new(&[
            ("models/sources.yml", sources),
            ("models/first.sql", "select 1"),
            (
                "models/second.sql",
                "select * from {{ source('mart', 'first') }}",
            ),
            (
                "models/third.sql",
                "select * from {{ source('mart', 'second') }}",
            ),
            (
                "models/apart.sql",
                "select * from {{ source('other', 'first') }}",
            ),
            (
                "models/own.sql",
                "select * from {{ source('mart', 'own') }}",
            ),
            (
                "models/copy.sql",
                "select * from {{ source('mart', 'own') }}",
            ),
        ]);
        project.pull_request(&[(edited, text)]).plan()
    };
    plan("models/first.sql", "select 2").covers(&[
        "first: SQL changed",
        "mart.first: reads `first`",
        "second: reads `mart.first`",
        "mart.second: reads `second`",
        "third: reads `mart.second`",
    ]);
    let circular = plan(
        "models/own.sql",
        "select 1 from {{ source('mart', 'own') }}",
    );
    assert_eq!(
        circular
            .covers(&["own: SQL changed"])
            .findings("not_checked"),
        [
            "`mart.own` is production's `own`, which also reads it, so its other readers did not see this change"
        ]
    );
}
