{# Prints each schema, and each of production's relations with its rows. #}
{% macro inventory() %}
  {% for schema in list_schemas(target.database) %}
    {% set name = schema if schema is string else schema.get('name', schema[0]) %}
    {% do print('inventory: schema ' ~ name | lower) if not name.startswith('pg_') %}
  {% endfor %}
  {% for name in ['raw_orders', 'stg_orders', 'orders', 'baskets', 'ledger', 'order_history'] %}
    {% for row in run_query('select * from ' ~ ref(name)) %}
      {% do print('inventory: ' ~ name ~ ' ' ~ row.values() | join(' ')) %}
    {% endfor %}
  {% endfor %}
{% endmacro %}
