about: Under --empty no test reads a row, a unit test still does, and the deploy still meets production's columns.
dbt: passes under its --empty, and stops in the deploy
env: {DBT_EMPTY: "true"}
sql: |
  create schema raw;
  create table raw.events as select 1 as id from generate_series(1, 2);
base:
  models/sources.yml: |
    sources: [{name: raw, tables: [{name: events}]}]
  models/a.sql: |
    {{ config(materialized='incremental', on_schema_change='fail') }}
    select e.id from {{ source('raw', 'events') }} e
  models/b.sql: |
    select id from {{ source('raw', 'events') }}
head:
  models/sources.yml: |
    sources: [{name: raw, tables: [{name: events, columns: [{name: id, data_tests: [{unique: {name: once}}]}]}]}]
    unit_tests:
      - name: keeps_its_row
        model: b
        given: [{input: "source('raw', 'events')", rows: [{id: 7}]}]
        expect: {rows: [{id: 7}]}
  models/a.sql: |
    {{ config(materialized='incremental', on_schema_change='fail') }}
    select e.id, 1 as added from {{ source('raw', 'events') }} e
expect:
  exit: 1
  tests:
    a: error
    once: pass
    keeps_its_row: pass
  summary: [On deploy, --empty]
