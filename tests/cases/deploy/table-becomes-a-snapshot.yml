about: A table model becomes a snapshot of the same name, whose first run meets the model's table.
dbt: the deploy fails
sql: |
  create schema raw;
  create table raw.orders as select g as id, 'ok' as status from generate_series(1, 5) g;
base:
  models/history.sql: |
    {{ config(materialized='table') }}
    select id, status from raw.orders
head:
  models/history.sql: null
  snapshots/history.sql: |
    {% snapshot history %}
    {{ config(strategy='check', unique_key='id', check_cols=['status']) }}
    select id, status from raw.orders
    {% endsnapshot %}
expect:
  exit: 1
  tests:
    history: error
