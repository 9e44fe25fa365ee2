about: The change stops dbt from parsing the project, but only under the production target.
dbt: slim CI passes; the deploy stops
base:
  models/a.sql: select 1 as id
head:
  models/a.sql: |
    select 1 as id
    {% if target.name == 'prod' %}{{ exceptions.raise_compiler_error('not for production') }}{% endif %}
expect:
  exit: 2
  message: [not for production, under the target]
