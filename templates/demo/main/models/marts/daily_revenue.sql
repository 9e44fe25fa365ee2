select ordered_on, count(*) as order_count, sum(total) as revenue
from {{ ref('orders') }}
where status <> 'returned'
group by ordered_on
