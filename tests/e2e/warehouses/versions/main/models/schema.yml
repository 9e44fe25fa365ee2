models:
  - name: ledger
    columns: [{name: id, data_tests: [unique]}]
  - name: copied
    columns: [{name: amount, data_tests: [not_null]}]
  - name: contracted
    config: {materialized: table, contract: {enforced: true}}
    columns: [{name: id, data_type: integer}]
snapshots:
  - name: price_history
    columns: [{name: amount, data_tests: [not_null]}]
unit_tests:
  - name: doubles_an_amount
    model: scaled
    given: [{input: ref('prices'), rows: [{id: 1, amount: 10}]}]
    expect: {rows: [{doubled: 20}]}
  - name: halves_an_amount
    model: scaled
    given: [{input: ref('prices'), rows: [{id: 1, amount: 10}]}]
    expect: {rows: [{halved: 5}]}
