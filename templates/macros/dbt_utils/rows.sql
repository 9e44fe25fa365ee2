{# Stand-ins for the tests of dbt_utils that judge each row or value. #}

{% test expression_is_true(model, expression, column_name=none) -%}
select *
from {{ model }}
where not ({{ column_name or '' }} {{ expression }})
{%- endtest %}

{% test accepted_range(model, column_name, min_value=none, max_value=none, inclusive=true) -%}
{%- set below, above = ('<', '>') if inclusive else ('<=', '>=') -%}
select *
from {{ model }}
where {{ 'false' if min_value is none else column_name ~ ' ' ~ below ~ ' ' ~ min_value }}
  {%- if max_value is not none %} or {{ column_name }} {{ above }} {{ max_value }}{% endif %}
{%- endtest %}

{% test not_empty_string(model, column_name, trim_whitespace=true) -%}
select *
from {{ model }}
where {{ 'trim(' ~ column_name ~ ')' if trim_whitespace == true else column_name }} = ''
{%- endtest %}

{% test not_accepted_values(model, column_name, values, quote=true) -%}
select {{ column_name }} as value_field
from {{ model }}
where {{ rowcall.operand(column_name) }} in ({{ rowcall.value_list(values, quote) or 'null' }})
group by {{ column_name }}
{%- endtest %}

{% test unique_combination_of_columns(model, combination_of_columns, quote_columns=false) -%}
{%- set columns = dbt.get_quoted_csv(combination_of_columns) if quote_columns else combination_of_columns | join(', ') -%}
select {{ columns }}
from {{ model }}
group by {{ columns }}
having count(*) > 1
{%- endtest %}

{% test sequential_values(model, column_name, interval=1, datepart=none, group_by_columns=[]) -%}
select *
from (
  select {{ (group_by_columns + [column_name]) | join(', ') }},
    lag({{ column_name }}) over (
      {{ 'partition by ' ~ group_by_columns | join(', ') if group_by_columns }} order by {{ column_name }}
    ) as previous_value
  from {{ model }}
) steps
{% if datepart -%}
where cast({{ column_name }} as {{ dbt.type_timestamp() }})
  <> cast({{ dbt.dateadd(datepart, interval, 'previous_value') }} as {{ dbt.type_timestamp() }})
{%- else -%}
where {{ column_name }} <> previous_value + {{ interval }}
{%- endif %}
{%- endtest %}

{% test mutually_exclusive_ranges(
  model, lower_bound_column, upper_bound_column, partition_by=none, gaps='allowed', zero_length_range_allowed=false
) -%}
{%- set before_next = {'allowed': '<=', 'not_allowed': '=', 'required': '<'}.get(gaps) -%}
{%- if not before_next -%}
  {{ exceptions.raise_compiler_error('`gaps` must be allowed, not_allowed or required, not `' ~ gaps ~ '`') }}
{%- endif -%}
{%- set ranges = ('partition by ' ~ partition_by ~ ' ' if partition_by else '')
  ~ 'order by ' ~ lower_bound_column ~ ', ' ~ upper_bound_column -%}
select *
from (
  select {{ partition_by ~ ' as partition_by_col,' if partition_by }}
    {{ lower_bound_column }} as lower_bound,
    {{ upper_bound_column }} as upper_bound,
    lead({{ lower_bound_column }}) over ({{ ranges }}) as next_lower_bound,
    lead(1) over ({{ ranges }}) is null as is_last_record
  from {{ model }}
) neighbours
where not coalesce(lower_bound {{ '<=' if zero_length_range_allowed else '<' }} upper_bound, false)
  or not coalesce(upper_bound {{ before_next }} next_lower_bound, is_last_record)
{%- endtest %}
