select id, amount * 2 as doubled, amount / 5 as halved from {{ ref('prices') }}
