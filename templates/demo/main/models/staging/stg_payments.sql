select id as payment_id, order_id, method, state, round(cents / 100.0, 2) as amount
from {{ ref('raw_payments') }}
