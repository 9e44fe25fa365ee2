{# Helpers that are the same on every warehouse. #}

{% macro get_quoted_csv(column_names) -%}
  {% for name in column_names %}{{ adapter.quote(name) }}{{ ', ' if not loop.last }}{% endfor %}
{%- endmacro %}

{% macro convert_datetime(date_str, date_fmt) %}
  {{ return(modules.datetime.datetime.strptime(date_str | trim, date_fmt)) }}
{% endmacro %}

{# Each day from the first to the last, as text, or as a datetime if there is no `out_fmt`. #}
{% macro dates_in_range(start_date_str, end_date_str=none, in_fmt='%Y%m%d', out_fmt='%Y%m%d') %}
  {% set first = convert_datetime(start_date_str, in_fmt) %}
  {% set last = first if end_date_str is none else convert_datetime(end_date_str, in_fmt) %}
  {% if last < first %}
    {{ exceptions.raise_compiler_error('the range of dates ends on ' ~ last ~ ', before it starts on ' ~ first) }}
  {% endif %}
  {% set days = [] %}
  {% for offset in range((last - first).days + 1) %}
    {% set day = first + modules.datetime.timedelta(offset) %}
    {% do days.append(day.strftime(out_fmt) if out_fmt else day) %}
  {% endfor %}
  {{ return(days) }}
{% endmacro %}

{% macro partition_range(raw_partition_date, date_fmt='%Y%m%d') %}
  {% set ends = (raw_partition_date ~ '').split(',') %}
  {% if ends[2:] %}
    {{ exceptions.raise_compiler_error('`' ~ raw_partition_date ~ '` must be one date, or two with a comma between') }}
  {% endif %}
  {{ return(dates_in_range(ends | first, ends | last, date_fmt)) }}
{% endmacro %}

{% macro py_current_timestring() %}
  {{ return(modules.datetime.datetime.now().strftime('%Y%m%d%H%M%S%f')) }}
{% endmacro %}
