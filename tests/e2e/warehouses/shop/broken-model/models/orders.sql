{{ config(materialized='table') }}
select id, amount, case when amount > 60 then 'held' else status end as status from {{ ref('stg_orders') }}
