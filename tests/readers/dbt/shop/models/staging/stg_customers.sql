select c.* exclude (country_code), k.country
from {{ source('shop', 'customers') }} c
left join {{ ref('countries') }} k on k.code = c.country_code
