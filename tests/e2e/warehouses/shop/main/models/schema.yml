models:
  - name: orders
    columns:
      - name: id
        data_tests: [unique, not_null]
      - name: status
        data_tests:
          - not_null
          - accepted_values: {name: known_status, arguments: {values: [paid]}}
  - name: ledger
    columns:
      - name: id
        data_tests:
          - unique
          - relationships: {name: ledger_has_orders, arguments: {to: "ref('orders')", field: id}}
  - name: baskets
    columns:
      - name: id
        data_tests: [unique]
      - name: NetAmount
        quote: true
        data_tests:
          - not_null: {name: has_an_amount}
snapshots:
  - name: order_history
    columns:
      - name: status
        data_tests:
          - accepted_values: {name: known_history, arguments: {values: [paid, none]}}
