odd:
  schema: odd
  header: true
  tables:
    tickets:
      description: "{{ 7 * 7 }} {% raw %} {# and @start_ds, 'quotes' \"too\", \\ dialect mysql"
      columns:
        - id: {type: INT}
        - queue: {type: VARCHAR(8)}
        - minutes: {type: "NUMERIC(6, 2)"}
      primary_key: [id]
      invalid.records: {action: INSERT, target: {schema: odd_audit}}
    queues:
      description: "{{ 7 * 7 }} {% endraw %} {# and @start_ds, 'quotes' \"too\", \\ dialect mysql\n\n$(1) ${2}"
      create: {type: table, from: tickets, select: "queue, minutes"}
      columns:
        - hours:
            description: "{{ doc('none') }}"
            type: "NUMERIC(8, 3)"
            source: {type: generated, code: GENERATED ALWAYS AS (minutes / 60) STORED}
      primary_key: [queue]
      invalid.records: {action: ignore}
