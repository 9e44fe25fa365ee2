{# Tells rowcall a test's verdict and dbt that it passed, since dbt skips whatever follows a failed test. #}
{% macro get_test_sql(main_sql, fail_calc, warn_if, error_if, limit) %}
    {% set query = dbt.get_test_sql(main_sql, fail_calc, warn_if, error_if, limit) %}
    {% if env_var('ROWCALL_VERDICTS', '') == '' %}
        {{ return(query) }}
    {% endif %}
    {% set rows = [] %}
    {% set header = config.get('sql_header') if flags.REQUIRE_SQL_HEADER_IN_TEST_CONFIGS %}
    {% for row in run_query((header or '') ~ '\n' ~ query) %}
        {% set flags = [] %}
        {% for flag in row[1:] %}
            {% do flags.append('t' if flag | string | lower in ['true', 't', '1', 'yes'] else 'f') %}
        {% endfor %}
        {% do rows.append([(0 if row[0] is none else row[0]) | string] + flags) %}
    {% endfor %}
    {% do print('ROWCALL_MARK' ~ tojson([model.unique_id, rows])) %}
    {{ return(dbt.get_test_sql('select 1 as one', 'count(*)', '< 0', '< 0', none)) }}
{% endmacro %}
