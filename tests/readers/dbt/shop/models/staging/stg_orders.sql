with source as (select * from {{ source('shop', 'orders') }})
select id as order_id, customer_id, status, cents / 100 as amount, placedat as placed_at
from source
