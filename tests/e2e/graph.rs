//! What templates find in `graph`. Expected values are dbt-core 1.11's.

use crate::support::Project;

const PROPERTIES: &str = "
models: [{name: orders, columns: [{name: id, data_tests: [{unique: {name: one_each}}]}]}]
sources:
  - name: raw
    description: Loaded nightly
    loader: airbyte
    tables:
      - {name: timed, config: {loaded_at_field: at, freshness: {warn_after: {count: 12, period: hour}}}}
      - {name: plain}
      - {name: exempt, config: {freshness: null}}
exposures: [{name: board, type: dashboard, maturity: low, owner: {email: data@example.com}}]
groups: [{name: finance, owner: {name: Finance}}]
semantic_models: [{name: sales, model: ref('orders'), measures: [{name: total, agg: count}]}]
metrics: [{name: revenue, type: simple, type_params: {measure: total}}]
";

#[test]
fn the_graph_holds_what_the_properties_declare() {
    let facts = [
        (
            "sources['source.shop.raw.timed'].config.freshness.warn_after.count",
            "12",
        ),
        ("sources['source.shop.raw.timed'].loaded_at_field", "at"),
        (
            "sources['source.shop.raw.plain'].freshness.error_after.count",
            "None",
        ),
        ("sources['source.shop.raw.exempt'].freshness", "None"),
        ("sources['source.shop.raw.plain'].loader", "airbyte"),
        (
            "sources['source.shop.raw.plain'].source_description",
            "Loaded nightly",
        ),
        ("exposures['exposure.shop.board'].owner.name", "None"),
        ("exposures['exposure.shop.board'].maturity", "low"),
        ("groups['group.shop.finance'].owner.name", "Finance"),
        (
            "metrics['metric.shop.revenue'].type_params.measure.name",
            "total",
        ),
        (
            "metrics['metric.shop.revenue'].depends_on.nodes[0]",
            "semantic_model.shop.sales",
        ),
        (
            "semantic_models['semantic_model.shop.sales'].depends_on.nodes[0]",
            "model.shop.orders",
        ),
        ("nodes['model.shop.orders'].time_spine", "None"),
        (
            "nodes['model.shop.orders'].patch_path",
            "shop://models/schema.yml",
        ),
        (
            "nodes['model.shop.orders'].depends_on.macros[0]",
            "macro.shop.one",
        ),
        (
            "nodes.values() | selectattr('name', 'eq', 'one_each') | map(attribute='depends_on.macros.0') | first",
            "macro.dbt.test_unique",
        ),
        ("nodes['model.shop.orders'].primary_key[0]", "id"),
        ("nodes['model.shop.report'].refs | length", "2"),
        ("nodes['model.shop.report'].refs[0].package", "shop"),
        ("nodes['model.shop.report'].refs[1].package", "None"),
        ("nodes['model.shop.report'].sources[0][1]", "plain"),
        (
            "nodes['model.shop.report'].depends_on.nodes | join(' ')",
            "source.shop.raw.plain model.shop.orders",
        ),
        (
            "nodes.values() | selectattr('name', 'eq', 'one_each') | map(attribute='file_key_name') | first",
            "models.orders",
        ),
        (
            "nodes['operation.shop.shop-on-run-end-0'].resource_type",
            "operation",
        ),
    ];
    let rows = facts
        .map(|(route, expected)| format!("('{{{{ graph.{route} }}}}', '{expected}')"))
        .join(",\n");
    let test = format!(
        "{{% if execute %}} select * from (values {rows}) t (found, expected) where found <> expected {{% endif %}}"
    );
    let project = Project::new(&[
        ("macros/one.sql", "{% macro one() %}1{% endmacro %}"),
        ("models/orders.sql", "select {{ one() }} as id"),
        (
            "dbt_project.yml",
            "name: shop\nprofile: shop\non-run-end: [select 1]",
        ),
        (
            "models/report.sql",
            "select 1 from {{ ref('shop', 'orders') }}, {{ ref('orders') }}, {{ source('raw', 'plain') }}",
        ),
        ("models/schema.yml", PROPERTIES),
        ("tests/facts.sql", &test),
    ]);
    project.run("test --select facts").has("facts", "pass");
}
