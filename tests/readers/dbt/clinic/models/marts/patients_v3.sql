select patient_id as pk, 1 as visit_id from {{ ref('stg_patients') }}
