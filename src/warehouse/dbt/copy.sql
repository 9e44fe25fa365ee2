{#- Makes `this` a copy of the table that `source_parts` name, with the adapter's own macros. -#}
{% set table = this.incorporate(type='table') %}
{% set original = api.Relation.create(type='table', **source_parts) %}
{% call statement('copy') %}
  {% if may_clone and can_clone_table() %}
    {{ create_or_replace_clone(table, original) }}
  {% else %}
    {{ get_create_table_as_sql(false, table, 'select * from ' ~ original) }}
  {% endif %}
{% endcall %}
{% do adapter.commit() %}
{% if table.is_delta is defined %}
  {#- Spark's and Databricks' materializations ask the cached relation for its format. -#}
  {% set format = config.get('file_format') or ('delta' if target.type == 'databricks' else none) %}
  {% set table = table.incorporate(is_delta=format == 'delta', is_iceberg=format == 'iceberg', is_hudi=format == 'hudi') %}
{% endif %}
{% do adapter.cache_added(table.incorporate(dbt_created=true)) %}
