with spending as (
    select customer_id, count(*) as order_count, sum(total) as lifetime_value
    from {{ ref('orders') }}
    where status <> 'returned'
    group by customer_id
)

select
    customers.*,
    coalesce(spending.order_count, 0) as order_count,
    coalesce(spending.lifetime_value, 0) as lifetime_value
from {{ ref('stg_customers') }} as customers
left join spending using (customer_id)
