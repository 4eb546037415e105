select id as visit_id, patient_id, kind, cents, seen_at from {{ source('ehr', 'visits') }}
