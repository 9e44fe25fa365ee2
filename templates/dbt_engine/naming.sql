{# Whatever schema the project chooses, the node is built in a scratch one. #}
{% macro generate_schema_name(custom_schema_name, node) -%}
    ROWCALL_PREFIX{{ dbt.generate_schema_name(custom_schema_name, node) | trim }}
{%- endmacro %}
