{{ config(
  materialized='incremental',
  incremental_strategy='microbatch',
  event_time='visited_at',
  batch_size='day',
  begin=(modules.datetime.date.today() - modules.datetime.timedelta(days=2)).isoformat(),
) }}
{# Redshift needs no alias for the subquery that dbt puts here, but its stand-in does. #}
select id, visited_at from {{ ref('visits') }} {{ 'as visits' if target.type == 'redshift' }}
