select * from (select count(*) as kept from {{ ref('daily_visits') }}) as counted where kept <> 9
