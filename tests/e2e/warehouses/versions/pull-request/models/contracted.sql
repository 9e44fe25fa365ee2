select cast(id as text) as id from {{ ref('prices') }}
