snapshots:
  - name: patient_history
    relation: source('ehr', 'patients')
    config: {unique_key: id, strategy: check, check_cols: [region]}
