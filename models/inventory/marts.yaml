metrics_version: 1
metrics:
  units_on_hand:
    description: Units on the shelves. Ask for it by day.
    grain: stock_level
    additivity: additive
    agg: sum
    expr: on_hand
  units_reserved:
    description: Units that are promised to orders.
    grain: stock_level
    additivity: additive
    agg: sum
    expr: reserved
  stock_value:
    description: What the units on the shelves cost, in euros.
    grain: stock_level
    additivity: additive
    agg: sum
    expr: on_hand * unit_cost
  reserved_share:
    description: The share of the stock that is promised.
    additivity: ratio
    ratio: {numerator: units_reserved, denominator: units_on_hand}
---
marts_version: 1
marts:
  stock:
    description: Each stock level, with its warehouse.
    grain: stock_level
    base: stock_level
    flatten:
      - {via: stocked_at, prefix: site_}
      - {date: stock_date, role: counted}
    measures: [units_on_hand, units_reserved, stock_value, reserved_share]
