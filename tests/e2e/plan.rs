//! `rowcall plan`.

use serde_json::{Value, json};

use crate::support::Project;

fn changed_project() -> Project {
    let project = Project::without_database(&[
        (
            "profiles.yml",
            "shop: {target: ci, outputs: {ci: &it {type: postgres, dbname: d, schema: s}, prod: *it}}",
        ),
        ("models/raw.sql", "select 1 as id"),
        ("models/orders.sql", "select id from {{ ref('raw') }}"),
        ("models/daily.sql", "select id from {{ ref('orders') }}"),
        ("models/unrelated.sql", "select 1 as id"),
        (
            "models/schema.yml",
            "models: [{name: orders, columns: [{name: id, data_tests: [unique, not_null]}]}]",
        ),
    ]);
    project.pull_request(&[(
        "models/orders.sql",
        "select id + 1 as id from {{ ref('raw') }}",
    )]);
    project
}

#[test]
fn the_plan_says_what_and_why_without_a_database() {
    let run = changed_project().run("plan --base main");
    let expected = "Build\n  orders  SQL changed\n  daily   reads `orders`\n\nRead from production\n  raw\n\n\
                    Test\n  orders  2 tests\n\nAlso build from the base, to compare\n  orders\n\n\
                    2 models to build and 2 tests to run, against `main`\n";
    assert_eq!(run.exits(0).stdout, expected);
}

#[test]
fn the_plan_as_json_has_nodes_parents_and_reasons() {
    let run = changed_project().run("plan --base main --format json");
    let plan: Value = serde_json::from_str(&run.exits(0).stdout).unwrap();
    let daily = plan["nodes"]
        .as_array()
        .unwrap()
        .iter()
        .find(|node| node["name"] == "daily")
        .unwrap();
    let facts = json!([daily["action"], daily["reason"], daily["parents"]]);
    assert_eq!(
        facts,
        json!(["build", "reads `orders`", ["model.shop.orders"]])
    );
}
