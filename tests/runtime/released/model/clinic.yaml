clinic:
  schema: clinic
  schema.audit: audit
  tables:
    patients:
      columns:
        - id: INT
        - name
        - file: {source: {type: file}}
        - record: {type: INT, source: {type: record}}
      primary_key: [id]
      invalid.records: {action: INSERT, target: {schema: $schema.audit}}
    visits_a:
      columns:
        - patient: INT
        - fee: NUMERIC
        - weight: FLOAT
        - notes: JSONB
    visits_b:
      columns:
        - person: INT
        - fee: NUMERIC
        - weight: FLOAT
        - notes: JSONB
    visits:
      create: {type: view, from: [visits_*]}
      columns:
        - patient: {source: [patient, person]}
        - fee
        - weight
        - code: {source: "(notes ->> 'code')"}
    first_visits:
      create: {type: table, from: visits}
      columns:
        - patient
        - half_fee: {source: (fee / 2)}
        - code
      primary_key: [patient]
      invalid.records: {action: INSERT, target: {schema: $schema.audit}}
    fees:
      create: {type: materialized view, from: visits, group by: [patient]}
      columns:
        - patient
        - total: {source: SUM(fee)}
        - mean_fee: {source: AVG(fee)}
        - weight: {source: SUM(weight)}
