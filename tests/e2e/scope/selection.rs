//! Selectors, held against `dbt ls`.

use std::collections::BTreeSet;

use crate::support::{Files, Project, dbt, succeed};

const PROJECT: Files = &[
    ("dbt_project.yml", "name: shop\nprofile: shop\nmodels: {shop: {marts: {+materialized: table, +tags: [nightly]}}}"),
    ("packages.yml", "packages: [local: kit]"),
    ("kit/dbt_project.yml", "name: kit"),
    ("kit/models/staging/calendar.sql", "select 1 as id"),
    ("seeds/countries.csv", "id\n1\n"),
    ("snapshots/history.sql", "{% snapshot history %}{{ config(unique_key='id', strategy='check', check_cols='all') }} select * from {{ ref('customers') }}{% endsnapshot %}"),
    ("models/staging/stg_orders.sql", "select * from {{ source('raw', 'orders') }}"),
    ("models/staging/stg_customers.sql", "select * from {{ source('raw', 'customers') }}, {{ ref('countries') }}"),
    ("models/marts/core/orders.sql", "select * from {{ ref('stg_orders') }}, {{ ref('calendar') }}"),
    ("models/marts/customers.sql", "{{ config(tags=['people'], meta={'owner': 'ops'}) }} select * from {{ ref('stg_customers') }}"),
    ("models/marts/revenue.sql", "{{ config(materialized='ephemeral') }} select * from {{ ref('orders') }}"),
    ("models/prices_v1.sql", "select 1 as id"),
    ("models/prices_v2.sql", "select 2 as id"),
    ("models/prices_v3.sql", "select 3 as id"),
    ("tests/totals_agree.sql", "{{ config(tags=['slow']) }} select * from {{ ref('orders') }}, {{ ref('stg_orders') }}"),
    ("tests/all_loaded.sql", "select * from {{ ref('customers') }}, {{ source('raw', 'orders') }}"),
    (
        "models/schema.yml",
        "
groups: [{name: finance, owner: {name: Finance}}]
sources:
  - {name: raw, config: {tags: [landing]}, tables: [{name: orders, columns: [{name: id, data_tests: [unique]}]}, {name: customers}]}
models:
  - name: orders
    config: {group: finance, access: public}
    columns:
      - {name: id, config: {tags: [key]}, data_tests: [unique, {not_null: {config: {severity: WARN}}}]}
      - {name: customer_id, data_tests: [{relationships: {arguments: {to: ref('customers'), field: id}}}]}
  - {name: stg_orders, columns: [{name: id, data_tests: [unique]}]}
  - {name: prices, latest_version: 2, columns: [{name: id, data_tests: [unique]}], versions: [{v: 1}, {v: 2}, {v: 3}]}
unit_tests:
  - {name: copies, model: customers, given: [{input: ref('stg_customers'), rows: []}], expect: {rows: []}}
exposures:
  - {name: board, type: dashboard, owner: {name: Finance}, depends_on: [ref('revenue')]}
",
    ),
    (
        "selectors.yml",
        "
selectors:
  - {name: usual, default: true, definition: 'tag:nightly'}
  - {name: short, definition: {tag: people}}
  - name: upstream
    definition: {method: fqn, value: revenue, parents: true, parents_depth: 2, indirect_selection: cautious}
  - name: nested
    definition:
      union:
        - {method: selector, value: short}
        - intersection: ['+orders', {method: config.materialized, value: view}]
        - {method: source, value: raw.customers, children: true, children_depth: 1}
        - exclude: ['test_name:unique', {method: package, value: kit}]
  - name: trimmed
    definition: {method: path, value: models/marts, childrens_parents: true, exclude: ['resource_type:test']}
",
    ),
];

const SELECTORS: &str = "orders +orders orders+ +orders+ 1+revenue stg_orders+1 stg_orders+2 @stg_orders @calendar
    marts marts.core shop.marts shop.marts.* shop.* kit.* kit staging stg_* *_orders marts.*.orders stg_[co]* order? fqn:*
    prices prices.v1 prices_v2 shop.prices.v3 version:latest version:old version:prerelease version:none
    models/marts models/marts/ ./models/staging path:models path:models/*/stg_*.sql path:models/**/orders.sql
    models/schema.yml path:tests orders.sql countries.csv file:schema.yml file:customers
    tag:nightly tag:key tag:landing+ tag:s* tag:nightly,tag:people +orders,+totals_agree,staging
    source:* source:raw source:raw.orders+ source:shop.raw.c* +exposure:board 1+exposure:shop.* unit_test:copies +copies
    package:kit package:this group:finance access:public access:protected
    config.materialized:table config.materialized:view config.materialized:seed config.severity:warn config.severity:error
    config.meta.owner:ops config.tags:people config.unique_key:id config.enabled:true
    resource_type:model resource_type:source resource_type:snapshot resource_type:test resource_type:unit_test
    test_type:generic test_type:singular test_type:data test_type:unit test_name:unique test_name:rel* unique_orders_id";

const COMBINATIONS: &[&str] = &[
    "",
    "--selector short",
    "--selector upstream",
    "--selector nested",
    "--selector trimmed",
    "--exclude marts",
    "--select orders customers --exclude test_type:singular tag:key",
    "--select +revenue --exclude stg_orders",
];

/// Lists the nodes of each call in one process, parsing the project once.
const DBT_LS: &str = "
import json, sys
from dbt.cli.main import dbtRunner
runner = dbtRunner(manifest=dbtRunner().invoke(['parse', '--log-level', 'none']).result)
for call in sys.argv[1:]:
    found = runner.invoke(['ls', '--log-level', 'none', '--no-print', '--output', 'json', *call.split()]).result
    print('=', *(json.loads(node)['unique_id'] for node in found))
";

#[test]
fn selections_match_dbts() {
    let mut calls: Vec<_> = SELECTORS
        .split_whitespace()
        .map(|selector| format!("--select {selector}"))
        .collect();
    calls.extend(COMBINATIONS.iter().map(|call| call.to_string()));
    for mode in ["cautious", "buildable", "empty"] {
        for selection in [
            "orders",
            "customers",
            "orders customers",
            "orders stg_orders",
            "marts --exclude customers",
        ] {
            calls.push(format!("--indirect-selection {mode} --select {selection}"));
        }
    }
    let project = Project::new(PROJECT);
    project.run("plan --all").exits(0);
    let listed = succeed(
        project
            .command(dbt().with_file_name("python"))
            .args(["-c", DBT_LS])
            .args(&calls),
    );
    let listed: Vec<_> = listed
        .lines()
        .filter_map(|line| line.strip_prefix('='))
        .collect();
    assert_eq!(listed.len(), calls.len());

    let differences = calls.iter().zip(listed).filter_map(|(call, listed)| {
        let theirs: BTreeSet<_> = listed
            .split_whitespace()
            .filter(|id| !id.starts_with("exposure."))
            .collect();
        let steps = project
            .run(&format!("plan --all --format json {call}"))
            .listed("nodes");
        let selected = steps.iter().filter(|step| step["reason"] == "selected");
        let ours: BTreeSet<_> = selected
            .filter_map(|step| step["unique_id"].as_str())
            .collect();
        (ours != theirs).then(|| {
            format!(
                "{call}: lacks {:?}, adds {:?}",
                &theirs - &ours,
                &ours - &theirs
            )
        })
    });
    assert_eq!(differences.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_selection_that_is_wrong_or_matches_nothing_is_an_error() {
    let project = Project::without_database(PROJECT);
    for (selection, words) in [
        ("-s orders custmers+", "did you mean `customers`?"),
        ("-s tag:nighly", "did you mean `nightly`?"),
        ("-s orders,customers,staging", "matches nothing"),
        ("--exclude tag:none", "matches nothing"),
        ("-s orders --exclude +orders+", "leaves nothing"),
        ("-s tags:nightly", "did you mean `tag`?"),
        ("-s test_type:units", "did you mean `unit`?"),
        ("-s @orders+", "both `@` and"),
        ("-s source:a.b.c.d", "more than 3 parts"),
        ("-s state:modified", "needs a base"),
        ("-s result:fail", "earlier dbt run"),
        ("--selector nestde", "did you mean `nested`?"),
    ] {
        project
            .run(&format!("plan --all {selection}"))
            .exits(2)
            .says(words);
    }
    project.write(&[(
        "selectors.yml",
        "selectors:\n  - {name: loop, definition: {union: [{method: selector, value: loop}]}}",
    )]);
    project
        .run("plan --all --selector loop")
        .exits(2)
        .says("defined by itself")
        .says("selectors.yml:2");
}
