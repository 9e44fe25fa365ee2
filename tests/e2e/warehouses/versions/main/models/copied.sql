{{ config(materialized='plain_table') }}
select id, amount from {{ ref('prices') }}
