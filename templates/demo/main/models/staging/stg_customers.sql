select id as customer_id, lower(email) as email, country, signed_up_on
from {{ ref('raw_customers') }}
