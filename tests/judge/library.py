"""The macros, the docs block and the local package that generated projects draw on."""

MACROS = {
    "macros/scaled.sql": "{% macro scaled(value, by=none) %}({{ value }} * {{ by or var('factor') }}){% endmacro %}\n",
    "macros/tidy.sql": """\
{% macro tidy(value) %}{{ return(adapter.dispatch('tidy')(value)) }}{% endmacro %}
{% macro default__tidy(value) %}lower({{ value }}){% endmacro %}
""",
    "macros/row_key.sql": """\
{% macro row_key(values) %}md5(concat_ws('-', {{ values | join(', ') }})){% endmacro %}
""",
    "macros/band.sql": """\
{% macro band(value, limits) -%}
case {% for name, limit in limits.items() %}when {{ value }} < {{ limit }} then '{{ name }}' {% endfor %}end
{%- endmacro %}
""",
    "macros/shown.sql": """\
{% macro shown(value, name) -%}
{% set about = model.columns.get(name, {}) if execute else {} -%}
{% if about.get('meta', {}).get('hidden') %}nullif({{ value }}, {{ value }}){% else %}{{ value }}{% endif %}
{%- endmacro %}
""",
    "macros/columns_of.sql": """\
{% macro columns_of(relation) -%}
{% for column in adapter.get_columns_in_relation(relation) %}p.{{ column.name }}{{ ', ' if not loop.last }}{% endfor %}
{%- endmacro %}
""",
    "macros/largest.sql": """\
{% macro largest(relation, name) -%}
{{ run_query('select max(' ~ name ~ ') from ' ~ relation).columns[0].values()[0] if execute else 0 }}
{%- endmacro %}
""",
    "macros/within.sql": """\
{% test within(model, column_name, low=0, high=100000) %}
select * from {{ model }} where {{ column_name }} < {{ low }} or {{ column_name }} > {{ high }}
{% endtest %}
""",
}

DOCS = {"models/docs.md": "{% docs about %}\nOne row for each key.\n{% enddocs %}\n"}

PACKAGE = {
    "packages.yml": "packages:\n- local: vendor/kit\n",
    "vendor/kit/dbt_project.yml": "name: kit\nversion: 1.0.0\nconfig-version: 2\nvars:\n  kit_floor: 0\n",
    "vendor/kit/macros/floored.sql": """\
{% macro floored(value) %}{{ return(adapter.dispatch('floored', 'kit')(value)) }}{% endmacro %}
{% macro default__floored(value) %}greatest({{ value }}, {{ var('kit_floor', 0) }}){% endmacro %}
""",
    "vendor/kit/macros/filled.sql": """\
{% test filled(model, column_name) %}
select * from {{ model }} where length(cast({{ column_name }} as text)) < 1
{% endtest %}
""",
}

PACKAGE_MODEL = {
    "vendor/kit/models/kit_steps.sql": """\
select g as id, g * 10 + {{ var('kit_floor') }} as step from generate_series(1, 5) g
""",
}
