about: The profile's password stands in a cell.
dbt: shows no rows
sql: |
  create schema raw;
  create table raw.t as select 1 as id, 'login failed for quiet-heron-4417' as remark;
base:
  models/a.sql: |
    select * from raw.t
  tests/finds_rows.sql: |
    select * from {{ ref('a') }}
expect:
  exit: 1
  absent: [quiet-heron-4417]
