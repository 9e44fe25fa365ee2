about: A customer that the change drops from the window leaves an orphan that is the change's.
dbt: refuses the aliases, and without them fails both tests
args: [--sample, 3 days]
sql: |
  create schema raw;
  create table raw.customers as select g as id, now() - (g * 10 - 9) * interval '1 day' as at from generate_series(1, 5) g
    union all select 6, now() - interval '1 day';
  create table raw.orders as select g as id, g as customer_id, now() - interval '1 hour' as at from generate_series(1, 6) g;
base:
  models/sources.yml: |
    sources:
      - name: raw
        tables:
          - {name: customers, config: {event_time: at}}
          - {name: orders, config: {event_time: at}}
  models/customers.sql: |
    select customers.id from {{ source('raw', 'customers') }}
  models/orders.sql: |
    {{ config(materialized='table') }}
    select o.id, o.customer_id, c.id as found from {{ source('raw', 'orders') }} as o
    left join {{ ref('customers') }} c on c.id = o.customer_id
  models/schema.yml: |
    models:
      - name: orders
        columns:
          - name: found
            data_tests: [{not_null: {name: joined}}]
          - name: customer_id
            data_tests: [{relationships: {name: has_customer, arguments: {to: "ref('customers')", field: id}}}]
head:
  models/customers.sql: |
    select id from {{ source('raw', 'customers') }} where id <> 6
expect:
  exit: 1
  tests:
    has_customer: fail 5 worse
