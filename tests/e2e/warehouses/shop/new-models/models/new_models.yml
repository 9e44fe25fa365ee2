unit_tests:
  - name: sixty_is_large
    model: sizes
    given: [{input: ref('orders'), rows: [{id: 1, amount: 60}]}]
    expect: {rows: [{id: 1, size: large}]}
  - name: fifty_is_large
    model: sizes
    given: [{input: ref('orders'), rows: [{id: 1, amount: 50}]}]
    expect: {rows: [{id: 1, size: large}]}
sources:
  - name: loaded
    schema: analytics
    config:
      freshness: {error_after: {count: 1, period: day}}
    tables:
      - name: fresh
        identifier: order_history
        config: {loaded_at_field: dbt_updated_at}
      - name: stale
        identifier: orders
        config: {loaded_at_field: "cast('2020-01-01 00:00:00' as timestamp)"}
