select patient_id as id, region from {{ ref('stg_patients') }}
