# Edits of project.yml. Each has a file, the text to replace in it, and the new text; with no old text, a new file.
# `refused` also has the place that rowcall must name. dbt judges every edit again when the test runs.
refused:
  # YAML
  - ["models/new.yml:2", models/new.yml, "", "a: &x 1\nb: &x 2"]
  - ["models/new.yml:1", models/new.yml, "", "a: &x.y 1"]
  - ["models/new.yml:1", models/new.yml, "", "a: [=, b]"]
  # Docs
  - ["models/orders.yml:6", models/notes.md, order_id, order_number]
  - ["models/notes.md:1", models/notes.md, "{% enddocs %}", ""]
  - ["models/notes.md:1", models/more.md, "", "{% docs order_id %}Again.{% enddocs %}"]
  - ["models/notes.md:1", models/notes.md, number, "{{ ref('orders') }}"]
  - ["models/new.md:1", models/new.md, "", "Write {{ to start an expression."]
  - ["models/orders.yml:3", models/orders.yml, "One row for each order.", ""]
  - ["models/orders.yml:3", models/orders.yml, "each order.", "each {% if %} order."]
  - ["models/orders.yml:3", models/orders.yml, "each order.", "each {{ ref('days') }}."]
  - ["models/orders.yml:3", models/orders.yml, "each order.", "each {{ var('unset') }}."]
  - ["models/orders.yml:6", models/orders.yml, "doc('order_id')", "doc('other', 'order_id')"]
  - ["models/others.yml:6", models/others.yml, "- name: raw", "- description: \"{{ doc('no') }}\"\n    name: raw"]
  - ["models/others.yml:18", models/others.yml, "{name: amount}", "{name: amount, description: \"{{ doc('no') }}\"}"]
  - ["models/semantic.yml:9", models/semantic.yml, "label: Sold", "label: Sold, description: \"{{ doc('no') }}\""]
  - ["models/orders.yml:6", dbt_project.yml, "name: shop", "name: shop\ndocs-paths: [docs]"]
  # Groups and access
  - ["models/orders.yml:2", models/orders.yml, "group: sales", "group: sails"]
  - ["dbt_project.yml:2", dbt_project.yml, "name: shop", "name: shop\nseeds: {+group: other}"]
  - ["models/orders.yml:11", models/orders.yml, "owner: {name: Sales}", "owner: {team: Sales}"]
  - ["models/orders.yml:11", models/new.yml, "", "groups: [{name: sales, owner: {name: Again}}]"]
  - ["models/new.sql:2", models/new.sql, "", "select 1\n{{ config(materialized='ephemeral', access='public') }}"]
  # Exposures
  - ["models/others.yml:11", models/others.yml, "owner: {name: Finance}, ", ""]
  - ["models/others.yml:11", models/others.yml, dashboard, report]
  - ["models/others.yml:11", models/others.yml, "metric('sold')", "metric('gone')"]
  # The semantic layer
  - ["models/semantic.yml:2", models/semantic.yml, "ref('orders')", "ref('gone')"]
  - ["models/semantic.yml:9", models/semantic.yml, "measure: order_count", "measure: gone"]
  - ["models/semantic.yml:10", models/semantic.yml, "metrics: [sold]", "metrics: [gone]"]
  - ["models/semantic.yml:12", models/semantic.yml, "metrics: [doubled]", "metrics: [gone]"]
  - ["models/semantic.yml:10", models/semantic.yml, "label: Doubled", "label: Sold"]
  - ["models/semantic.yml:2", models/semantic.yml, "type: primary", "type: foreign"]
  - ["models/semantic.yml:2", models/semantic.yml, "agg_time_dimension: ordered_on", "agg_time_dimension: gone"]
  - ["models/semantic.yml:2", models/semantic.yml, "name: sale,", "name: Sale,"]
  - ["models/semantic.yml:2", models/semantic.yml, "agg: sum, expr: 1", "agg: count"]
  - ["models/semantic.yml:2", models/orders.yml, "time_spine: {standard_granularity_column: day}", ""]
  - ["models/orders.yml:8", models/orders.yml, ", granularity: day", ""]
  - ["models/semantic.yml:9", dbt_project.yml, "name: shop", "name: shop\nsemantic-models: {+enabled: false}"]
  # dbt_project.yml
  - ["dbt_project.yml:2", dbt_project.yml, "name: shop", "name: shop\nmodel_paths: [models]"]
  - ["dbt_project.yml:2", dbt_project.yml, "name: shop", "name: shop\nrequire-dbt-version: '>=9.0.0'"]
  - ["dbt_project.yml:2", dbt_project.yml, "name: shop", "name: shop\nrequire-dbt-version: ['>=1.0.0', '<1.5.0']"]
  - ["dbt_project.yml:2", dbt_project.yml, "name: shop", "name: shop\nrequire-dbt-version: '>=1.5'"]
  - ["dbt_project.yml:1", dbt_project.yml, "name: shop", "name: my-shop"]
  - ["dbt_project.yml:3", dbt_project.yml, "1.0.0", "one"]
  - ["dbt_project.yml:2", dbt_project.yml, "name: shop", "name: shop\non-run-end: \"analyze {{ ref('gone') }}\""]
  - ["dbt_project.yml:2", dbt_project.yml, "name: shop", "name: shop\non-run-end: '{% if %}'"]
  # Configs and names
  - ["dbt_project.yml:2", dbt_project.yml, "name: shop", "name: shop\nmodels: {+persist_docs: true}"]
  - ["models/new.sql:1", models/new.sql, "", "{{ config(full_refresh='no') }} select 1"]
  - ["models/new.sql:1", models/new.sql, "", "{{ config(unique_key=1) }} select 1"]
  - ["models/new.sql:1", models/new.sql, "", "{{ config(docs={'node_color': 'bluish'}) }} select 1"]
  - ["models/new.sql:1", models/new.sql, "", "{{ config(materialized='incremental', incremental_strategy='microbatch') }}"]
  - ["models/new one.sql:1", models/new one.sql, "", select 1]
  - ["models/new.py:1", models/new.py, "", "def helper(): pass"]
  - ["models/new.yml:1", models/new.yml, "", "seeds: [{name: rates, config: {post_hook: \"analyze {{ ref('days') }}\"}}]"]
  - ["dbt_project.yml:3", dbt_project.yml, "name: shop", "name: shop\nmodels:\n  +tags:"]
  - ["models/orders.yml:6", models/orders.yml, "[unique]", "[{unique: {config: }}]"]
  # Contracts and versions
  - ["models/new.yml:1", models/new.yml, "", "models: [{name: report, config: {contract: {enforced: true}}}]"]
  - ["models/orders.yml:2", models/orders.yml, "group: sales", "materialized: incremental, contract: {enforced: true}"]
  - - models/new.yml:1
    - models/new.yml
    - ""
    - "models: [{name: report, constraints: [{type: primary_key, columns: [a]}], columns: [{name: a, constraints: [{type: primary_key}]}]}]"
  - ["models/new.yml:1", models/new.yml, "", "models: [{name: report, versions: [{v: 1, defined: a}]}]"]
  - ["models/new.yml:1", models/new.yml, "", "models: [{name: other, versions: [{v: 1}, {v: 1}]}]"]
  - ["models/new.yml:1", models/new.yml, "", "models: [{name: report, deprecation_date: soon}]"]
  # Sources, snapshots, unit tests, macros and functions
  - ["models/others.yml:3", models/others.yml, loaded_at_field, loaded_at]
  - ["models/others.yml:4", models/others.yml, "count: 1", "count: '1'"]
  - ["models/others.yml:7", models/others.yml, ", updated_at: day", ""]
  - ["models/others.yml:7", models/others.yml, "strategy: timestamp", "strategy: check, check_cols: id"]
  - ["models/others.yml:13", models/report.sql, "select *", "select {{ is_incremental() }}"]
  - ["models/others.yml:16", models/others.yml, "expect: {rows", "expect: {other: 1, rows"]
  - ["models/new.yml:1", models/new.yml, "", "macros: [{name: cents}]"]
  - ["models/others.yml:20", models/others.yml, ", returns: {data_type: int}", ""]
  - ["models/new.sql:1", models/new.sql, "", "select {{ function('gone') }}(1)"]
  - ["models/orders.yml:6", models/orders.yml, "[unique]", ""]
  - ["macros/new.sql:1", macros/new.sql, "", "{% macro new(a, ) %}{% endmacro %}"]
  - ["macros/new.sql:1", macros/new.sql, "", "{% test new(model,) %}{% endtest %}"]
  - ["macros/new.sql:1", macros/new.sql, "", "{% macro new() %}{% call(a,) f() %}{% endcall %}{% endmacro %}"]
  - ["macros/new.sql:1", macros/new.sql, "", "{% macro new() %}{{ f(*a, 1) }}{% endmacro %}"]
  - ["macros/new.sql:1", macros/new.sql, "", "{% macro new() %}{{ f(**a, b=1) }}{% endmacro %}"]
accepted:
  - [macros/new.sql, "", "{% macro new(a=(1,)) %}{% call f(1, *a, b=1, **c,) %}{% endcall %}{% endmacro %}"]
  - [models/new.md, "", "Write {% macro a() %} or {{ ref('x') }} in a model."]
  - [models/notes.md, number, "{% raw %}{{ ref('orders') }}{% endraw %} {{ nothing }}"]
  - [models/orders.yml, "doc('order_id')", "doc('shop', 'order_id') ~ target.name ~ nothing"]
  - [models/new.yml, "", "models: [{name: gone, description: \"{{ doc('no') }}\", config: {group: other}}]"]
  - [models/new.yml, "", "macros: [{name: gone, description: \"{{ doc('no') }}\"}]"]
  - [models/new.sql, "", "{{ config(enabled=false, group='other') }}"]
  - [models/new.sql, "", "{{ config(docs={'node_color': 'Teal'}, own_key=1) }} select 1"]
  - [models/new.yml, "", "version: 3\nother: {=: 1}\nmodels: [{name: report, own_key: 1, deprecation_date: 2030-01-31}]"]
  - [models/others.yml, "loaded_at_field: at", "dbname: other"]
  - [models/orders.yml, "[unique]", "[unknown]"]
  - [models/orders.yml, "[unique]", "[{unique: {arguments: [1]}}]"]
  - [models/orders.yml, "[unique]", "[{unique: {config: {store_failures_as: file}}}]"]
  - [models/others.yml, "input: ref('orders')", "input: ref('gone')"]
  - [models/others.yml, "input: ref('orders')", "input: orders"]
  - [models/report.sql, "select *", "select {{ execute and is_incremental() }}"]
  - [models/semantic.yml, "label: Sold", "label: Sold, filter: \"{{ Dimension('sale__ordered_on') }} is null\""]
  - [models/semantic.yml, "expr: 1", "expr: \"{{ var('weight', 1) }}\", create_metric: true"]
  - [models/new.yml, "", "metrics: [{name: a, label: A, type: simple, type_params: {measure: gone}, config: {enabled: \"{{ false | as_bool }}\"}}]"]
  - [dbt_project.yml, "name: shop", "name: shop\nrequire-dbt-version: '>=1.9.0,<2.0.0'\nmodels:\nvars:"]
# dbt 1.11 refuses these, and a later dbt accepts them.
accepted_later:
  - [dbt_project.yml, "name: shop", "name: shop\nosi-paths: [osi]\nchecks: {}"]
  - [dbt_project.yml, "name: shop", "name: shop\nrequire-dbt-version: '>=1.12.0'"]
  - - models/new.yml
    - ""
    - |
      models:
        - name: report
          semantic_model: true
          metrics: [{name: reported, type: simple, agg: count, expr: 1, filter: "{{ Dimension('a__b') }}"}]
      metrics: [{name: share, type: ratio, numerator: reported, denominator: sold}]
