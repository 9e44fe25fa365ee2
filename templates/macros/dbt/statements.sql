{# Running SQL while a template renders, and the settings that a template can ask about. #}

{% macro statement(name=none, fetch_result=false, auto_begin=true, language='sql') -%}
  {%- if execute -%}
    {%- set response, table = adapter.execute(caller(), fetch=fetch_result) -%}
    {%- if name is not none %}{% do store_result(name, response, table) %}{% endif -%}
  {%- endif -%}
{%- endmacro %}

{% macro noop_statement(name=none, message=none, code=none, rows_affected=none, res=none) -%}
  {%- do caller() -%}
  {%- if name is not none %}{% do store_raw_result(name, message, code, rows_affected, res) %}{% endif -%}
{%- endmacro %}

{% macro run_query(sql) %}
  {{ return(adapter.execute(sql | string, fetch=true)[1] if execute else none.table) }}
{% endmacro %}

{% macro set_sql_header(config) %}{{ config.set('sql_header', caller()) }}{% endmacro %}

{% macro is_incremental() %}{{ return(rowcall.is_incremental()) }}{% endmacro %}

{% macro should_full_refresh() %}
  {% set configured = config.get('full_refresh') %}
  {{ return(flags.FULL_REFRESH if configured is none else configured) }}
{% endmacro %}

{% macro make_hook_config(sql, inside_transaction) -%}
  {{ tojson({'sql': sql, 'transaction': inside_transaction}) }}
{%- endmacro %}

{% macro before_begin(sql) %}{{ make_hook_config(sql, false) }}{% endmacro %}
{% macro in_transaction(sql) %}{{ make_hook_config(sql, true) }}{% endmacro %}
{% macro after_commit(sql) %}{{ make_hook_config(sql, false) }}{% endmacro %}

{% macro run_hooks(hooks, inside_transaction=true) %}
  {% for hook in hooks if hook.transaction == inside_transaction %}
    {% set sql = render(hook.sql) | trim %}
    {% if sql %}{% do run_query(sql) %}{% endif %}
  {% endfor %}
{% endmacro %}
