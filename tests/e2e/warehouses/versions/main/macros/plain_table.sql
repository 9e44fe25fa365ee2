{% materialization plain_table, default %}
  {% set relation = this.incorporate(type='table') %}
  {% call statement('main') %}
    drop table if exists {{ relation }};
    create table {{ relation }} as {{ sql }}
  {% endcall %}
  {% do adapter.commit() %}
  {% do return({'relations': [relation]}) %}
{% endmaterialization %}
