version: 2
sources:
  - name: shop
    schema: raw
    tables:
      - name: orders
        identifier: shop_orders
        description: Orders as the shop exports them.
        columns:
          - name: cents
            description: The total in cents.
      - name: customers
seeds:
  - name: countries
    description: ISO country codes.
models:
  - name: stg_orders
    columns:
      - name: order_id
        data_tests: [unique, not_null]
      - name: customer_id
        data_tests:
          - relationships:
              arguments: {to: "ref('stg_customers')", field: id}
  - name: customer_value
    description: What each customer has paid.
    constraints:
      - type: primary_key
        columns: [customer_id]
    columns:
      - name: total
        description: The sum of paid orders.
        config:
          tags: [money]
