sources:
  - name: ehr
    schema: raw
    tables:
      - name: patients
      - name: visits
        columns:
          - name: patient_id
            data_tests:
              - relationships: {arguments: {to: "source('ehr', 'patients')", field: id}}
models:
  - name: stg_visits
    config: {event_time: seen_at}
  - name: days
    time_spine: {standard_granularity_column: day}
    columns: [{name: day, granularity: day}]
  - name: retired
    columns: [{name: visit_id, data_tests: [unique]}]
  - name: visits
    columns:
      - name: visit_id
        data_tests: [unique, not_null]
      - name: kind
        data_tests:
          - accepted_values: {arguments: {values: [gp]}, config: {severity: warn}}
      - name: patient_id
        data_tests:
          - relationships: {arguments: {to: "ref('patients')", field: patient_id}}
          - relationships: {arguments: {to: "ref('patients', v=1)", field: id}}
  - name: patients
    latest_version: 2
    versions:
      - v: 1
        columns:
          - name: id
            data_tests:
              - relationships: {arguments: {to: "ref('stg_patients')", field: patient_id}}
      - v: 2
        columns: [{name: patient_id, data_tests: [unique, not_null]}]
      - v: 3
        columns:
          - name: pk
            constraints: [{type: foreign_key, to: "ref('patients', version='1')", to_columns: [id]}]
            data_tests:
              - relationships: {arguments: {to: "ref('patients', v=2)", field: patient_id}}
