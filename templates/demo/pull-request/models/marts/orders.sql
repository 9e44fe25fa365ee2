select
    orders.order_id,
    orders.customer_id,
    case when payments.state = 'in_review' then 'held' else orders.status end as status,
    orders.ordered_on,
    orders.total,
    payments.method as payment_method
from {{ ref('stg_orders') }} as orders
left join {{ ref('stg_payments') }} as payments using (order_id)
