//! Input past the stated limits is refused, and large data stays in the database, all under caps on memory and time.

use std::os::unix::fs::symlink;

use crate::support::{Call, Project, Run};

/// `check --all` with this much memory for data, and a cap on processor time.
fn capped(project: &Project, megabytes: usize) -> Run {
    let mut shell = project.command("sh");
    let caps = format!(
        "ulimit -d {}; ulimit -t 300; exec \"$0\" \"$@\"",
        megabytes << 10
    );
    shell.args(["-c", &caps, env!("CARGO_BIN_EXE_rowcall")]);
    Call::new(shell, "check --all --threads 2").run()
}

#[test]
fn runaway_input_is_refused_by_name() {
    let laughs: String = (1..30)
        .map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1))
        .collect();
    let doubling = |start: &str, double: &str| {
        format!(
            "{{% set n = namespace(v={start}) %}}{{% for i in range(99) %}}{{% set n.v = {double} %}}{{% endfor %}}{{{{ n.v }}}}"
        )
    };
    let project = Project::new(&[(
        "macros/again.sql",
        "{% macro again() %}{{ again() }}{% endmacro %}",
    )]);
    for (file, text) in [
        ("models/a.sql", " ".repeat(33 << 20)),
        ("models/a.yml", format!("a0: &a0 ha\n{laughs}")),
        ("models/a.yml", format!("a: {}", "[".repeat(100_000))),
        (
            "models/a.sql",
            format!("{{{{ {}1{} }}}}", "(".repeat(100_000), ")".repeat(100_000)),
        ),
        ("models/a.sql", "{% if true %}".repeat(100_000)),
        ("models/a.sql", "{{ again() }}".into()),
        (
            "models/a.sql",
            "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}".into(),
        ),
        (
            "models/a.sql",
            "{% for a in range(99999) %}{{ 'x' * 99999 }}{% endfor %}".into(),
        ),
        ("models/a.sql", "{{ 'x' * 10 ** 12 }}".into()),
        ("models/a.sql", doubling("'x'", "n.v ~ n.v")),
        ("models/a.sql", doubling("[1]", "n.v + n.v")),
    ] {
        capped(project.write(&[(file, &text)]), 1_000)
            .exits(2)
            .says(file)
            .junit_agrees();
        project.remove(file);
    }
}

#[test]
fn a_template_cannot_fetch_a_huge_result() {
    let query = "{% do run_query('select repeat(n::text, 1000) from generate_series(1, 100000) n') %} select 1 as id";
    capped(&Project::new(&[("models/a.sql", query)]), 400)
        .has("a", "error")
        .says("64 MB");
}

#[test]
fn many_rows_huge_cells_and_many_columns_stay_in_the_database() {
    let columns: Vec<_> = (0..1_600).map(|number| format!("1 as c{number}")).collect();
    let project = Project::new(&[
        ("models/long.sql", "select n / 2 as id, null::int as gap from generate_series(0, 499999) n"),
        ("models/fat.sql", "select n as id, repeat('x', 1 << 20) as body from generate_series(1, 300) n"),
        ("models/wide.sql", &format!("select {} from generate_series(1, 2)", columns.join(", "))),
        (
            "models/schema.yml",
            "models:
              - {name: long, columns: [{name: id, data_tests: [unique]}, {name: gap, data_tests: [not_null]}]}
              - {name: fat, columns: [{name: body, data_tests: [{accepted_values: {values: [a]}}]}]}
              - {name: wide, columns: [{name: c1599, data_tests: [unique]}]}",
        ),
        ("tests/all_fat.sql", "select * from {{ ref('fat') }}"),
        ("tests/all_wide.sql", "select * from {{ ref('wide') }}"),
        ("tests/quotes_fat.sql", "select * from {{ ref('fat') }} where body::int = 0"),
    ]);
    let run = capped(&project, 200);
    run.has("unique_long_id", "fail 250000")
        .has("not_null_long_gap", "fail 500000")
        .has("all_fat", "fail 300");
    run.has("unique_wide_c1599", "fail 1")
        .has("all_wide", "fail 2")
        .has("quotes_fat", "error")
        .junit_agrees();
    for output in [
        &run.terminal(),
        &run.summary,
        &run.junit,
        &run.json.to_string(),
    ] {
        assert!(
            output.len() < 200_000,
            "an output has {} bytes",
            output.len()
        );
    }
}

#[test]
fn links_and_configured_paths_do_not_reach_outside_the_repository() {
    let project = Project::new(&[("tests/shown.sql", "select 1")]);
    project.write(&[
        ("../private/key.sql", "select 'dusk-lantern' as said"),
        ("../private/key.csv", "a\ndusk-lantern,1\n"),
    ]);
    let check = || project.run("check --all --show-values");
    for (target, link) in [
        ("private", "tests/linked"),
        ("private", "seeds"),
        ("private/key.sql", "tests/key.sql"),
    ] {
        symlink(project.outside(target), project.root().join(link)).unwrap();
        check().hides("dusk-lantern").did_not_run("key");
        project.remove(link);
    }
    for path in [
        "../private".to_owned(),
        project.outside("private").display().to_string(),
    ] {
        project.write(&[(
            "dbt_project.yml",
            &format!("name: shop\nprofile: shop\ntest-paths: ['{path}']\n"),
        )]);
        check().exits(2).says("private").hides("dusk-lantern");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn runaway_templates_are_refused_under_a_limit_on_memory() {
    let project = Project::without_database(&[]);
    for step in ["'x' * 6 * 10 ** 7", "[kept, 'x' * 10 ** 7]"] {
        for n in 0..4 {
            let model = format!(
                "{{% set kept = [] %}}{{% for i in range(9999) %}}{{% do kept.append({step}) %}}{{% endfor %}} select {n}"
            );
            project.write(&[(&format!("models/m{n}.sql"), &model)]);
        }
        let mut shell = project.command("sh");
        shell.args(["-c", "ulimit -v 2000000 && exec \"$0\" plan --all"]);
        shell.arg(env!("CARGO_BIN_EXE_rowcall"));
        let output = shell.env("RAYON_NUM_THREADS", "4").output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(2), "{said}");
        assert!(said.contains("a recursion that runs away"), "{said}");
    }
}
