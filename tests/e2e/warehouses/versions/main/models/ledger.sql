{{ config(materialized='incremental', unique_key='id', post_hook='delete from {{ this }} where id = 1') }}
select id, amount from {{ ref('prices') }}
{% if is_incremental() %} where id >= (select max(id) from {{ this }}) {% endif %}
