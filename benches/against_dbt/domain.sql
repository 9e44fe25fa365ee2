create table raw.$_customers as
select
    i as id,
    'User' || i || '@example.com' as email,
    (array['DE', 'FR', 'US', 'BR', 'JP', 'IN'])[1 + abs(hashint4(i + 1)::bigint) % 6] as country,
    timestamp '2026-01-01' + (abs(hashint4(i)::bigint) % 31000000) * interval '1 second' as signed_up_at
from generate_series(1, :rows / 10) i;

create table raw.$_orders as
select
    i as id,
    (1 + abs(hashint4(i + 2)::bigint) % (:rows / 10))::int as customer_id,
    (array['placed', 'paid', 'shipped', 'delivered', 'returned'])[1 + abs(hashint4(i + 3)::bigint) % 5] as status,
    timestamp '2026-01-01' + (abs(hashint4(i)::bigint) % 31000000) * interval '1 second' as ordered_at,
    100 + i % 50000 as total_cents,
    md5(i::text) as note
from generate_series(1, :rows) i;

create table raw.$_payments as
select
    i as id,
    (1 + abs(hashint4(i + 4)::bigint) % :rows)::int as order_id,
    (array['card', 'wire', 'gift'])[1 + abs(hashint4(i + 5)::bigint) % 3] as method,
    timestamp '2026-01-01' + (abs(hashint4(i)::bigint) % 31000000) * interval '1 second' as paid_at,
    100 + i % 20000 as cents
from generate_series(1, :rows) i;
