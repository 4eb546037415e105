shop:
  schema: shop
  schema.audit: shop_audit
  header: true
  tables:
    sales_2022:
      columns:
        - buyer: {type: INT, description: Who bought it., tags: [pii]}
        - cents: {type: INT}
        - born: {type: DATE, description: Day of birth.}
        - file: {type: VARCHAR, source: {type: file}}
        - record: {type: INT, source: {type: record}}
    sales_2023:
      columns:
        - buyer: {type: INT, description: Who bought it., tags: [pii]}
        - cents: {type: VARCHAR}
        - born: {type: DATE, description: Day of birth., tags: [age]}
        - file: {type: VARCHAR, source: {type: file}}
        - record: {type: INT, source: {type: record}}
    sales:
      description: Every sale, in one layout.
      create: {type: view, from: [shop.sales_2*]}
      columns:
        - buyer
        - cents:
            type: INT
            reference: https://example.org/cents
            cast: {character varying: "{column_name}::INT", integer: "{column_name}"}
        - born
        - file
        - record
    buyers:
      create: {type: table, from: sales, group by: [buyer]}
      layer: silver
      columns:
        - buyer
        - born: {source: MIN(born)}
        - born_latest: {source: CASE WHEN MIN(born) <> MAX(born) THEN MAX(born) END}
        - spent: {source: SUM(cents), description: "All that was paid, in cents."}
      primary_key: [buyer]
      children:
        purchases:
          create: {type: table, from: sales}
          columns: [buyer, cents, file, record]
          primary_key: [buyer, cents]
          invalid.records: {action: INSERT, target: {schema: $schema.audit}}
