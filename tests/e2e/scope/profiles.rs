//! Finding a profile, and reading its targets.

use crate::support::{Call, PASSWORD, Project};

/// A project that refuses to load, and shows its target in doing so.
fn telling() -> Project {
    let told = "{{ exceptions.raise_compiler_error([target.name, target.type, target.database, target.schema, \
        target.user, target.get('password', 'hidden')] | join('/')) }}";
    Project::without_database(&[("models/a.sql", told)])
}

fn profile(schema: &str) -> String {
    format!(
        "shop: {{target: dev, outputs: {{dev: {{type: postgres, dbname: d, schema: {schema}, user: u, password: p}}}}}}"
    )
}

#[test]
fn the_named_folder_comes_first_then_the_current_one_then_the_projects_then_home() {
    let project = telling();
    let plan = || {
        project
            .rowcall("plan --all --project-dir ../shop")
            .current_dir("../here")
    };
    project.write(&[("../here/empty", "")]);
    for (folder, schema) in [
        ("../home/.dbt", "home"),
        (".", "project"),
        ("../here", "current"),
    ] {
        project.write(&[(&format!("{folder}/profiles.yml"), &profile(schema))]);
        plan()
            .run()
            .says(&format!("dev/postgres/d/{schema}/u/hidden"));
    }
    project.write(&[("../named/profiles.yml", &profile("named"))]);
    plan()
        .env("DBT_PROFILES_DIR", project.outside("named"))
        .run()
        .says("/named/u");
    plan()
        .env("DBT_PROFILES_DIR", project.outside("home"))
        .run()
        .exits(2)
        .says("there is no profiles.yml");
}

#[test]
fn every_adapters_words_for_database_and_schema_are_read() {
    let project = telling();
    for (output, told) in [
        (
            "type: bigquery, project: p, dataset: s, user: u",
            "bigquery/p/s/u",
        ),
        (
            "type: databricks, catalog: c, schema: s, user: u, token: \"{{ env_var('UNSET') }}\"",
            "databricks/c/s/u",
        ),
        (
            "type: duckdb, path: data/lake.duckdb, user: u",
            "duckdb/lake/main/u",
        ),
    ] {
        project.write(&[(
            "profiles.yml",
            &format!("shop: {{outputs: {{default: {{{output}}}}}}}"),
        )]);
        project.run("plan --all").says(told);
    }
}

#[test]
fn an_unknown_profile_or_target_is_named_with_the_choices() {
    let project = telling();
    project.write(&[("profiles.yml", &profile("s"))]);
    project
        .run("plan --all --profile shpo")
        .exits(2)
        .says("no profile named `shpo`")
        .says("`shop`");
    project
        .run("plan --all --target ci")
        .exits(2)
        .says("no target named `ci`")
        .says("one of dev");
    project
        .run("plan --all --production-target live")
        .exits(2)
        .says("no target named `live`");
}

#[test]
fn production_is_read_without_its_credentials() {
    let project = Project::new(&[
        ("models/a.sql", "select 1 as id"),
        ("models/b.sql", "select * from {{ ref('a') }}"),
    ]);
    project.sql("create schema live; create table live.a as select 7 as id");
    project.pull_request(&[
        ("models/b.sql", "select id from {{ ref('a') }}"),
        (
            "tests/read_from_production.sql",
            "select * from {{ ref('b') }} where id <> 7",
        ),
    ]);
    let profile = r#"
shop:
  target: "{{ env_var('TARGET', 'ci') }}"
  outputs:
    ci:
      type: postgres
      host: 127.0.0.1
      port: "{{ env_var('PORT') | as_number }}"
      user: postgres
      password: "{{ env_var('DBT_ENV_SECRET_PASSWORD') }}"
      dbname: "{{ env_var('DATABASE') }}"
      schema: ci
    production:
      type: postgres
      host: "{{ env_var('LIVE_HOST') }}"
      password: "{{ env_var('DBT_ENV_SECRET_LIVE_PASSWORD') }}"
      dbname: "{{ env_var('LIVE_DATABASE') }}"
      schema: "{{ env_var('LIVE_SCHEMA') }}"
"#;
    project.write(&[("profiles.yml", profile)]);
    let check = || -> Call {
        let call = project
            .rowcall("check --base main")
            .env("PORT", project.db().server.port.to_string());
        call.env("DATABASE", &project.db().name)
    };
    check()
        .run()
        .exits(2)
        .says("DBT_ENV_SECRET_PASSWORD")
        .says("profiles.yml:10");
    let check = || check().env("DBT_ENV_SECRET_PASSWORD", PASSWORD);
    check()
        .env("LIVE_SCHEMA", "live")
        .run()
        .exits(0)
        .has("read_from_production", "pass");
    check()
        .run()
        .has("read_from_production", "fail")
        .summary_has("LIVE_SCHEMA");
}
