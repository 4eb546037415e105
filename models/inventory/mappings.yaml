mapping_version: 1
description: The nightly snapshots of the warehouse system, and its corrections.
source: wms_stock
target: stock_level
key:
  warehouse_id: {from: $.site, transform: [trim, upper]}
  sku: {from: $.article, transform: [trim, {strip_prefix: "art-"}, upper]}
  stock_date: {from: $.day, transform: [{parse_date: ISO8601}]}
fields:
  on_hand:
    from: $.quantity
    transform: [to_int]
    quality:
      - {rule: range, min: 0, on_fail: quarantine}
      - {rule: range, max: 5000, on_fail: quarantine}
  reserved:
    from: $.reserved
    transform: [{coalesce: "0"}, to_int]
  unit_cost:
    from: $.cost_cents
    transform: [{to_decimal: [8, 0]}, {multiply: "0.01"}]
    quality:
      - {rule: not_null, on_fail: flag}
  condition:
    from: $.state
    transform: [lower, {enum_map: [ok, sellable, good, sellable, dmg, damaged]}]
    quality:
      - {rule: not_null, on_fail: fail}
      - {rule: in_enum, on_fail: quarantine}
unmapped: [$._load_id, $._ingested_at, $._source_row_id, $.counted_by, $.scanner]
---
mapping_version: 1
description: The list of sites, from the ERP system.
source: erp_sites
target: warehouse
key:
  warehouse_id: {from: $.code}
fields:
  city: {from: $.city}
  region: {from: $.region}
---
mapping_version: 1
description: The daily close of the stock accounts.
source: erp_ledger
target: ledger_total
key:
  warehouse_id: {from: $.site}
  stock_date: {from: $.closed_on, transform: [{parse_date: "%d.%m.%Y"}]}
fields:
  units: {from: $.units}
