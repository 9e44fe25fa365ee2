about: >
  Under --sample the rehearsal copies only the window, so an old duplicate in production is not seen. A table with no
  event time is copied without its rows. Neither is said to differ from its fresh build.
dbt: rehearses nothing
args: [--sample, 3 days]
sql: |
  create schema raw;
  create table raw.events as select g as id, now() - (g * 10 - 9) * interval '1 day' as at from generate_series(1, 5) g;
base:
  models/sources.yml: |
    sources: [{name: raw, tables: [{name: events, config: {event_time: at}}]}]
  models/events.sql: |
    select id, at from {{ source('raw', 'events') }}
  models/timed.sql: |
    {{ config(materialized='incremental', event_time='at') }}
    select id, at from {{ ref('events') }}
  models/untimed.sql: |
    {{ config(materialized='incremental') }}
    select id from {{ ref('events') }}
  models/schema.yml: |
    models:
      - {name: timed, columns: [{name: id, data_tests: [unique]}]}
      - {name: untimed, columns: [{name: id, data_tests: [unique]}]}
after: |
  insert into analytics.timed select * from analytics.timed where id = 5;
head:
  models/events.sql: |
    select id, at, 1 as added from {{ source('raw', 'events') }}
expect:
  exit: 1
  tests:
    unique_timed_id: fail 1
    unique_untimed_id: pass
  summary: [without their rows]
  absent: [that a fresh build]
