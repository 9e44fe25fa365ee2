{# What the database holds. #}

{% macro postgres__get_columns_in_relation(relation) %}
  {% set found = rowcall.catalog(
    'select column_name, data_type, character_maximum_length, numeric_precision, numeric_scale'
    ~ ' from information_schema.columns where table_name = ' ~ rowcall.literal(relation.identifier)
    ~ (' and table_schema = ' ~ rowcall.literal(relation.schema) if relation.schema else '')
    ~ ' order by ordinal_position'
  ) %}
  {{ return(sql_convert_columns_in_relation(found)) }}
{% endmacro %}

{% macro sql_convert_columns_in_relation(table) %}
  {% set columns = [] %}
  {% for row in table %}{% do columns.append(api.Column(*row)) %}{% endfor %}
  {{ return(columns) }}
{% endmacro %}

{% macro default__get_empty_subquery_sql(select_sql, select_sql_header=none) %}
  {{ select_sql_header or '' }}
  select * from (
    {{ select_sql }}
  ) as __dbt_sbq limit 0
{% endmacro %}

{% macro get_column_schema_from_query(select_sql, select_sql_header=none) %}
  {{ return(adapter.get_column_schema_from_query(get_empty_subquery_sql(select_sql, select_sql_header))) }}
{% endmacro %}

{% macro default__get_columns_in_query(select_sql) %}
  {{ return(get_column_schema_from_query(select_sql) | map(attribute='name') | list) }}
{% endmacro %}

{% macro load_cached_relation(relation) %}
  {{ return(adapter.get_relation(relation.database, relation.schema, relation.identifier)) }}
{% endmacro %}

{% macro load_relation(relation) %}{{ return(load_cached_relation(relation)) }}{% endmacro %}

{% macro default__get_or_create_relation(database, schema, identifier, type) %}
  {% set existing = adapter.get_relation(database, schema, identifier) %}
  {{ return((existing is not none, existing or api.Relation.create(database, schema, identifier, type))) }}
{% endmacro %}

{% macro postgres__list_schemas(database) %}
  {{ return(rowcall.catalog('select nspname from pg_namespace')) }}
{% endmacro %}

{% macro postgres__check_schema_exists(information_schema, schema) %}
  {{ return(rowcall.catalog('select count(*) from pg_namespace where nspname = ' ~ rowcall.literal(schema))) }}
{% endmacro %}

{% macro postgres__information_schema_name(database) %}information_schema{% endmacro %}
