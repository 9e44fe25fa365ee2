about: A view becomes a seed of the same name, and dbt does not load a seed over a view.
dbt: the deploy fails
base:
  models/rates.sql: |
    select 1 as id
head:
  models/rates.sql: null
  seeds/rates.csv: |
    id
    1
expect:
  exit: 1
  tests:
    rates: error
  message: [is a view]
