with v as (select * from {{ ref('visits') }}) select visit_id, note from v
