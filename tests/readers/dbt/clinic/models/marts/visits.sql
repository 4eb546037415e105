{{ config(materialized='table', post_hook='alter table {{ this }} add column note text') }}
select visit_id, patient_id, kind, cost, seen_at from {{ ref('int_costs') }}
