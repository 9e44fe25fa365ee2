{# Type names and casts. #}

{% macro default__type_string() %}TEXT{% endmacro %}
{% macro default__type_timestamp() %}timestamp{% endmacro %}
{% macro default__type_float() %}float{% endmacro %}
{% macro default__type_numeric() %}numeric(28,6){% endmacro %}
{% macro default__type_bigint() %}bigint{% endmacro %}
{% macro default__type_int() %}integer{% endmacro %}
{% macro default__type_boolean() %}boolean{% endmacro %}

{% macro default__cast(field, type) %} cast({{ field }} as {{ type }}) {% endmacro %}

{# PostgreSQL has no cast that gives null on failure. #}
{% macro default__safe_cast(field, type) %} cast({{ field }} as {{ type }}) {% endmacro %}

{% macro default__cast_bool_to_text(field) %} cast({{ field }} as TEXT) {% endmacro %}
