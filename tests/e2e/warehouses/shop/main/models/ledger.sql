{% set strategy = {'spark': 'merge', 'trino': 'merge'}.get(target.type) %}
{{ config(materialized='incremental', unique_key='id', incremental_strategy=strategy) }}
select id, amount, status from {{ ref('orders') }}
{% if is_incremental() %} where id >= (select max(id) - 2 from {{ this }}) {% endif %}
