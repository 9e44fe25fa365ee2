about: A microbatch model builds each whole batch that the window touches, and no other.
dbt: agrees under the same options
args: [--event-time-start, "2024-01-03 12:00:00", --event-time-end, "2024-01-07"]
sql: |
  create schema raw;
  create table raw.events as select g as id, timestamptz '2023-12-31 06:00Z' + g * interval '24 hours' as at from generate_series(1, 9) g;
base:
  models/sources.yml: |
    sources: [{name: raw, tables: [{name: events, config: {event_time: at}}]}]
  models/daily.sql: |
    {{ config(materialized='incremental', incremental_strategy='microbatch', unique_key='id', event_time='at',
              batch_size='day', begin='2024-01-01') }}
    select id, at from {{ source('raw', 'events') }}
  tests/holds_days_3_to_6.sql: |
    select 1 from {{ ref('daily') }} having min(id) <> 3 or max(id) <> 6 or count(*) <> 4
  tests/every_row.sql: |
    select * from {{ ref('daily') }}
expect:
  exit: 1
  tests:
    holds_days_3_to_6: pass
    every_row: fail 4
  summary: [only microbatches from 2024-01-03 12:00:00 until 2024-01-07]
