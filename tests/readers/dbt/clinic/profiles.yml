clinic:
  target: prod
  outputs:
    prod: {type: duckdb, path: clinic.duckdb, schema: prod}
    dev: {type: duckdb, path: clinic.duckdb, schema: dev}
