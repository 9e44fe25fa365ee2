{# Stand-ins for the tests of dbt_utils that compare two relations. #}

{% test relationships_where(model, column_name, to, field, from_condition='true', to_condition='true') -%}
select id
from (
  select {{ column_name }} as id from {{ model }} where {{ column_name }} is not null and {{ from_condition }}
) child
where not exists (
  select 1 from (
    select {{ field }} as id from {{ to }} where {{ field }} is not null and {{ to_condition }}
  ) parent
  where parent.id = child.id
)
{%- endtest %}

{# The row counts of each group that has rows on both sides: dbt_utils counts no failure for any other. #}
{% macro paired_counts(model, compare_model, groups) -%}
{%- set columns = groups | join(', ') -%}
{%- for relation, side in [(model, 'a'), (compare_model, 'b')] %}
  {{ 'join' if loop.last }} (
    select {{ columns ~ ',' if groups }} count(*) as count_{{ side }}
    from {{ relation }}
    {{ 'group by ' ~ columns if groups else 'having count(*) > 0' }}
  ) {{ side }}
{%- endfor %} {{ 'using (' ~ columns ~ ')' if groups else 'on true' }}
{%- endmacro %}

{% test equal_rowcount(model, compare_model, group_by_columns=[]) -%}
{{ config(fail_calc='coalesce(sum(diff_count), 0)') -}}
select *, abs(count_a - count_b) as diff_count
from {{ dbt_utils.paired_counts(model, compare_model, group_by_columns) }}
where count_a <> count_b
{%- endtest %}

{% test fewer_rows_than(model, compare_model, group_by_columns=[]) -%}
{{ config(fail_calc='coalesce(sum(row_count_delta), 0)') -}}
select *, greatest(count_a - count_b, 1) as row_count_delta
from {{ dbt_utils.paired_counts(model, compare_model, group_by_columns) }}
where count_a >= count_b
{%- endtest %}

{# The distinct rows that only one of two queries gives. #}
{% macro either_side(a, b) -%}
with a as ({{ a }}), b as ({{ b }})
select 'a_minus_b' as which_diff, only_a.* from (select * from a {{ dbt.except() }} select * from b) only_a
union all
select 'b_minus_a', only_b.* from (select * from b {{ dbt.except() }} select * from a) only_b
{%- endmacro %}

{% test cardinality_equality(model, column_name, to, field) -%}
{{ dbt_utils.either_side(
  'select ' ~ column_name ~ ', count(*) as num_rows from ' ~ model ~ ' group by 1',
  'select ' ~ field ~ ', count(*) as num_rows from ' ~ to ~ ' group by 1'
) }}
{%- endtest %}

{# A relation's columns, but for the excluded ones. #}
{% macro columns_of(relation, excluded) %}
  {% set excluded = (excluded or []) | map('lower') | list %}
  {% set kept = [] %}
  {% for column in adapter.get_column_schema_from_query('select * from ' ~ relation ~ ' where 1 = 0') if column.name | lower not in excluded %}
    {% do kept.append(column) %}
  {% endfor %}
  {{ return(kept) }}
{% endmacro %}

{% test equality(model, compare_model, compare_columns=none, exclude_columns=none, precision=none) -%}
{#- The differing rows, plus how many more of them one side has than the other. -#}
{{ config(fail_calc="2 * greatest(count(case when which_diff = 'a_minus_b' then 1 end), count(case when which_diff = 'b_minus_a' then 1 end))") }}
{%- if compare_columns and exclude_columns -%}
  {{ exceptions.raise_compiler_error('equality takes `compare_columns` or `exclude_columns`, not both') }}
{%- endif -%}
{%- set compared = compare_columns -%}
{%- if precision or not compare_columns -%}
  {%- set columns = dbt_utils.columns_of(model, exclude_columns) -%}
  {%- set wanted = (compare_columns or dbt_utils.columns_of(compare_model, exclude_columns) | map(attribute='name')) | map('lower') | sort -%}
  {%- if not compare_columns and wanted != columns | map(attribute='name') | map('lower') | sort -%}
    {{ exceptions.raise_compiler_error(model ~ ' and ' ~ compare_model ~ ' have different columns') }}
  {%- endif -%}
  {%- set compared = [] -%}
  {%- for column in columns if column.name | lower in wanted -%}
    {%- set rounded = 'round(cast(' ~ column.quoted ~ ' as ' ~ dbt.type_numeric() ~ '), ' ~ precision ~ ') as ' ~ column.quoted -%}
    {%- do compared.append(rounded if precision and (column.is_float() or column.is_numeric()) else column.quoted) -%}
  {%- endfor -%}
{%- endif -%}
{%- set list = compared | join(', ') -%}
{{ dbt_utils.either_side('select ' ~ list ~ ' from ' ~ model, 'select ' ~ list ~ ' from ' ~ compare_model) }}
{%- endtest %}
