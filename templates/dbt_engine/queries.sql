{# Refuses a macro's query that plainly writes to a relation outside the scratch schemas. #}
{% macro run_query(sql) %}
    {% if execute and env_var('ROWCALL_ANY_QUERY', '') == '' %}
        {% set verbs = [
            'insert (?:into|overwrite)(?: table)?',
            'delete from',
            'update',
            'merge into',
            'truncate(?: table)?',
            '(?:create(?: or replace)?|alter|drop) (?:table|view|materialized view)(?: if(?: not)? exists)?',
        ] %}
        {% set text = modules.re.sub('(?s)--[^\n]*|/[*].*?[*]/', ' ', sql | string | lower).split() | join(' ') %}
        {% for name in modules.re.findall('(?:^|; ?)(?:' ~ verbs | join('|') ~ ') ([^ (;]+)', text) %}
            {% if '.' in name and 'ROWCALL_PREFIX' not in name %}
                {% do exceptions.raise_compiler_error(
                    'a query would write to ' ~ name ~ ', outside the scratch schemas; `--run-hooks` lets it') %}
            {% endif %}
        {% endfor %}
    {% endif %}
    {{ return(dbt.run_query(sql)) }}
{% endmacro %}
