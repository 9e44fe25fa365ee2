{{ config(materialized='table', event_time='visited_at') }}
{% set yesterday = modules.datetime.date.today() - modules.datetime.timedelta(days=1) %}
select id, cast('{{ yesterday }} 12:00:00' as timestamp) as visited_at from {{ ref('orders') }}
