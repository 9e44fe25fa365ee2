sources:
  - name: $
    schema: raw
    tables:
      - {name: customers, identifier: $_customers, columns: [{name: id, data_tests: &key [unique, not_null]}]}
      - {name: orders, identifier: $_orders, columns: [{name: id, data_tests: *key}]}
      - {name: payments, identifier: $_payments, columns: [{name: id, data_tests: *key}]}

models:
  - name: $_stg_customers
    columns:
      - {name: customer_id, data_tests: *key}
      - {name: email, data_tests: [not_null]}
      - name: country
        data_tests: [not_null, {accepted_values: {arguments: {values: [DE, FR, US, BR, JP, IN]}}}]
  - name: $_stg_orders
    columns:
      - {name: order_id, data_tests: *key}
      - name: customer_id
        data_tests: [not_null, {relationships: {arguments: {to: "ref('$_stg_customers')", field: customer_id}}}]
      - name: status
        data_tests: &status
          - not_null
          - accepted_values: {arguments: {values: [placed, paid, shipped, delivered, returned]}}
      - {name: ordered_at, data_tests: [not_null]}
      - {name: total, data_tests: &amount [not_null, {within: {arguments: {low: 0, high: 500000000}}}]}
  - name: $_stg_payments
    columns:
      - {name: payment_id, data_tests: *key}
      - {name: order_id, data_tests: [not_null]}
      - {name: method, data_tests: [not_null, {accepted_values: {arguments: {values: [card, wire, gift]}}}]}
      - {name: amount, data_tests: *amount}
  - name: $_enriched
    columns:
      - {name: order_id, data_tests: *key}
      - {name: country, data_tests: [not_null]}
  - name: $_orders
    data_tests: [{holds: {arguments: {condition: paid >= 0}}}]
    columns:
      - {name: order_id, data_tests: *key}
      - name: customer_id
        data_tests: [not_null, {relationships: {arguments: {to: "ref('$_customers')", field: customer_id}}}]
      - {name: status, data_tests: *status}
      - {name: country, data_tests: [{not_null: {config: {where: "ordered_at >= '2026-06-01'"}}}]}
      - {name: ordered_at, data_tests: [not_null]}
      - {name: total, data_tests: *amount}
  - name: $_payments
    columns:
      - {name: payment_id, data_tests: *key}
      - name: order_id
        data_tests: [not_null, {relationships: {arguments: {to: "ref('$_orders')", field: order_id}}}]
      - {name: amount, data_tests: *amount}
  - name: $_customers
    columns:
      - {name: customer_id, data_tests: *key}
      - {name: orders, data_tests: *amount}
  - name: $_daily
    columns:
      - {name: day, data_tests: *key}
      - {name: revenue, data_tests: [not_null]}
  - name: $_countries
    columns:
      - {name: country, data_tests: *key}
