# A project that dbt accepts, with one of each kind of resource. edits.yml changes it.
profiles.yml: |
  shop:
    target: ci
    outputs:
      ci: {type: postgres, host: localhost, port: 1, user: u, password: p, dbname: db, schema: ci}
dbt_project.yml: |
  name: shop
  profile: shop
  version: 1.0.0
models/orders.sql: select 1 as id, current_date as day
models/days.sql: select current_date as day
models/report.sql: select * from {{ ref('orders') }}
models/notes.md: "{% docs order_id %}The order's number.{% enddocs %}"
seeds/rates.csv: "id\n1\n"
macros/cents.sql: "{% macro cents(amount) %}{{ amount }} * 100{% endmacro %}"
functions/twice.sql: select n * 2
models/orders.yml: |
  models:
    - name: orders
      description: One row for each order.
      config: {group: sales}
      columns:
        - {name: id, description: "{{ doc('order_id') }}", data_tests: [unique]}
    - name: days
      time_spine: {standard_granularity_column: day}
      columns: [{name: day, granularity: day}]
  groups:
    - {name: sales, owner: {name: Sales}}
models/others.yml: |
  sources:
    - name: raw
      loaded_at_field: at
      freshness: {warn_after: {count: 1, period: day}}
      tables: [{name: events}]
  snapshots:
    - name: history
      relation: ref('orders')
      config: {strategy: timestamp, unique_key: id, updated_at: day}
  exposures:
    - {name: board, type: dashboard, owner: {name: Finance}, depends_on: [ref('report'), metric('sold')]}
  unit_tests:
    - name: copies
      model: report
      given: [{input: ref('orders'), rows: [{id: 1}]}]
      expect: {rows: [{id: 1}]}
  macros:
    - {name: cents, arguments: [{name: amount}]}
  functions:
    - {name: twice, arguments: [{name: n, data_type: int}], returns: {data_type: int}}
models/semantic.yml: |
  semantic_models:
    - name: sales
      model: ref('orders')
      defaults: {agg_time_dimension: ordered_on}
      entities: [{name: sale, type: primary, expr: id}]
      dimensions: [{name: ordered_on, type: time, type_params: {time_granularity: day}}]
      measures: [{name: order_count, agg: sum, expr: 1}]
  metrics:
    - {name: sold, label: Sold, type: simple, type_params: {measure: order_count}}
    - {name: doubled, label: Doubled, type: derived, type_params: {expr: sold * 2, metrics: [sold]}}
  saved_queries:
    - {name: daily, query_params: {metrics: [doubled]}}
