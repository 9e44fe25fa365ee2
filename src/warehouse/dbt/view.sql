{#- Makes the relation that `view_parts` name a view of the one that `source_parts` name. -#}
{% set view = api.Relation.create(type='view', **view_parts) %}
{% do adapter.drop_relation(view) %}
{% call statement('view') %}
  {{ get_create_view_as_sql(view, 'select * from ' ~ api.Relation.create(**source_parts)) }}
{% endcall %}
{% do adapter.commit() %}
{% do adapter.cache_added(view.incorporate(dbt_created=true)) %}
