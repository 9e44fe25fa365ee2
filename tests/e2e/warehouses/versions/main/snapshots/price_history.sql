{% snapshot price_history %}
{{ config(target_schema='snapshots', unique_key='id', strategy='check', check_cols='all') }}
select id, amount from {{ ref('prices') }}
{% endsnapshot %}
