models:
  - name: large_orders
    columns:
      - name: id
        data_tests:
          - accepted_values: {name: only_the_last_is_large, arguments: {values: [9], quote: false}}
