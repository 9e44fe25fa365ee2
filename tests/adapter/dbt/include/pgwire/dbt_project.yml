name: dbt_pgwire
