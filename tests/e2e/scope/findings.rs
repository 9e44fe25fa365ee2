//! What a reviewer is told about the change itself.

use super::changes::replacing;
use crate::support::{Project, Run};

/// The plan for a change to the tests of one column.
fn retesting(before: &str, after: &str) -> Run {
    let yaml =
        |tests| format!("models: [{{name: a, columns: [{{name: id, data_tests: [{tests}]}}]}}]");
    let project = Project::without_database(&[
        ("models/a.sql", "select 1 as id"),
        ("models/schema.yml", &yaml(before)),
    ]);
    project
        .pull_request(&[("models/schema.yml", &yaml(after))])
        .plan()
}

#[test]
fn each_way_to_weaken_a_test_is_named_and_its_reverse_is_not() {
    let configured = |config| format!("{{not_null: {{config: {{{config}}}}}}}");
    let given = |test, arguments| format!("{{{test}: {{arguments: {{{arguments}}}}}}}");
    for (strict, lax, words) in [
        (
            configured(""),
            configured("severity: warn"),
            "severity went from error to warn",
        ),
        (configured(""), configured("enabled: false"), "now disabled"),
        (
            configured("error_if: '>= 5'"),
            configured("error_if: '>5'"),
            "`error_if` went from `>= 5` to `>5`",
        ),
        (
            configured(""),
            configured("meta: {rowcall: {mute: {reason: x, until: 2030-01-01}}}"),
            "muted until 2030-01-01",
        ),
        (
            configured(""),
            configured("where: live"),
            "only rows where `live`",
        ),
        (configured(""), configured("limit: 0"), "`limit` is too low"),
        (
            given("accepted_values", "values: [a]"),
            given("accepted_values", "values: [a, b]"),
            "now accepts the value `b`",
        ),
        (
            given("dbt_utils.not_accepted_values", "values: [a, b]"),
            given("dbt_utils.not_accepted_values", "values: [a]"),
            "no longer rejects the value `b`",
        ),
        (
            given("dbt_utils.accepted_range", "max_value: 9"),
            given("dbt_utils.accepted_range", "max_value: 10"),
            "`max_value` went from 9 to 10",
        ),
    ] {
        let weakening = retesting(&strict, &lax);
        let found = weakening.findings("test_weakened");
        assert!(
            matches!(found.as_slice(), [only] if only.contains(words)),
            "{lax}: {found:?}"
        );
        assert_eq!(weakening.findings("test_removed"), [""; 0]);
        assert_eq!(
            retesting(&lax, &strict).findings("test_weakened"),
            [""; 0],
            "{strict}"
        );
    }
}

#[test]
fn values_that_come_from_a_var_are_compared_as_rendered() {
    let files = &[
        ("dbt_project.yml", "name: shop\nvars: {states: [open]}"),
        ("models/a.sql", "select 'open' as state"),
        (
            "models/schema.yml",
            "models: [{name: a, columns: [{name: state, data_tests:
              [{accepted_values: {name: known, arguments: {values: \"{{ var('states') }}\"}}}]}]}]",
        ),
    ];
    let found = replacing(files, "[open]", "[open, held]").findings("test_weakened");
    assert_eq!(
        found,
        ["The test `known` was weakened: it now accepts the value `held`"]
    );
}

#[test]
fn a_test_is_removed_only_if_it_is_neither_renamed_nor_gone_with_its_model() {
    assert_eq!(
        retesting("unique, not_null", "not_null")
            .findings("test_removed")
            .len(),
        1
    );
    let renamed = retesting("unique", "{unique: {name: key}}");
    assert_eq!(
        renamed
            .covers(&["key: renamed from `unique_a_id`"])
            .findings("test_removed"),
        [""; 0]
    );

    let project = Project::without_database(&[
        ("models/a.sql", "select 1 as id"),
        (
            "models/a.yml",
            "models: [{name: a, columns: [{name: id, data_tests: [unique]}]}]",
        ),
    ]);
    project.remove("models/a.sql").remove("models/a.yml");
    assert!(
        project
            .pull_request(&[])
            .plan()
            .listed("findings")
            .is_empty()
    );
}

#[test]
fn a_test_that_dbt_cannot_run_fails_only_the_change_that_adds_it() {
    let column =
        |test| format!("models: [{{name: a, columns: [{{name: id, data_tests: [{test}]}}]}}]");
    let semicolon =
        "{% test odd(model, column_name) %}select * from {{ model }} where false;{% endtest %}";
    for (file, text, words) in [
        (
            "tests/t.sql",
            "select * from {{ ref('a') }} where false; -- done".to_owned(),
            "semicolon",
        ),
        ("models/a.yml", column("odd"), "semicolon"),
        (
            "models/a.yml",
            column("{unique: {config: {where: true -- all}}}"),
            "comment",
        ),
        (
            "models/a.yml",
            column("{accepted_values: {arguments: {values: [x, kid's]}}}"),
            "apostrophe",
        ),
        (
            "models/a.yml",
            column("dbt_utils.at_least_one"),
            "packages.yml",
        ),
    ] {
        let project = Project::new(&[
            ("models/a.sql", "select 'x' as id"),
            ("macros/odd.sql", semicolon),
        ]);
        project
            .pull_request(&[(file, &text)])
            .check()
            .exits(1)
            .summary_has("cannot run in dbt")
            .summary_has(words);
        project.write(&[("models/a.sql", "select 'x' as id, 1 as edited")]);
        project
            .run("check --base pr")
            .exits(0)
            .summary_has("cannot run in dbt")
            .summary_has(words);
    }
}

#[test]
fn a_changed_model_without_tests_or_without_a_tested_key_is_named() {
    let yaml = "models:
      - {name: keyed, columns: [{name: id, data_tests: [unique]}]}
      - {name: keyless, columns: [{name: id, data_tests: [not_null, {relationships: {arguments: {to: ref('bare'), field: id}}}]}]}";
    let sql = "select 1 as id";
    let files = &[
        ("models/keyed.sql", sql),
        ("models/keyless.sql", sql),
        ("models/bare.sql", sql),
        ("models/s.yml", yaml),
    ];
    let plan = replacing(files, "select 1", "select 2");
    assert_eq!(plan.findings("untested"), ["`bare` has no tests"]);
    assert_eq!(
        plan.findings("no_tested_key"),
        ["`keyless` has no test of a unique key, so repeated rows would pass"]
    );
}

#[test]
fn what_only_production_would_do_differently_is_not_checked() {
    let branch =
        |production| format!("select {{{{ {production} if target.name == 'prod' else 0 }}}}");
    let project = Project::new(&[
        (
            "dbt_project.yml",
            "name: shop\nprofile: shop\nvars: {days: 1}\non-run-end: [select 1]",
        ),
        ("models/by_var.sql", &branch("var('days')")),
        ("models/by_edit.sql", &branch("1")),
        ("models/plain.sql", "select 1"),
    ]);
    let plan = project
        .pull_request(&[
            (
                "dbt_project.yml",
                "name: shop\nprofile: shop\nvars: {days: 2}\non-run-end: [select 2]",
            ),
            ("models/by_edit.sql", &branch("2")),
            ("models/plain.sql", "select 2"),
        ])
        .plan();
    assert_eq!(plan.listed("differ_in_production"), ["by_edit", "by_var"]);
    assert_eq!(
        plan.covers(&[
            "by_edit: SQL changed",
            "by_var: var `days` changed, under the target `prod`",
            "plain: SQL changed"
        ])
        .findings("not_checked"),
        [
            "`on-run-end` changed, and `check` does not run it",
            "`by_edit` differs only under the target `prod`, and was not run in that form: SQL changed",
            "`by_var` differs only under the target `prod`, and was not run in that form: var `days` changed",
        ]
    );
}

#[test]
fn a_changed_macro_is_not_checked_unless_something_calls_it() {
    let macros = "{% macro called(flag) %}{{ 11 if flag else 12 }}{% endmacro %}
        {% macro north_rate() %}21{% endmacro %}
        {% macro generate_alias_name(custom, node) %}{{ node.name if 31 }}{% endmacro %}
        {% macro deploy() %}select 41 -- first\n{% endmacro %}
        {% macro postgres__get_create_index_sql(relation, index) %}51{% endmacro %}";
    let files = &[
        ("macros/all.sql", macros),
        ("models/a.sql", "select {{ called(true) }}"),
        ("models/b.sql", "select {{ context['north' ~ '_rate']() }}"),
    ];
    for (old, new) in [
        ("12", "13"),
        ("21", "22"),
        ("31", "32"),
        ("first", "second"),
    ] {
        assert_eq!(
            replacing(files, old, new).findings("not_checked"),
            [""; 0],
            "{old}"
        );
    }
    assert_eq!(
        replacing(files, "41", "42")
            .covers(&[])
            .findings("not_checked"),
        ["`deploy` changed, but no model, test or hook calls this macro, so it was not checked"]
    );
    // Only dbt itself can call this one, for any node.
    assert_eq!(replacing(files, "51", "52").scope().len(), 2);
}

#[test]
fn what_was_not_checked_and_a_model_that_loses_its_rows_make_the_verdict_a_warning() {
    let settings = "name: shop\nprofile: shop\non-run-end: [select 1]";
    for (file, text, heading) in [
        ("dbt_project.yml", settings, "1 change not checked"),
        (
            "models/a.sql",
            "{{ config(post_hook='create table public.log ()') }} select 1 as id",
            "1 not checked in full",
        ),
        (
            "models/a.sql",
            "select 1 as id where false",
            "1 model lost all rows",
        ),
    ] {
        let project = Project::new(&[("models/a.sql", "select 1 as id")]);
        let run = project.pull_request(&[(file, text)]).check();
        run.exits(0).says(heading).summary_has(heading);
        assert_eq!(run.json["verdict"], "warn");
    }
}

#[test]
fn a_descendant_s_sql_for_production_is_compiled_against_the_new_build() {
    let in_production = |condition| {
        format!(
            "select id from {{{{ ref('a') }}}} {{% if target.name == 'prod' %}} where {condition} {{% endif %}}"
        )
    };
    let project = Project::new(&[
        ("models/a.sql", "select 1 as id, true as live"),
        ("models/broken.sql", &in_production("live")),
        ("models/fine.sql", &in_production("id > 0")),
        ("models/foreign.sql", &in_production("only_in_production()")),
    ]);
    project
        .sql("create schema analytics; create table analytics.a as select 1 as id, true as live")
        .pull_request(&[("models/a.sql", "select 1 as id")])
        .check()
        .exits(1)
        .has("broken", "error")
        .says("its SQL for the target `prod` does not compile")
        .has("fine", "pass")
        .has("foreign", "pass")
        .says("the base's does not compile here either");
}
