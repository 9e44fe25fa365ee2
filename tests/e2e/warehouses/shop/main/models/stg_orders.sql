select id, amount, nullif(status, 'lost') as status from {{ ref('raw_orders') }}
