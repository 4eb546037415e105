{{ config(enabled=false) }} select * from {{ ref('visits') }}
