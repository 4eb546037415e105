# A warehouse system sends a stock snapshot each night, and sends a line again when it is corrected.
spec_version: 1

entities:
  warehouse:
    description: The sites that hold stock.
    grain: one row per warehouse
    key: [warehouse_id]
    fields:
      warehouse_id: {type: string, required: true, description: "The site's code, such as RTM."}
      city: {type: string, description: Where it is.}
      region: {type: string, description: The sales region that it serves.}

  stock_level:
    description: How much of each article was on the shelves, by the latest count of that day.
    grain: one row per warehouse, article and day
    key: [warehouse_id, sku, stock_date]
    fields:
      warehouse_id: {type: string, required: true, description: The site that counted.}
      sku: {type: string, required: true, description: The article.}
      stock_date: {type: date, required: true, description: The day of the count.}
      on_hand: {type: int, description: Units on the shelves.}
      reserved: {type: int, description: Units that are promised to orders.}
      unit_cost: {type: "decimal(10,2)", description: "What one unit cost, in euros."}
      condition: {type: string, description: Whether the units can be sold.}
    # The files have no ingestion columns, so the loader supplies them: a later file wins.
    dedupe: {keep: latest_by, field: _ingested_at, tie_break: [_load_id]}
    quarantine: {retention: 90d, redact: [$.counted_by]}
    quality:
      - {rule: referential, via: stocked_at, on_missing: quarantine}
      - {rule: expression, name: reserved_within_stock, expr: reserved <= on_hand, on_fail: flag}

  ledger_total:
    description: The units that the accounts hold for each site at the end of a day.
    grain: one row per warehouse and day
    key: [warehouse_id, stock_date]
    fields:
      warehouse_id: {type: string, required: true, description: The site.}
      stock_date: {type: date, required: true, description: The day that was closed.}
      units: {type: int, assert: {min: 0}, description: Units of all articles.}

relationships:
  - name: stocked_at
    from: stock_level
    to: warehouse
    via: {warehouse_id: warehouse_id}
    cardinality: many_to_one

reconcile:
  - name: stock_matches_ledger
    left: sum(stock_level.on_hand) by warehouse_id, stock_date
    right: ledger_total.units
    tolerance: 2
    on_fail: flag
