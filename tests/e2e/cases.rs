//! The files under tests/cases: each a small project, a change to it, and the right result.

use std::collections::BTreeMap;
use std::fs;

use serde::Deserialize;

use crate::support::{Project, dbt};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    /// The situation and its right result.
    about: String,
    /// What dbt does.
    dbt: String,
    /// Runs first, in an empty database.
    #[serde(default)]
    sql: String,
    /// The files on `main`.
    base: BTreeMap<String, String>,
    /// Runs once production is built from `base`, for what only dbt would have done.
    #[serde(default)]
    production_sql: String,
    /// The pull request's files; null deletes one. Without it the command is `check --all`.
    head: Option<BTreeMap<String, Option<String>>>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    expect: Expected,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Expected {
    exit: i32,
    /// Name to `status [failures [baseline]]`.
    tests: BTreeMap<String, String>,
    not_run: Vec<String>,
    /// Text that must be in the terminal output; in summary.md; in no output.
    message: Vec<String>,
    summary: Vec<String>,
    absent: Vec<String>,
}

fn path_of(case: &str) -> String {
    format!("{FOLDER}/{}.yml", case.replace('_', "-"))
}

fn check(name: &str, engine: &str) {
    let case: Case = serde_saphyr::from_str(&fs::read_to_string(path_of(name)).unwrap()).unwrap();
    println!("{}\ndbt {}", case.about, case.dbt);
    let base: Vec<_> = case
        .base
        .iter()
        .map(|(path, text)| (path.as_str(), text.as_str()))
        .collect();
    let project = Project::new(&base);
    project.sql(&case.sql);
    if let Some(head) = &case.head {
        project.build_production().sql(&case.production_sql);
        for (path, text) in head {
            match text {
                Some(text) => project.write(&[(path, text)]),
                None => project.remove(path),
            };
        }
        project.pull_request(&[]);
    }
    let scope = if case.head.is_some() {
        "--base main"
    } else {
        "--all"
    };
    let call = project
        .rowcall(&format!("check {scope} --engine {engine}"))
        .env("ROWCALL_DBT", dbt())
        .envs(&case.env);
    let run = project.db().untouched_by(|| call.run());

    let expected = &case.expect;
    run.exits(expected.exit).junit_agrees();
    expected
        .tests
        .iter()
        .fold(&run, |run, (name, result)| run.has(name, result));
    expected
        .not_run
        .iter()
        .fold(&run, |run, name| run.did_not_run(name));
    expected
        .message
        .iter()
        .fold(&run, |run, text| run.says(text));
    expected
        .summary
        .iter()
        .fold(&run, |run, text| run.summary_has(text));
    expected
        .absent
        .iter()
        .fold(&run, |run, text| run.hides(text));
}

#[test]
fn every_case_file_is_listed() {
    let listed: Vec<_> = LISTED.iter().map(|name| path_of(name)).collect();
    for entry in walkdir::WalkDir::new(FOLDER).min_depth(2) {
        let path = entry.unwrap().path().display().to_string();
        assert!(
            listed.contains(&path),
            "add {path} to the list in tests/e2e/cases.rs"
        );
    }
}

/// Makes each case a test of its own.
macro_rules! cases {
    ($($group:ident { $($name:ident,)* })*) => {
        const LISTED: &[&str] = &[$($(concat!(stringify!($group), "/", stringify!($name)),)*)*];
        $(mod $group {
            $(#[test]
            fn $name() {
                super::check(concat!(stringify!($group), "/", stringify!($name)), "native");
            })*
        })*
    };
}

cases! {
    core {
        all_failures_in_one_push,
        both_test_keys,
        deleted_model_still_referenced,
        everyday_dbt_utils_tests,
        everyday_singular_tests,
        everyday_source_tests,
        freshness_empty_and_filtered,
        line_endings_only,
        nested_macro_changed,
        personal_data_is_masked,
        relationships_parent_changed,
        same_test_twice_different_where,
        schema_macro_points_at_production,
        test_config_tightened,
        tests_sharing_a_name,
        thresholds_and_limit,
        var_value_changed,
    }
    language {
        accepted_values_apostrophe,
        accepted_values_null_in_list,
        accepted_values_scalars,
        column_named_user,
        fail_calc_sum_of_no_rows,
        freshness_date_column,
        grants_and_run_end_hook,
        long_names_with_stored_failures,
        seed_bom_and_delimiter,
        seed_zeros_and_nulls,
        source_loaded_by_a_seed,
        test_sql_trailing_text,
        unit_test_on_changed_logic,
    }
    review {
        incremental_branch_broken,
        incremental_schema_change_fails,
        new_worse_or_existing,
        passes_on_no_rows,
        relationships_across_environments,
        renamed_model_orphans_tests,
        target_dependent_settings_unchanged,
        tests_removed_or_weakened,
        yaml_repeated_key,
    }
    safety {
        hook_writes_through_deferred_ref,
        nothing_writes_to_production,
        public_repository_shows_no_values,
    }
}

/// The same cases through the team's own dbt.
macro_rules! through_dbt {
    ($($group:ident { $($name:ident,)* })*) => {
        mod through_dbt {
            $($(#[test]
            fn $name() {
                super::check(concat!(stringify!($group), "/", stringify!($name)), "dbt");
            })*)*
        }
    };
}

// All the core cases but `everyday_dbt_utils_tests`, which needs the tests that only the native engine has built in.
through_dbt! {
    core {
        all_failures_in_one_push,
        both_test_keys,
        deleted_model_still_referenced,
        everyday_singular_tests,
        everyday_source_tests,
        freshness_empty_and_filtered,
        line_endings_only,
        nested_macro_changed,
        personal_data_is_masked,
        relationships_parent_changed,
        same_test_twice_different_where,
        schema_macro_points_at_production,
        test_config_tightened,
        tests_sharing_a_name,
        thresholds_and_limit,
        var_value_changed,
    }
    language {
        source_loaded_by_a_seed,
        unit_test_on_changed_logic,
    }
    review {
        incremental_branch_broken,
        new_worse_or_existing,
        relationships_across_environments,
    }
    safety {
        public_repository_shows_no_values,
    }
}
