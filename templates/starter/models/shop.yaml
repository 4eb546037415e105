shop:
  schema: shop
  description: Orders, from the raw file to a total for each customer.
  tables:
    orders:
      description: The lines of data/orders.csv, as they came.
      columns:
        - order_id: {type: INT, description: The shop's number for the order.}
        - customer: {description: The name as it was typed., tags: [pii]}
        - placed_on: {type: DATE, description: The day of the order.}
        - amount: {type: "NUMERIC(10, 2)", description: The price paid.}
      primary_key: [order_id]

    clean_orders:
      description: Orders, with one spelling for each customer.
      create: {type: view, from: orders}
      columns:
        - order_id
        - customer: {source: UPPER(TRIM(customer)), description: The name in capitals.}
        - placed_on
        - amount

    customers:
      description: What each customer has bought.
      create: {type: materialized view, from: clean_orders, group by: [customer]}
      columns:
        - customer
        - total: {source: SUM(amount), description: All that the customer has paid.}
        - first_order: {source: MIN(placed_on), description: The day of the first order.}
