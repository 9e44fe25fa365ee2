//! One pull request that needs each of dbt's runners. rowcall calls them past dbt's public interface, so
//! `scripts/try-dbt-versions` runs this on every supported version of dbt-core.

use rstest::rstest;

use super::stand_in::StandIn;

#[rstest]
fn dbt_builds_each_kind_of_node(#[values("duckdb", "postgres")] adapter: &str) {
    let environment = std::env::var("ROWCALL_TEST_DBT").unwrap_or("dbt".into());
    let warehouse = StandIn::start_with_dbt(adapter, &environment);
    warehouse.commit("versions/main");
    warehouse.dbt("build");
    warehouse.pull_request("versions/pull-request");

    let run = warehouse.rowcall("check --base main --engine dbt");
    run.exits(1)
        .has("prices", "pass")
        .has("ledger", "pass")
        .has("price_history", "pass")
        .has("copied", "pass")
        .has("the_hook_ran", "pass")
        .has("unique_ledger_id", "pass")
        .has("not_null_copied_amount", "fail 1 new")
        .has("not_null_price_history_amount", "fail 1 new")
        .has("doubles_an_amount", "pass")
        .has("halves_an_amount", "fail")
        .has("contracted", "error")
        .says("contract");
}
