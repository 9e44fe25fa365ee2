{# Cross-database macros for dates and times. #}

{% macro postgres__current_timestamp() %}now(){% endmacro %}
{% macro postgres__snapshot_get_time() %}{{ current_timestamp() }}::timestamp without time zone{% endmacro %}
{% macro postgres__current_timestamp_backcompat() %} current_timestamp::{{ type_timestamp() }} {% endmacro %}

{% macro postgres__current_timestamp_in_utc_backcompat() %}
  (current_timestamp at time zone 'utc')::{{ type_timestamp() }}
{% endmacro %}

{% macro default__date(year, month, day) -%}
  to_date('{{ modules.datetime.date(year, month, day).isoformat() }}', 'YYYY-MM-DD')
{%- endmacro %}

{% macro default__date_trunc(datepart, date) %}date_trunc('{{ datepart }}', {{ date }}){% endmacro %}

{% macro postgres__dateadd(datepart, interval, from_date_or_timestamp) %}
  {{ from_date_or_timestamp }} + ((interval '1 {{ datepart }}') * ({{ interval }}))
{% endmacro %}

{# Counts the boundaries crossed: those of the next larger unit, scaled, plus the difference within it. #}
{% macro postgres__datediff(first_date, second_date, datepart) %}
  {%- set start, end = '(' ~ first_date ~ ')', '(' ~ second_date ~ ')' -%}
  {%- set days = '(' ~ end ~ '::date - ' ~ start ~ '::date)' -%}
  {%- set larger = {
    'quarter': ('year', 4), 'month': ('year', 12), 'hour': ('day', 24), 'minute': ('hour', 60),
    'second': ('minute', 60), 'millisecond': ('minute', 60000), 'microsecond': ('minute', 60000000)
  } %}
  {% if datepart == 'day' -%}
    {{ days }}
  {%- elif datepart == 'week' -%}
    ({{ days }} / 7
      + (date_part('dow', {{ start }}::timestamp) > date_part('dow', {{ end }}::timestamp))::int
      - ({{ start }} > {{ end }})::int)
  {%- elif datepart == 'year' -%}
    (date_part('year', {{ end }}::date) - date_part('year', {{ start }}::date))
  {%- elif datepart in larger -%}
    {%- set unit, size = larger[datepart] -%}
    ({{ dbt.postgres__datediff(first_date, second_date, unit) }} * {{ size }}
      + floor(date_part('{{ datepart }}', {{ end }}::timestamp))
      - floor(date_part('{{ datepart }}', {{ start }}::timestamp)))
  {%- else -%}
    {{ exceptions.raise_compiler_error('datediff cannot count in `' ~ datepart ~ '` on PostgreSQL') }}
  {%- endif %}
{% endmacro %}

{% macro postgres__last_day(date, datepart) -%}
  {%- set unit, count = ('month', 3) if datepart == 'quarter' else (datepart, 1) -%}
  cast({{ dbt.dateadd('day', -1, dbt.dateadd(unit, count, dbt.date_trunc(datepart, date))) }} as date)
{%- endmacro %}

{% macro default_last_day(date, datepart) %}{{ dbt.postgres__last_day(date, datepart) }}{% endmacro %}

{% macro default__get_intervals_between(start_date, end_date, datepart) %}
  {{ return(run_query('select ' ~ dbt.datediff(start_date, end_date, datepart))[0][0] if execute else 1) }}
{% endmacro %}

{% macro default__date_spine(datepart, start_date, end_date) %}
  select * from (
    select {{ dbt.dateadd(datepart, 'step - 1', start_date) }} as date_{{ datepart }}
    from generate_series(1, ({{ dbt.datediff(start_date, end_date, datepart) }})::bigint) step
  ) spine
  where date_{{ datepart }} <= {{ end_date }}
{% endmacro %}
