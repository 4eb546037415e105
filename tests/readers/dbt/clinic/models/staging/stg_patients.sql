{{ config(alias='people', tags=['contains_phi']) }}
select id as patient_id, name, region from {{ source('ehr', 'patients') }}
