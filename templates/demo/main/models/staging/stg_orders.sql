select id as order_id, customer_id, status, ordered_on, round(total_cents / 100.0, 2) as total
from {{ ref('raw_orders') }}
