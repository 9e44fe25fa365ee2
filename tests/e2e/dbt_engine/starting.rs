//! Finding and starting the team's dbt, and what is said when it does not fit.

use std::fs;

use crate::support::{Engine, Project, dbt, write_script};

const MODEL: (&str, &str) = ("models/a.sql", "select 1 as id");

#[test]
fn without_dbt_the_error_says_what_to_install() {
    let project = Project::without_database(&[MODEL]);
    project.write(&[(
        "profiles.yml",
        "shop: {target: ci, outputs: {ci: {type: snowflake, database: d, schema: s}}}",
    )]);
    let run = project.run("check --all --dbt no-such-dbt");
    run.exits(2).says("pip install 'dbt-core<2' dbt-snowflake");
    let run = project
        .rowcall("check --all")
        .env("ROWCALL_DBT", dbt())
        .run();
    run.exits(2).says("lacks dbt.adapters.snowflake");
    let run = project.run("check --all --engine native");
    run.exits(2).says("the target is snowflake");
}

#[test]
fn dbt_may_be_started_by_a_tool_that_sets_up_its_environment() {
    let model = "select '{{ env_var('FROM_TOOL', 'unset') }}'::text as word";
    let project = Project::new(&[
        ("models/a.sql", model),
        (
            "tests/set.sql",
            "select * from {{ ref('a') }} where word <> 'set'",
        ),
    ])
    .through(Engine::Dbt);
    // As `uv run dbt` does, it talks, finds dbt in an environment of its own, and stays as dbt's parent.
    let tool = project.outside("a tool");
    let bin = dbt().with_file_name("");
    write_script(
        &tool,
        &format!(
            "echo Resolved 54 packages; shift; PATH='{}' FROM_TOOL=set \"$@\"; exit $?",
            bin.display()
        ),
    );
    let command = format!("'{}' run dbt", tool.display());
    let run = project
        .rowcall("check --all")
        .arg("--dbt")
        .arg(command)
        .run();
    run.exits(0).has("set", "pass");
}

#[test]
fn a_dbt_without_python_is_told_how_to_get_one_that_fits() {
    let project = Project::new(&[MODEL]).through(Engine::Adapter);
    let script = project.outside("dbt");
    for (commands, message, advice) in [
        (
            "echo 'dbt 2.0.0'",
            "as dbt v2 has none",
            "uvx --from dbt-core~=1.11.0 --with dbt-pgwire dbt",
        ),
        ("echo 'no lock file' >&2; exit 1", "failed", "pip install"),
    ] {
        write_script(&script, commands);
        let run = project
            .rowcall("check --all")
            .arg("--dbt")
            .arg(&script)
            .run();
        run.exits(2).says(message).says(advice).junit_agrees();
    }
}

#[test]
fn a_dbt_whose_private_calls_differ_is_named_with_its_version() {
    let project = Project::new(&[MODEL]).through(Engine::Dbt);
    let folder = project.outside("patch");
    fs::create_dir(&folder).unwrap();
    let patch =
        "import dbt.compilation\ndbt.compilation.Compiler.compile_node = lambda self, node: node";
    fs::write(folder.join("sitecustomize.py"), patch).unwrap();
    let call = project
        .rowcall("check --all")
        .env("ROWCALL_DBT", dbt())
        .env("PYTHONPATH", folder);
    let run = project.db().untouched_by(|| call.run());
    run.exits(2)
        .says("dbt-core 1.11.")
        .says("does not fit rowcall's calls")
        .says("uvx");
}

#[test]
fn dbt_parses_a_project_that_rowcall_cannot_load() {
    let model = |rows| {
        format!("{{{{ config(tags=['word' | urlize]) }}}} select unnest(array[{rows}]) as id")
    };
    let project = Project::new(&[
        ("models/a.sql", &model("1, 2")),
        ("models/other.sql", "select 1 as id"),
        (
            "models/schema.yml",
            "models: [{name: a, columns: [{name: id, data_tests: [unique]}]}]",
        ),
    ])
    .through(Engine::Adapter);
    project.pull_request(&[("models/a.sql", &model("1, 1"))]);
    let run = project.run("check --base main -v");
    run.says("dbt parses it")
        .exits(1)
        .has("unique_a_id", "fail 1 new")
        .did_not_run("other");
}
