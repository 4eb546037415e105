spec_version: 1
entities:
  meter:
    grain: one row per meter
    key: [id]
    fields:
      id: {type: string, required: true}
      level: {type: int}
    dedupe: {keep: latest_by, field: _ingested_at, tie_break: [_load_id]}
    quarantine: {retention: 36500d, redact: [$.reader]}
  ticket:
    grain: one row per ticket
    key: [id]
    fields:
      id: {type: string, required: true}
      price: {type: "decimal(8,2)"}
    dedupe: {keep: latest_by, field: _ingested_at, tie_break: [_load_id]}
    quarantine: {retention: 30d}
---
mapping_version: 1
source: meters
target: meter
key:
  id: {from: $.id}
fields:
  level:
    from: $.level
    transform: [to_int]
    quality:
      - {rule: range, min: -5, on_fail: quarantine}
unmapped: [$._load_id, $._ingested_at, $._source_row_id, $.reader]
---
mapping_version: 1
source: tickets
target: ticket
key:
  id: {from: $.id}
fields:
  price:
    from: $.price
    transform: [{to_decimal: [8, 2]}]
    quality:
      - {rule: range, min: 0, on_fail: quarantine}
unmapped: [$._load_id, $._ingested_at, $._source_row_id]
