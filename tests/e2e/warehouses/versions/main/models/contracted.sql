select id from {{ ref('prices') }}
