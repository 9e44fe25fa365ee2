models:
  - name: orders
    description: One row for each order.
    columns:
      - name: order_id
        data_tests:
          - unique
          - not_null
      - name: customer_id
        data_tests:
          - not_null
          - relationships:
              arguments:
                to: ref('customers')
                field: customer_id
      - name: status
        data_tests:
          - not_null
          - accepted_values:
              arguments:
                values: [placed, shipped, delivered, returned]
      - name: total
        data_tests:
          - not_null

  - name: customers
    description: One row for each customer, with what they have spent.
    columns:
      - name: customer_id
        data_tests:
          - unique
          - not_null
      - name: email
        config:
          meta:
            contains_pii: true
        data_tests:
          - unique
          - not_null

  - name: daily_revenue
    description: One row for each day with an order.
    columns:
      - name: ordered_on
        data_tests:
          - unique
          - not_null
      - name: revenue
        data_tests:
          - not_null

exposures:
  - name: revenue
    type: dashboard
    owner:
      name: Finance
    depends_on:
      - ref('daily_revenue')
