select * from {{ ref('baskets') }} where status is null or status <> 'paid'
