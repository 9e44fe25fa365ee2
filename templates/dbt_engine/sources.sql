{# A source that names a seed's table is read wherever that seed is. #}
{% macro source(source_name, table_name) %}
    {% set relation = builtins.source(source_name, table_name) %}
    {% set seed = fromjson(env_var('ROWCALL_SEEDS', '{}')).get(source_name ~ '.' ~ table_name) if execute %}
    {{ return(relation.incorporate(path=seed) if seed else relation) }}
{% endmacro %}
