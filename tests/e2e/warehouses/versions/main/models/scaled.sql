select id, amount * 2 as doubled, amount / 2 as halved from {{ ref('prices') }}
