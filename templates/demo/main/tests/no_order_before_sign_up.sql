select orders.order_id, orders.ordered_on, customers.signed_up_on
from {{ ref('orders') }} as orders
join {{ ref('customers') }} as customers using (customer_id)
where orders.ordered_on < customers.signed_up_on
