{{ config(materialized='incremental', unique_key='order_id') }}
select order_id, customer_id, placed_at from {{ ref('stg_orders') }}
{% if is_incremental() %}
where placed_at > (select max(placed_at) from {{ this }})
{% endif %}
