Text outside a block is ignored. {{ even_this() }}

{% macro pair(a, b=a) %}{{ a }}:{{ b }}{% endmacro %}
{% macro rest(a=0) %}{{ a }} {{ varargs }} {{ kwargs }}{% endmacro %}
{% macro fresh(items=[]) %}{% do items.append(1) %}{{ items }}{% endmacro %}
{% macro give(value) %}lost {{ return(value) }} too{% endmacro %}
{% macro early() %}{% for i in [1, 2] %}{% set x %}{% do return(i) %}{% endset %}{% endfor %}{% endmacro %}
{% macro peek() %}[{{ secret }}]{% endmacro %}
{% macro reach(value) %}[{{ value.a.b }}]{% endmacro %}
{% macro wrap() %}{% set x = 'hidden' %}({{ caller() }}){% endmacro %}
{% macro each(items) %}{% for item in items %}{{ caller(item) }}{% endfor %}{% endmacro %}
{% macro typed(name: str, sizes: dict[str, int] = {'a': 1}) %}{{ sizes[name] }}{% endmacro %}
{% macro factorial(n) -%}
  {{ return(n * factorial(n - 1) if n > 1 else 1) }}
{%- endmacro %}
{% test positive(model) %}select from {{ model }}{% endtest %}
{% macro forever(n) %}{{ forever(n + 1) }}{% endmacro %}
