{# dbt's four generic tests, in the plainest SQL that gives dbt's counts and column names. #}

{% macro default__test_not_null(model, column_name) -%}
select {{ '*' if should_store_failures() else column_name }}
from {{ model }}
where {{ column_name }} is null
{%- endmacro %}

{% macro default__test_unique(model, column_name) -%}
select {{ column_name }} as unique_field, count(*) as n_records
from {{ model }}
where {{ column_name }} is not null
group by {{ column_name }}
having count(*) > 1
{%- endmacro %}

{# BigQuery does not match an expression in `group by` with the same one in `select`. #}
{% macro bigquery__test_unique(model, column_name) -%}
{%- if rowcall.is_name(column_name) -%}
{{ dbt.default__test_unique(model, column_name) }}
{%- else -%}
{{ dbt.default__test_unique('(select ' ~ column_name ~ ' as tested from ' ~ model ~ ')', 'tested') }}
{%- endif -%}
{%- endmacro %}

{% macro default__test_accepted_values(model, column_name, values, quote=true) -%}
{%- set listed = rowcall.value_list(values, quote) -%}
select {{ column_name }} as value_field, count(*) as n_records
from {{ model }}
where {{ rowcall.operand(column_name) }} {{ 'not in (' ~ listed ~ ')' if listed else 'is not null' }}
group by {{ column_name }}
{%- endmacro %}

{% macro default__test_relationships(model, column_name, to, field) -%}
select from_field
from (select {{ column_name }} as from_field from {{ model }} where {{ column_name }} is not null) child
left join (select {{ field }} as to_field from {{ to }}) parent on child.from_field = parent.to_field
where parent.to_field is null
{%- endmacro %}

{# ClickHouse's left join leaves no null where it finds no row. #}
{% macro clickhouse__test_relationships(model, column_name, to, field) -%}
select {{ column_name }} as from_field
from {{ model }}
where {{ column_name }} is not null
  and {{ rowcall.operand(column_name) }} not in (select {{ field }} from {{ to }} where {{ field }} is not null)
{%- endmacro %}

{# The line break ends any comment that would swallow the closing bracket. #}
{% macro default__get_where_subquery(relation) -%}
  {%- set condition = config.get('where') -%}
  {%- if not condition -%}
    {{ return(relation) }}
  {%- endif -%}
  (select * from {{ relation }} where {{ condition }}{{ '\n' if '--' in condition | string }}) dbt_subquery
{%- endmacro %}

{% macro should_store_failures() %}
  {% set configured = config.get('store_failures') %}
  {{ return(flags.STORE_FAILURES if configured is none else configured) }}
{% endmacro %}
