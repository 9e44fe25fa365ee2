about: generate_schema_name ignores the target, so the changed model resolves to its production name. It is still built in the throwaway schema; the production table and a hand-made view on it stay as they were.
dbt: differs - replaces the production table, and drop cascade removes the hand-made view
base:
  dbt_project.yml: |
    name: shop
    profile: shop
    on-run-end:
      - "{% if target.name == 'prod' %}create or replace view public.report as select id from marts.orders{% endif %}"
  macros/generate_schema_name.sql: |
    {% macro generate_schema_name(custom_schema_name, node) -%}
      {{ custom_schema_name or target.schema }}
    {%- endmacro %}
  models/orders.sql: |
    {{ config(materialized='table', schema='marts') }}
    select 1 as id
head:
  models/orders.sql: |
    {{ config(materialized='table', schema='marts') }}
    select 2 as id
  tests/change_is_built.sql: |
    select id from {{ ref('orders') }} where id <> 2
  tests/production_table_untouched.sql: |
    -- depends_on: {{ ref('orders') }}
    select id from marts.orders where id <> 1
  tests/production_view_survives.sql: |
    -- depends_on: {{ ref('orders') }}
    select 1 as missing where to_regclass('public.report') is null
expect:
  exit: 0
  tests:
    change_is_built: pass
    production_table_untouched: pass
    production_view_survives: pass
production_sql: |
  alter schema analytics_marts rename to marts;
  create view public.report as select id from marts.orders;
