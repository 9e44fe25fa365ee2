{# Stand-ins for the tests of dbt_utils that judge a whole column, or each group of its rows. #}

{# One row for each group whose measure meets the failing condition. #}
{% macro failing_groups(model, groups, measure, name, failing) -%}
select *
from (
  select {{ (groups + [measure]) | join(', ') }} as {{ name }}
  from {{ model }}
  {{ 'group by ' ~ groups | join(', ') if groups }}
) measured
where {{ failing }}
{%- endmacro %}

{% test at_least_one(model, column_name, group_by_columns=[]) -%}
{{ dbt_utils.failing_groups(model, group_by_columns, 'count(' ~ column_name ~ ')', 'n_values', 'n_values = 0') }}
{%- endtest %}

{% test not_constant(model, column_name, group_by_columns=[]) -%}
{{ dbt_utils.failing_groups(model, group_by_columns, 'count(distinct ' ~ column_name ~ ')', 'n_values', 'n_values = 1') }}
{%- endtest %}

{% test not_null_proportion(model, column_name, at_least, at_most=1, group_by_columns=[]) -%}
{{ dbt_utils.failing_groups(
  model, group_by_columns,
  'count(' ~ column_name ~ ') / nullif(cast(count(*) as ' ~ dbt.type_numeric() ~ '), 0)', 'not_null_proportion',
  'not_null_proportion not between ' ~ at_least ~ ' and ' ~ at_most
) }}
{%- endtest %}

{% test recency(model, field, datepart, interval, ignore_time_component=false, group_by_columns=[]) -%}
{%- set newest = ('cast(max(%s) as date)' if ignore_time_component else 'max(%s)') % field -%}
{%- set oldest_allowed = dbt.cast(
  dbt.dateadd(datepart, -interval, dbt.current_timestamp()), 'date' if ignore_time_component else dbt.type_timestamp()
) -%}
{{ dbt_utils.failing_groups(
  model, group_by_columns, newest, 'most_recent', 'most_recent is null or most_recent < ' ~ oldest_allowed
) }}
{%- endtest %}
