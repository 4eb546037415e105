{{ config(materialized='ephemeral') }}
select customer_id, sum(amount) as total from {{ ref('paid_orders') }} group by all
