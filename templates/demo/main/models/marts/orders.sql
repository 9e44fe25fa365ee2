select order_id, customer_id, status, ordered_on, total
from {{ ref('stg_orders') }}
