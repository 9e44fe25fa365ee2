about: A model unions the tables that it finds by name in the target schema, and declares them as parents. The change touches one parent and makes its key clash with the other's. The duplicate must be found.
dbt: slim CI finds only the changed table in its schema and passes; the test fails after the deploy
postgres_only: true
base:
  models/till_east.sql: |
    {{ config(materialized='table') }}
    select 1 as id
  models/till_west.sql: |
    {{ config(materialized='table') }}
    select 2 as id
  models/tills.sql: |
    {{ config(materialized='table') }}
    -- depends_on: {{ ref('till_east') }} {{ ref('till_west') }}
    {% if execute %}
      {% set found = run_query("select table_name from information_schema.tables where table_schema = '" ~ target.schema ~ "' and table_name in ('till_east', 'till_west')") %}
      {% for row in found %}select id from {{ target.schema }}.{{ row[0] }} {{ 'union all ' if not loop.last }}{% endfor %}
    {% endif %}
  models/schema.yml: |
    models:
      - name: tills
        columns: [{name: id, data_tests: [unique]}]
head:
  models/till_west.sql: |
    {{ config(materialized='table') }}
    select 1 as id
expect:
  exit: 1
  tests:
    unique_tills_id: fail 1
