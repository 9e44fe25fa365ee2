{# Making, changing and dropping relations. The engine decides whether a write may stand. #}

{% macro postgres__create_schema(relation) %}
  {%- do run_query('create schema if not exists ' ~ relation.without_identifier().include(database=false)) -%}
{% endmacro %}

{% macro postgres__drop_schema(relation) %}
  {%- do run_query('drop schema if exists ' ~ relation.without_identifier().include(database=false) ~ ' cascade') -%}
{% endmacro %}

{% macro postgres__create_table_as(temporary, relation, compiled_code) %}
  create {{ 'temporary' if temporary }} table {{ relation }} as (
    {{ compiled_code }}
  );
{% endmacro %}

{% macro default__get_create_table_as_sql(temporary, relation, sql) -%}
  {{ create_table_as(temporary, relation, sql) }}
{%- endmacro %}

{% macro default__create_view_as(relation, sql) %}
  create view {{ relation }} as (
    {{ sql }}
  );
{% endmacro %}

{% macro default__get_create_view_as_sql(relation, sql) %}{{ create_view_as(relation, sql) }}{% endmacro %}

{% macro default__drop_relation(relation) %}
  {%- do run_query('drop ' ~ relation.type | replace('_', ' ') ~ ' if exists ' ~ relation ~ ' cascade') -%}
{% endmacro %}

{% macro drop_relation_if_exists(relation) %}
  {%- if relation is not none %}{% do adapter.drop_relation(relation) %}{% endif -%}
{% endmacro %}

{% macro default__truncate_relation(relation) %}{% do run_query('truncate table ' ~ relation) %}{% endmacro %}

{% macro default__rename_relation(from_relation, to_relation) %}
  {%- do run_query('alter table ' ~ from_relation ~ ' rename to ' ~ adapter.quote(to_relation.identifier)) -%}
{% endmacro %}

{% macro postgres__make_intermediate_relation(base_relation, suffix='__dbt_tmp') %}
  {% set room = base_relation.relation_max_name_length() - suffix | length %}
  {{ return(base_relation.replace_path(identifier=base_relation.identifier[:room] ~ suffix)) }}
{% endmacro %}

{# A temporary table has no schema, and lasts as long as its connection, which other nodes use too. #}
{% macro postgres__make_temp_relation(base_relation, suffix='__dbt_tmp') %}
  {% set named = dbt.postgres__make_intermediate_relation(base_relation, suffix ~ rowcall.serial_number()) %}
  {{ return(named.replace_path(database=none, schema=none)) }}
{% endmacro %}
