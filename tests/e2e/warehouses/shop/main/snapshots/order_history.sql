{% snapshot order_history %}
{{ config(unique_key='id', strategy='check', check_cols=['status']) }}
select id, coalesce(status, 'none') as status from {{ ref('orders') }}
{% endsnapshot %}
