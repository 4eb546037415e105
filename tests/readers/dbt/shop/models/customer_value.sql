{{ config(materialized='table', alias='customers', tags=['finance'], meta={'owner': 'Finance', 'layer': 'gold'}) }}
with named as (select * from {{ ref('stg_customers') }})
select named.id as customer_id, name, country, total
from named join {{ ref('spend') }} on customer_id = named.id
