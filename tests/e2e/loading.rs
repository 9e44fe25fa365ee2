//! Reading a project: precedence, files as people save them, lost tests and bad input.

use crate::support::Project;

const MODEL: (&str, &str) = ("models/a.sql", "select 1 as id union all select 1");
const UNIQUE: &str = "models:\n  - name: a\n    columns:\n      - name: id\n        data_tests:\n          - unique\n";

/// `plan` on these files, beside the model `a`, must exit 2 and say all of this.
fn refuses(files: &[(&str, &str)], messages: &[&str]) {
    let run = Project::without_database(&[&[MODEL], files].concat()).run("plan --all");
    run.exits(2).says("help");
    for message in messages {
        run.says(message);
    }
}

fn refuses_properties(text: &str, messages: &[&str]) {
    refuses(&[("models/p.yml", text)], messages);
}

#[test]
fn a_tests_config_goes_from_folder_to_macro_to_properties() {
    let properties = "
models:
  - name: a
    columns:
      - name: id
        data_tests:
          - unique
          - strict
          - strict: {name: relaxed, config: {error_if: '> 5'}}
          - not_null: {config: {enabled: \"{{ var('nulls', false) }}\"}}
";
    let project = Project::new(&[
        MODEL,
        (
            "dbt_project.yml",
            "name: shop\nprofile: shop\ndata_tests:\n  shop:\n    marts:\n      +severity: warn\n",
        ),
        ("models/marts/p.yml", properties),
        (
            "tests/generic/strict.sql",
            "{% test strict(model, column_name) %}{{ config(severity='error', error_if='> 1') }}\
             select * from {{ model }}{% endtest %}",
        ),
    ]);
    let run = project.run("check --all");
    run.exits(1)
        .has("unique_a_id", "warn 1")
        .has("strict_a_id", "fail 2")
        .has("relaxed", "warn 2");
    run.did_not_run("not_null_a_id");
}

#[test]
fn files_as_people_save_them_give_the_same_results() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let project = Project::new(&[
        (
            "dbt_project.yml",
            &windows("name: shop\nprofile: shop\nmodel-paths: ['./mes modèles/']\n"),
        ),
        (
            "mes modèles/été 2026/a.sql",
            &windows("select 1 as id\nunion all select 1\n"),
        ),
        (
            "mes modèles/schéma.yaml",
            &windows(&format!("\n---\n{UNIQUE}\n\n")),
        ),
        ("mes modèles/empty.yml", "# nothing yet\n"),
    ]);
    let run = project.run("check --all");
    run.exits(1).has("unique_a_id", "fail 1");
    assert_eq!(
        run.result("unique_a_id")["unique_id"],
        "test.shop.unique_a_id.f6a5f640da"
    );
}

#[test]
fn a_misspelt_key_warns_and_fails_the_change_that_brings_it() {
    let project = Project::new(&[("models/a.sql", "select 1 as id"), ("models/p.yml", UNIQUE)]);
    project.pull_request(&[("models/p.yml", &UNIQUE.replace("data_tests", "data-tests"))]);
    project
        .check()
        .exits(1)
        .says("models/p.yml:5")
        .says("`data_tests`");
    project
        .run("check --all")
        .exits(0)
        .says("`data-tests`")
        .says("`data_tests`");
}

#[test]
fn deleting_a_model_that_a_test_reads_fails_the_change() {
    let test = (
        "tests/agree.sql",
        "select * from {{ ref('a') }} except select * from {{ ref('b') }}",
    );
    let project = Project::new(&[MODEL, ("models/b.sql", "select 1 as id"), test]);
    project
        .pull_request(&[("README.md", "")])
        .remove("models/b.sql");
    project
        .check()
        .exits(1)
        .says("tests/agree.sql:1")
        .says("ref('b')");
}

#[test]
fn broken_properties_are_refused_on_their_line() {
    refuses_properties("models:\n\t- name: a\n", &["models/p.yml:2", "tabs"]);
    refuses_properties(
        &UNIQUE.replace("- unique", ""),
        &["models/p.yml:5", "remove the key"],
    );
    let versions = format!(
        "models:\n  - name: a\n    versions: [{}]\n",
        "{v: 1}, ".repeat(101)
    );
    refuses_properties(&versions, &["models/p.yml:3", "at most 100"]);
    refuses_properties(
        "models:\n  name: a\n",
        &["models/p.yml:1", "must be a list"],
    );
    refuses_properties(
        "models:\n  - name: a\n  - columns: []\n",
        &["models/p.yml:3", "no `name`"],
    );
    refuses_properties(
        &UNIQUE.replace("name: id", "name: on"),
        &["models/p.yml:4", "in quotes"],
    );
    refuses_properties(
        "models:\n  - name: a\n  - name: a\n",
        &["models/p.yml:3", "models/p.yml:2", "twice"],
    );
}

#[test]
fn broken_tests_are_refused_on_their_line() {
    let with = |test: &str, cause: &str| {
        refuses_properties(&UNIQUE.replace("unique", test), &["models/p.yml:6", cause])
    };
    with("unique:", "remove the colon");
    with("accepted_values:\n            values: [1]", "not under it");
    with("unique: {config: {severity: warning}}", "`warn` or `error`");
}

#[test]
fn a_broken_graph_is_refused() {
    let reads = |name: &str| format!("select 1\nfrom {{{{ {name} }}}}");
    refuses(
        &[
            ("models/orders.sql", ""),
            ("models/b.sql", &reads("ref('order')")),
        ],
        &["models/b.sql:2", "`orders`"],
    );
    refuses(
        &[("models/b.sql", &reads("source('raw', 'x')"))],
        &["models/b.sql:2", "source('raw', 'x')"],
    );
    refuses(
        &[
            ("models/b.sql", &reads("ref('c')")),
            ("models/c.sql", &reads("ref('b')")),
        ],
        &["b → c → b"],
    );
    refuses(
        &[("models/x/a.sql", "")],
        &["models/x/a.sql", "models/a.sql", "twice"],
    );
    refuses(
        &[("models/b.sql", "{{ config(alias='a') }}")],
        &["models/b.sql", "would both be built"],
    );
    for (config, cause) in [
        ("enabled=false", "disabled"),
        ("access='private', group='g'", "private"),
    ] {
        let read = format!("{{{{ config({config}) }}}}");
        refuses(
            &[
                ("models/b.sql", &read),
                ("models/c.sql", &reads("ref('b')")),
            ],
            &["models/c.sql:2", cause],
        );
    }
}

#[test]
fn configured_paths_stay_inside_the_repository() {
    for key in ["model-paths", "macro-paths"] {
        refuses(
            &[("dbt_project.yml", &format!("name: shop\n{key}: ../home\n"))],
            &["dbt_project.yml:2", "outside"],
        );
    }
}

#[test]
fn a_version_can_be_part_of_the_name_in_a_ref() {
    let schema = "
models:
  - {name: orders, latest_version: 2, versions: [{v: 1}, {v: 2}]}
  - {name: reader, columns: [{name: id, data_tests: [{accepted_values: {values: [1]}}]}]}
unit_tests:
  - name: reads_the_first
    model: reader
    given: [{input: ref('orders.v1'), rows: [{id: 7}]}]
    expect: {rows: [{id: 7}]}
";
    let project = Project::new(&[
        ("models/orders_v1.sql", "select 1 as id"),
        ("models/orders_v2.sql", "select 2 as id"),
        ("models/reader.sql", "select id from {{ ref('orders.v1') }}"),
        ("models/schema.yml", schema),
    ]);
    project
        .run("check --all")
        .exits(0)
        .has("accepted_values_reader_id__1", "pass")
        .has("reads_the_first", "pass");
}

#[test]
fn a_change_to_dotenv_selects_the_models_that_read_it() {
    let project = Project::new(&[
        (".env", "ROWS=1\nSHADOWED=1\n"),
        (
            "models/a.sql",
            "select 1 as id from generate_series(1, {{ env_var('ROWS') }})",
        ),
        ("models/b.sql", "select {{ env_var('SHADOWED') }} as id"),
        ("models/p.yml", UNIQUE),
    ]);
    project.pull_request(&[(".env", "\u{feff}export ROWS=\"2\" # more\r\nSHADOWED=2\r\n")]);
    let run = project
        .rowcall("check --base main")
        .env("SHADOWED", "3")
        .run();
    run.exits(1)
        .has("unique_a_id", "fail 1 new")
        .did_not_run("b");
}

#[test]
fn a_profile_reads_only_a_dotenv_that_is_not_in_git() {
    let project = Project::new(&[MODEL]);
    project.write_profile("schema: \"{{ env_var('CI_SCHEMA') }}\"");
    project
        .write(&[(".env", "CI_SCHEMA=ci")])
        .run("plan --all")
        .exits(0);
    project.git("add --force .env");
    project
        .run("check --all")
        .exits(2)
        .says("`CI_SCHEMA` is not set");
}
