{{ config(
    materialized='incremental', incremental_strategy='microbatch', event_time='seen_at',
    batch_size='year', begin=modules.datetime.date.today().isoformat()
) }}
select visit_id, seen_at from {{ ref('stg_visits') }}
