//! What templates see of the project: names, settings, the graph, unit tests and hooks.

use super::*;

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
            let how = crate::jinja::Compile {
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
