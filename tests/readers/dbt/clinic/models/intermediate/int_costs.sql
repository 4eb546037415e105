{{ config(materialized='ephemeral', alias='costs') }}
select *, {{ function('dollars') }}(cents) as cost from {{ ref('stg_visits') }}
