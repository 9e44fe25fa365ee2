//! What a report says and weighs: sentences, causes, mutes, owners and the exit policy.

use crate::support::Project;

const TWO_NULLS: &str =
    "select * from (values (1, null), (2, null), (3, 5), (4, 5)) t (id, amount)";

fn not_null(config: &str) -> String {
    format!(
        "models: [{{name: a, meta: {{owner: finance}}, columns: [{{name: amount, data_tests: [not_null: {{config: {config}}}]}}]}}]"
    )
}

#[test]
fn each_test_is_told_in_the_reviewer_s_words_with_true_row_counts() {
    let schema = "
models:
  - name: a
    data_tests:
      - dbt_utils.expression_is_true: {arguments: {expression: id < 4}}
      - dbt_utils.equal_rowcount: {arguments: {compare_model: ref('b')}}
      - dbt_utils.unique_combination_of_columns: {arguments: {combination_of_columns: [amount]}}
    columns:
      - name: id
        data_tests:
          - relationships: {arguments: {to: ref('b'), field: id}}
          - dbt_utils.accepted_range: {arguments: {min_value: 2}}
      - name: amount
        data_tests: [unique, not_null, accepted_values: {arguments: {values: [1]}}]";
    let project = Project::new(&[
        ("models/a.sql", TWO_NULLS),
        ("models/b.sql", "select 1 as id"),
        ("models/schema.yml", schema),
    ]);
    let run = project.run("check --all");
    for sentence in [
        "`a.amount` is null in 2 of 4 rows (50%)",
        "`a.amount` has duplicates in 2 of 4 rows (50%)",
        "`a.amount` has unexpected values in 2 of 4 rows (50%)",
        "`a.id` has no match in `b.id` in 3 of 4 rows (75%)",
        "`a.id` is below `2` in 1 of 4 rows (25%)",
        "`a` breaks the rule `id < 4` in 1 of 4 rows (25%)",
        "`a` repeats a combination of `amount`",
        "`a` and `b` differ in size by 3 rows",
    ] {
        run.says(sentence);
    }
}

#[test]
fn one_upstream_mistake_is_shown_once() {
    let schema = "models: [{name: a, columns: &tested [{name: amount, data_tests: [not_null]}]}, {name: b, columns: *tested}, \
                  {name: c, columns: *tested}, {name: apart, columns: *tested}]";
    let project = Project::new(&[
        ("models/a.sql", TWO_NULLS),
        ("models/b.sql", "select * from {{ ref('a') }}"),
        ("models/c.sql", "select * from {{ ref('b') }}"),
        ("models/apart.sql", TWO_NULLS),
        ("models/schema.yml", schema),
    ]);
    let run = project.run("check --all");
    run.exits(1)
        .summary_has("4 failures")
        .summary_has("The same check fails downstream in `b` and `c`");
    run.summary_has("**`apart.amount` is null**");
    assert!(!run.summary.contains("`b.amount`"));
    assert_eq!(run.junit.matches("<failure").count(), 4);
}

#[test]
fn a_mute_holds_until_its_date_and_only_with_a_reason() {
    let project = Project::new(&[("models/a.sql", TWO_NULLS)]);
    let muted = |mute: &str| {
        project
            .write(&[(
                "models/schema.yml",
                &not_null(&format!("{{meta: {{rowcall: {{mute: {mute}}}}}}}")),
            )])
            .run("check --all")
    };
    let run = muted("{reason: the backfill is running, until: 2999-01-01}");
    run.exits(0)
        .junit_agrees()
        .has("not_null_a_amount", "fail 2")
        .summary_has("1 muted")
        .says("the backfill is running");
    muted("{reason: the backfill, until: '2020-01-31'}")
        .exits(1)
        .says("Its mute ended on 2020-01-31")
        .says("Owned by `finance`");
    muted("{until: 2999-01-01}")
        .exits(1)
        .says("needs a `reason`");
    muted("true").exits(1).says("needs a `reason`");
}

#[test]
fn junit_follows_the_exit_policy() {
    let project = Project::new(&[
        ("models/a.sql", TWO_NULLS),
        ("models/schema.yml", &not_null("{}")),
    ]);
    project.pull_request(&[("models/a.sql", &format!("{TWO_NULLS} where true"))]);
    project
        .check()
        .exits(1)
        .junit_agrees()
        .summary_has("<details open>")
        .summary_has("`--fail-on new` lets them through");
    project
        .run("check --base main --fail-on new")
        .exits(0)
        .junit_agrees()
        .summary_has("1 already failing");
    project.commit(&[("models/schema.yml", &not_null("{severity: warn}"))]);
    project.check().exits(0).junit_agrees();
    project
        .run("check --base main --fail-on warn")
        .exits(1)
        .junit_agrees();
}

#[test]
fn the_rerun_command_runs_that_test_alone() {
    let schema = "models: [{name: a, columns: [{name: amount, data_tests: [unique, not_null]}]}]";
    let project = Project::new(&[
        ("models/a.sql", "select 1 as amount"),
        ("models/schema.yml", schema),
    ]);
    let first = project.pull_request(&[("models/a.sql", TWO_NULLS)]).check();
    let command = first.result("unique_a_amount")["detail"]["rerun"]
        .as_str()
        .unwrap();
    let again = project.run(command.strip_prefix("rowcall ").unwrap());
    again
        .exits(1)
        .has("unique_a_amount", "fail 1 new")
        .did_not_run("not_null_a_amount");
}

#[test]
fn a_change_that_affects_nothing_has_one_skipped_case() {
    let project = Project::new(&[("models/a.sql", "select 1 as id")]);
    let run = project.pull_request(&[("README.md", "Hello")]).check();
    run.exits(0)
        .summary_has("This change affects no models or tests");
    assert_eq!(
        (
            run.junit.matches("<testcase").count(),
            run.junit.matches("<skipped").count()
        ),
        (1, 1)
    );
}

#[test]
fn passing_tests_take_no_lines_of_a_log() {
    let columns: Vec<String> = (0..100)
        .map(|n| format!("{{name: id + {n}, data_tests: [not_null]}}"))
        .collect();
    let schema = format!("models: [{{name: a, columns: [{}]}}]", columns.join(", "));
    let run = Project::new(&[
        ("models/a.sql", "select 1 as id"),
        ("models/schema.yml", &schema),
    ])
    .run("check --all");
    run.exits(0).says("100 passed");
    assert_eq!(run.stdout.lines().count(), 1);
}

#[test]
fn a_team_s_template_makes_the_summary() {
    let template = "{{headline}}{{#each failures}} / {{title}}{{/each}}";
    let project = Project::new(&[
        ("models/a.sql", TWO_NULLS),
        ("models/schema.yml", &not_null("{}")),
        ("own.hbs", template),
    ]);
    assert_eq!(
        project
            .run("check --all --template own.hbs")
            .exits(1)
            .summary,
        "1 failure / `a.amount` is null"
    );
}

#[test]
fn failures_do_not_each_repeat_a_long_model() {
    let padding = format!("select '{}' as padding", "x".repeat(100_000));
    let columns: Vec<String> = (0..40).map(|n| format!("c{n}")).collect();
    let nulls = format!("null::int as {}", columns.join(", null::int as "));
    let tests = columns.join(", data_tests: [not_null]}, {name: ");
    let project = Project::new(&[
        (
            "models/a.sql",
            &format!("select {nulls} from ({padding}) p"),
        ),
        (
            "models/schema.yml",
            &format!("models: [{{name: a, columns: [{{name: {tests}, data_tests: [not_null]}}]}}]"),
        ),
    ]);
    let run = project.run("check --all");
    run.exits(1).junit_agrees();
    for file in ["junit.xml", "results.json"] {
        let bytes = project.read(&format!("target/rowcall/{file}")).len();
        assert!(bytes < 1_300_000, "{file} has {bytes} bytes");
    }
    assert!(run.results()[0]["detail"]["reproduce"].is_string());
    let last = &run.results()[39];
    assert!(last["detail"]["reproduce"].is_null());

    let name = last["name"].as_str().unwrap();
    let alone = project.run(&format!("check --all --select {name}"));
    assert!(alone.result(name)["detail"]["reproduce"].is_string());
}
