name: shop
profile: shop

# Only Spark reads this key: it merges and takes snapshots in Delta.
models: &format
  +file_format: "{{ 'delta' if target.type == 'spark' else 'parquet' }}"
seeds: *format
snapshots: *format
