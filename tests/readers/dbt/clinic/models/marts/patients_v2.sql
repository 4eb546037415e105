select patient_id, name, region from {{ ref('stg_patients') }}
