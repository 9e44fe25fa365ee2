//! Renders of small projects, without a database.

mod adapters;
mod members;

use tempfile::TempDir;

use super::{Compiled, TestOrigin, needs_database, render_setting};
use crate::data::{Data, Map};
use crate::error::{Location, Result};
use crate::files::Files;
use crate::load::Loader;
use crate::load::scaffold::{folder, invocation};
use crate::project::{Node, NodeId, Target};
use crate::revision::Revision;

const PACKAGE: (&str, &str) = ("dbt_packages/kit/dbt_project.yml", "name: kit\n");

struct Shop {
    revision: Revision,
    _folder: TempDir,
}

fn try_shop(files: &[(&str, &str)]) -> Result<Shop> {
    let folder = folder(files);
    let revision = Loader::default().load(
        &Files::work_tree(folder.path())?,
        invocation("postgres", "main"),
    )?;
    Ok(Shop {
        revision,
        _folder: folder,
    })
}

fn shop(files: &[(&str, &str)]) -> Shop {
    try_shop(files).unwrap()
}

impl Shop {
    fn id(&self, name: &str) -> NodeId {
        self.revision
            .project
            .nodes()
            .find(|(_, node)| node.name == name)
            .unwrap()
            .0
    }

    fn node(&self, name: &str) -> &Node {
        &self.revision.project[self.id(name)]
    }

    fn compile(&self, name: &str) -> Result<Compiled> {
        self.revision
            .offline(|renderer, how| renderer.compile(self.id(name), how))
    }

    fn sql(&self, name: &str) -> String {
        tidy(&self.compile(name).unwrap().sql)
    }
}

/// On one line, and without the quotes around names.
fn tidy(sql: &str) -> String {
    sql.replace('"', "")
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

fn rendered(template: &str) -> String {
    shop(&[("models/a.sql", template)]).sql("a")
}

#[test]
fn refs_find_packages_versions_and_sources() {
    let shop = shop(&[
        PACKAGE,
        ("dbt_packages/kit/models/b.sql", "select 1"),
        ("models/c_v1.sql", "select 1"),
        ("models/c_v2.sql", "select 1"),
        (
            "models/a.sql",
            "{{ ref('kit', 'b') }} {{ ref('c') }} {{ ref('c', v=1).name }} {{ source('raw', 't') }} {{ this }}",
        ),
        (
            "models/s.yml",
            "models: [{name: c, versions: [{v: 1}, {v: 2}]}]\nsources: [{name: raw, tables: [{name: t}]}]",
        ),
    ]);
    assert_eq!(
        shop.sql("a"),
        "db.main.b db.main.c_v2 c_v1 db.raw.t db.main.a"
    );
}

#[test]
fn what_parsing_let_through_is_an_error_when_it_runs() {
    let shop = shop(&[
        (
            "models/hidden.sql",
            "\n{% if execute %}{{ ref('unknown') }}{% endif %}",
        ),
        ("models/unknown.sql", "{{ no_such.thing() }}"),
        ("models/unset.sql", "{{ var('nowhere') }}"),
        (
            "models/asks.sql",
            "{{ adapter.get_columns_in_relation(this) }}",
        ),
    ]);
    let hidden = shop.compile("hidden").unwrap_err();
    assert!(
        hidden
            .help
            .unwrap()
            .contains("-- depends_on: {{ ref('unknown') }}")
    );
    assert_eq!(hidden.trace, [Location::new("models/hidden.sql", 2)]);
    assert!(
        shop.compile("unknown")
            .unwrap_err()
            .message
            .contains("no_such")
    );
    assert!(
        shop.compile("unset")
            .unwrap_err()
            .message
            .contains("nowhere")
    );
    let asks = shop.compile("asks").unwrap_err();
    assert!(needs_database(&asks));
    assert_eq!(asks.trace, [Location::new("models/asks.sql", 1)]);
}

#[test]
fn ephemeral_models_are_inlined_once_and_parents_first() {
    let shop = shop(&[
        (
            "models/root.sql",
            "{{ config(materialized='ephemeral') }} select 1",
        ),
        (
            "models/mid.sql",
            "{{ config(materialized='ephemeral', alias='middle') }} table {{ ref('root') }}",
        ),
        (
            "models/a.sql",
            "with own as (table {{ ref('mid') }}) table {{ ref('root') }}",
        ),
    ]);
    let expected = "with __dbt__cte__root as ( select 1 ), __dbt__cte__middle as ( table __dbt__cte__root ), \
                    own as (table __dbt__cte__middle) table __dbt__cte__root";
    assert_eq!(shop.sql("a"), expected);
}

#[test]
fn vars_are_scoped_by_package_and_may_hold_refs() {
    let shop = shop(&[
        (
            "dbt_project.yml",
            "name: shop\nvars: {x: root, y: root, kit: {x: scoped}, from: \"{{ ref('b') }}\"}",
        ),
        (PACKAGE.0, "name: kit\nvars: {kit: {y: own}, z: own}"),
        (
            "dbt_packages/kit/models/b.sql",
            "{{ var('x') }} {{ var('y') }} {{ var('z') }}",
        ),
        (
            "models/a.sql",
            "{{ var('x') }} {{ var('z', none) }} {{ var.has_var('y') }} {{ var('from') }}",
        ),
    ]);
    assert_eq!(shop.sql("b"), "scoped root own");
    assert_eq!(shop.sql("a"), "root None True db.main.b");
}

#[test]
fn only_settings_without_a_target_read_secrets() {
    let (text, at) = (
        "{{ env_var('DBT_ENV_SECRET_UNSET', '5') | as_number }}",
        Location::default(),
    );
    assert_eq!(
        render_setting(text, &at, &Map::default(), &Map::default(), None),
        Ok(Data::Int(5))
    );
    assert!(
        render_setting(
            text,
            &at,
            &Map::default(),
            &Map::default(),
            Some(&Target::default())
        )
        .is_err()
    );
    assert!(
        try_shop(&[("models/a.sql", text)])
            .err()
            .unwrap()
            .message
            .contains("only in profiles.yml")
    );
}

#[test]
fn config_reads_what_it_set_and_dbt_s_defaults() {
    let template = "{{ config(a=[1], meta={'m': 2}) }}{{ config.get('a') }} {{ config.get('b', 3) }} \
                    {{ config.get('unique_key', 4) }} {{ config.meta_get('m') }} {{ model.config.materialized }}";
    assert_eq!(rendered(template), "[1] 3 None 2 view");
}

#[test]
fn model_leaves_out_what_is_not_set() {
    assert_eq!(
        rendered("{{ model.config.get('unique_key', 'id') }} {{ model.version is defined }}"),
        "id False"
    );
}

#[test]
fn a_var_that_reads_itself_is_an_error() {
    let project = (
        "dbt_project.yml",
        "name: shop\nvars: {x: \"{{ var('x') }}\"}",
    );
    let error = try_shop(&[project, ("models/a.sql", "{{ var('x') }}")])
        .err()
        .unwrap();
    assert_eq!(error.trace, [Location::new("models/a.sql", 1)]);
}

#[test]
fn a_hook_put_together_while_parsing_follows_its_model() {
    let shop = shop(&[(
        "models/a.sql",
        "{{ config(alias='z', post_hook=['analyze ' ~ this, after_commit('vacuum ' ~ this)]) }}",
    )]);
    let hooks: Vec<_> = shop
        .node("a")
        .hooks("post-hook")
        .map(|hook| (hook.sql, hook.transaction))
        .collect();
    assert_eq!(
        hooks,
        [
            ("analyze {{ this }}".to_owned(), true),
            ("vacuum {{ this }}".to_owned(), false)
        ]
    );
}

#[test]
fn a_header_block_sees_real_refs() {
    let header = "{% call set_sql_header(config) %}lock {{ ref('b') }};{% endcall %}";
    let compiled = shop(&[("models/a.sql", header), ("models/b.sql", "")])
        .compile("a")
        .unwrap();
    assert_eq!(tidy(&compiled.header.unwrap()), "lock db.main.b;");
}

#[test]
fn dispatch_searches_the_root_first_unless_told_otherwise() {
    let files = [
        PACKAGE,
        (
            "dbt_packages/kit/macros/m.sql",
            "{% macro hi() %}{{ adapter.dispatch('hi', 'kit')() }}{% endmacro %}
             {% macro default__hi() %}any{% endmacro %}{% macro postgres__hi() %}kit{% endmacro %}",
        ),
        (
            "macros/m.sql",
            "{% macro default__hi() %}root{% endmacro %}{% macro default__listagg(a, b, c, d) %}{{ b }}{% endmacro %}",
        ),
        (
            "models/a.sql",
            "{{ kit.hi() }} {{ dbt.listagg(measure='x') }} {{ context['kit'].get('default__hi')() }}",
        ),
        (
            "dbt_project.yml",
            "name: shop\ndispatch: [{macro_namespace: kit, search_order: [kit, shop]}]",
        ),
    ];
    assert_eq!(shop(&files[..4]).sql("a"), "root ',' any");
    assert_eq!(shop(&files).sql("a"), "kit ',' any");
}

#[test]
fn a_macro_defined_twice_or_broken_is_refused() {
    let definition = "{% macro m() %}{% endmacro %}";
    let twice = try_shop(&[("macros/a.sql", definition), ("macros/b.sql", definition)])
        .err()
        .unwrap();
    assert_eq!(twice.trace, [Location::new("macros/b.sql", 1)]);
    assert!(try_shop(&[("macros/a.sql", "{% macro m() %}{{ 1 + }}{% endmacro %}")]).is_err());
}

#[test]
fn overrides_of_ref_and_the_filter_reach_generic_tests() {
    let shop = shop(&[
        (
            "macros/m.sql",
            "{% macro ref(name) %}{{ return(builtins.ref(name).include(database=false)) }}{% endmacro %}
             {% macro get_where_subquery(relation) %}only {{ relation }}{% endmacro %}",
        ),
        ("models/a.sql", ""),
        ("models/s.yml", "models: [{name: a, columns: [{name: id, tests: [not_null]}]}]"),
    ]);
    assert_eq!(
        shop.sql("not_null_a_id"),
        "select id from only main.a where id is null"
    );
    assert!(shop.revision.renderer.overrides("ref") && !shop.revision.renderer.overrides("source"));
}

#[test]
fn a_test_s_origin_follows_dispatch() {
    let shop = shop(&[
        (
            "macros/m.sql",
            "{% macro postgres__test_unique(model, column) %}mine {{ column }}{% endmacro %}",
        ),
        ("models/a.sql", ""),
        (
            "models/s.yml",
            "models: [{name: a, columns: [{name: id, tests: [not_null, unique, dbt_utils.at_least_one]}]}]",
        ),
    ]);
    let origin = |name| {
        shop.revision
            .renderer
            .test_origin(shop.node(name).generic_test().unwrap(), "shop")
    };
    let origins = [
        "not_null_a_id",
        "unique_a_id",
        "dbt_utils_at_least_one_a_id",
    ]
    .map(origin);
    assert_eq!(
        origins,
        [TestOrigin::Dbt, TestOrigin::Project, TestOrigin::StandIn]
    );
    assert_eq!(shop.sql("unique_a_id"), "mine id");
}

#[test]
fn test_arguments_are_rendered_natively_but_for_the_column() {
    let properties = "
        models:
          - name: a
            tests:
              - echo:
                  name: t
                  column_name: var('x')
                  to: ref('a')
                  nested: [{x: var('x')}, '{{ var(\"x\")[0] + 1 }}', 'n{{ 2 }}', '3']
                  config: {where: live}";
    let shop = shop(&[
        ("dbt_project.yml", "name: shop\nvars: {x: [1]}"),
        (
            "macros/m.sql",
            "{% test echo() %}{{ kwargs.to.name }}{% endtest %}",
        ),
        ("models/a.sql", ""),
        ("models/s.yml", properties),
    ]);
    let arguments = shop
        .revision
        .offline(|renderer, how| renderer.test_arguments(shop.id("t"), how))
        .unwrap();
    let shown =
        ["column_name", "to", "nested", "model"].map(|name| tidy(&arguments[name].to_string()));
    let model = "(select * from db.main.a where live) dbt_subquery";
    assert_eq!(
        shown,
        ["var('x')", "db.main.a", "[{'x': [1]}, 2, 'n2', '3']", model]
    );
    assert_eq!(shop.sql("t"), "a");
}

#[test]
fn an_unknown_test_gets_a_suggestion() {
    let help = |test: &str| {
        let properties = format!("models: [{{name: a, columns: [{{name: id, tests: [{test}]}}]}}]");
        try_shop(&[("models/a.sql", ""), ("models/s.yml", &properties)])
            .err()
            .unwrap()
            .help
            .unwrap()
    };
    assert_eq!(help("not_nul"), "did you mean `not_null`?");
    assert_eq!(
        help("at_least_one"),
        "did you mean `dbt_utils.at_least_one`?"
    );
    assert_eq!(
        help("kit.positive"),
        "add the package `kit` to packages.yml"
    );
}

#[test]
fn the_built_in_naming_macros_agree_with_their_shortcut() {
    let files = [
        ("models/a.sql", "{{ config(schema=' x ', alias=' y ', database='z') }}"),
        ("models/b_v1.5.sql", ""),
        ("models/s.yml", "models: [{name: b, versions: [{v: 1.5}]}]"),
        (
            "macros/m.sql",
            "{% macro generate_database_name(name, node) %}{{ dbt.generate_database_name(name, node) }}{% endmacro %}
             {% macro generate_schema_name(name, node) %} {{ default__generate_schema_name(name, node) }} {% endmacro %}
             {% macro generate_alias_name(name, node) %}{{ dbt.generate_alias_name(name, node) }}{% endmacro %}",
        ),
    ];
    for shop in [shop(&files[..3]), shop(&files)] {
        let names =
            ["a", "b"].map(|name| tidy(&shop.node(name).relation.as_ref().unwrap().to_string()));
        assert_eq!(names, ["z.main_x.y", "db.main.b_v1_5"]);
    }
}

#[test]
fn a_package_names_only_its_own_nodes() {
    let shop = shop(&[
        PACKAGE,
        (
            "dbt_packages/kit/macros/m.sql",
            "{% macro generate_schema_name(name, node) %}{{ node.fqn[0] }}{% endmacro %}",
        ),
        ("dbt_packages/kit/models/b.sql", ""),
        ("models/a.sql", "{{ this.schema }} {{ ref('b').schema }}"),
    ]);
    assert_eq!(shop.sql("a"), "main kit");
}

#[test]
fn relations_and_columns_behave_as_dbt_s() {
    let template = "{% set r = api.Relation.create('d', 's', 'i', type='view', quote_policy={'schema': false}) %}
        {{ r.is_view }} {{ r.incorporate(path={'identifier': 'j'}).include(database=false) }} {{ r.without_identifier() }}
        {{ r.information_schema('columns') }} {{ r is mapping }} {{ r.get('metadata').type }} {{ r == r.quote() }} {{ adapter.quote('\"') | length }}
        {{ api.Column('c', 'numeric', none, 8, 2).data_type }} {{ api.Column.from_description('c', 'varchar(3)').data_type }}";
    let expected = "True s.j d.s d.INFORMATION_SCHEMA.columns True PostgresRelation True 4 numeric(8,2) character varying(3)";
    assert_eq!(rendered(template), expected);
}

#[test]
fn packages_can_read_the_project_s_settings() {
    let template =
        "{{ builtins.ref.config.dependencies['kit'].version }} {{ adapter.config.project_name }}";
    assert_eq!(
        shop(&[
            (PACKAGE.0, "name: kit\nversion: 1.2.3"),
            ("models/a.sql", template)
        ])
        .sql("a"),
        "1.2.3 shop"
    );
}

#[test]
fn data_goes_to_and_from_text() {
    let template = "{{ fromjson(tojson({'b': [1, none], 'a': 2}, sort_keys=true)) }} {{ fromjson('{', 'bad') }}
        {{ fromyaml(toyaml({'a': 'yes'})) }} {{ zip([1, 2], 'a') | list }} {{ set(1, 'no') }} {{ local_md5('')[:6] }}";
    assert_eq!(
        rendered(template),
        "{'a': 2, 'b': [1, None]} bad {'a': 'yes'} [(1, 'a')] no d41d8c"
    );
}

#[test]
fn the_graph_is_there_only_after_parsing() {
    let listing = "{{ config(seen=graph | length) }}{{ config.get('seen') }}
        {% if execute %}{% for node in graph.nodes.values() | selectattr('config.tags') %}
        {{ node.path }} {{ node.schema }} {{ node.depends_on.nodes }}{% endfor %}{% endif %}";
    let shop = shop(&[
        ("models/a.sql", listing),
        (
            "models/x/b.sql",
            "{{ config(tags='t', schema='s') }}{{ ref('a') }}",
        ),
    ]);
    assert_eq!(shop.sql("a"), "0 x/b.sql main_s ['model.shop.a']");
    assert_eq!(
        ["a", "b"].map(|name| shop.revision.renderer.may_read_graph(shop.node(name))),
        [true, false]
    );
}

#[test]
fn a_unit_test_replaces_inputs_macros_and_vars() {
    let properties = "
        unit_tests:
          - name: t
            model: a
            overrides:
              macros: {is_incremental: true, dbt.current_timestamp: noon, invocation_id: run}
              vars: {x: 2}
              env_vars: {UNSET: 3}
            given: [{input: ref('b'), rows: []}]
            expect: {rows: []}";
    let model = "{{ ref('b') }} {{ is_incremental() }} {{ dbt.current_timestamp() }} {{ invocation_id }} \
                 {{ var('x', 1) }} {{ env_var('UNSET', '') }}";
    let shop = shop(&[
        ("models/a.sql", model),
        ("models/b.sql", ""),
        ("models/s.yml", properties),
    ]);
    let compile = |inputs: &[_]| {
        shop.revision
            .offline(|renderer, how| renderer.compile_unit_test(shop.id("t"), inputs, how))
    };
    let sql = compile(&[(shop.id("b"), "rows".to_owned())]).unwrap().sql;
    assert_eq!(
        tidy(&sql),
        "with __dbt__cte__b as ( rows ) __dbt__cte__b True noon run 2 3"
    );
    assert!(
        compile(&[])
            .unwrap_err()
            .message
            .contains("no rows for `b`")
    );
}

#[test]
fn reach_follows_dispatch_vars_hooks_and_materializations() {
    let macros = "{% macro outer() %}{% if false %}{{ dbt.hash(var('x')) }}{% endif %}{% endmacro %}
        {% macro default__hash(field) %}{{ target.name }}{% endmacro %}
        {% macro in_var() %}{% endmacro %}{% macro in_hook() %}{% endmacro %}{% macro unused() %}{% endmacro %}
        {% materialization view, default %}{% endmaterialization %}";
    let shop = shop(&[
        (
            "dbt_project.yml",
            "name: shop\nvars: {x: '{{ in_var() }}', y: 1}",
        ),
        ("macros/m.sql", macros),
        (
            "models/a.sql",
            "{{ config(post_hook='{{ in_hook() }}') }}{{ outer() }}",
        ),
        ("models/b.sql", "{{ var('x' ~ '') }}"),
    ]);
    let reach = shop.revision.renderer.reach(shop.node("a"));
    let reached = [
        "default__hash",
        "in_hook",
        "in_var",
        "materialization_view_default",
        "outer",
    ];
    assert_eq!(
        Vec::from_iter(reach.macros.into_keys()),
        reached.map(|name| format!("shop.{name}"))
    );
    assert_eq!(Vec::from_iter(reach.vars.into_keys()), ["x"]);
    assert!(reach.context.contains("target"));
    assert_eq!(shop.revision.renderer.reach(shop.node("b")).vars.len(), 2);
}

#[test]
fn hooks_joined_while_parsing_follow_their_node() {
    for (hook, expected) in [
        (
            "'update ' ~ target.schema ~ '.a set x = main'",
            "update scratch.a set x = main",
        ),
        (
            "'analyze ' ~ this.schema ~ '_x.' ~ this.name",
            "analyze scratch_x.a",
        ),
        (
            "after_commit('analyze ' ~ this ~ ', ' ~ schema | upper)",
            "analyze db.main.a, SCRATCH",
        ),
        (
            "{'sql': \"{{ wrap('\" ~ target.schema ~ \".a') }}\"}",
            "(scratch.a)",
        ),
        (
            "'select ' ~ ('main' if target.schema == 'main' else 'other')",
            "select main",
        ),
    ] {
        let shop = shop(&[
            (
                "models/a.sql",
                &format!("{{{{ config(post_hook={hook}) }}}}"),
            ),
            (
                "macros/m.sql",
                "{% macro wrap(text) %}({{ text }}){% endmacro %}",
            ),
        ]);
        let hook = shop.node("a").all_hooks().next().unwrap();
        let sql = shop.revision.offline(|renderer, how| {
            let target = Target {
                schema: "scratch".into(),
                ..how.target.clone()
            };
            let how = super::Compile {
                target: &target,
                ..how
            };
            renderer.compile_text(Some(shop.id("a")), "shop", &hook.sql, &hook.location, how)
        });
        assert_eq!(tidy(&sql.unwrap()), expected);
    }
}

#[test]
fn anomaly_scores_are_filtered_where_elementary_s_materialization_is_used() {
    let files = [
        (
            "dbt_packages/elementary/dbt_project.yml",
            "name: elementary",
        ),
        (
            "dbt_packages/elementary/macros/t.sql",
            "{% test volume_anomalies(model) %}select false as is_anomalous{% endtest %}",
        ),
        ("models/a.sql", "select 1"),
        (
            "models/s.yml",
            "models: [{name: a, data_tests: [{elementary.volume_anomalies: {name: t}}]}]",
        ),
        (
            "macros/m.sql",
            "{% materialization test, default %}{{ return(elementary.materialization_test_default()) }}{% endmaterialization %}",
        ),
    ];
    assert_eq!(
        shop(&files).sql("t"),
        "select * from ( select false as is_anomalous ) scores where is_anomalous"
    );
    assert_eq!(shop(&files[..4]).sql("t"), "select false as is_anomalous");
}
