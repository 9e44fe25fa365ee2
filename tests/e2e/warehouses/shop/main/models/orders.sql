{{ config(materialized='table') }}
select id, amount, status from {{ ref('stg_orders') }}
