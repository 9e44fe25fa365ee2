//! `rowcall init`, and shell completions.

use std::process::Output;

use serde_json::{Value, json};

use crate::support::{PASSWORD, Project};

fn workflow(project: &Project, name: &str) -> Value {
    serde_saphyr::from_str(&project.read(&format!(".github/workflows/{name}.yml"))).unwrap()
}

#[test]
fn the_workflow_has_least_permissions_and_is_never_overwritten() {
    let project = Project::without_database(&[]);
    project.write(&[(
        "profiles.yml",
        "shop: {outputs: {dev: {password: \"{{ env_var('ONLY_LOCAL') }}\"}}}",
    )]);
    project
        .run("init")
        .exits(0)
        .says(".github/workflows/rowcall.yml")
        .says("ROWCALL_DATABASE");
    let written = workflow(&project, "rowcall");
    assert_eq!(
        written["permissions"],
        json!({ "contents": "read", "pull-requests": "write" })
    );
    assert_eq!(written["concurrency"]["group"], "rowcall-${{ github.ref }}");
    let step = &written["jobs"]["check"]["steps"][1];
    assert!(
        step["uses"]
            .as_str()
            .unwrap()
            .ends_with(concat!("/rowcall@v", env!("CARGO_PKG_VERSION")))
    );
    assert_eq!(
        step["with"],
        json!({ "database": "${{ secrets.ROWCALL_DATABASE }}", "fail-on": "new" })
    );
    assert_eq!(written["on"], json!(["pull_request", "merge_group"]));

    project.write(&[(".github/workflows/rowcall.yml", "ours")]);
    project.run("init").exits(2).says("exists already");
    assert_eq!(project.read(".github/workflows/rowcall.yml"), "ours");
}

#[test]
fn a_project_in_a_subfolder_is_found_with_what_its_profile_needs() {
    let project = Project::empty_folder();
    project.git("init");
    let profile = "shop:
      outputs:
        ci:
          type: snowflake
          # role: \"{{ env_var('OLD_ROLE') }}\"
          user: \"{{ env_var('SF_USER', 'ci') }}\"
          password: \"{{ env_var('DBT_ENV_SECRET_SF') }}\"
    ";
    project.write(&[
        ("data/dbt: shop/dbt_project.yml", "name: shop"),
        ("data/dbt: shop/profiles.yml", profile),
    ]);
    project.run("init").exits(0).says("DBT_ENV_SECRET_SF");
    let steps = &workflow(&project, "rowcall-data-dbt-shop")["jobs"]["check"]["steps"];
    assert!(
        steps[1]["run"]
            .as_str()
            .unwrap()
            .ends_with(" dbt-snowflake")
    );
    assert_eq!(
        steps[2]["with"],
        json!({ "project-dir": "data/dbt: shop", "target": "ci", "fail-on": "new" })
    );
    assert_eq!(
        steps[2]["env"],
        json!({
            "DBT_ENV_SECRET_SF": "${{ secrets.DBT_ENV_SECRET_SF }}",
            "SF_USER": "${{ secrets.SF_USER || 'ci' }}",
        })
    );

    project.write(&[("other/dbt_project.yml", "name: other")]);
    project.run("init").exits(2).says("--project-dir");
}

#[test]
fn a_profile_that_points_at_the_developers_machine_needs_a_url() {
    for (host, needs_url) in [
        ("localhost", true),
        ("'127.0.0.1'", true),
        ("localhost.example.com", false),
    ] {
        let project = Project::empty_folder();
        project.git("init");
        let profile = format!("shop: {{outputs: {{dev: {{type: postgres, host: {host}}}}}}}");
        project.write(&[
            ("dbt_project.yml", "name: shop"),
            ("profiles.yml", &profile),
        ]);
        assert_eq!(
            project
                .run("init")
                .exits(0)
                .terminal()
                .contains("ROWCALL_DATABASE"),
            needs_url,
            "{host}"
        );
        let step = &workflow(&project, "rowcall")["jobs"]["check"]["steps"][1];
        assert_eq!(step["with"]["database"].is_string(), needs_url, "{host}");
    }
}

fn repository(files: &[(&str, &str)]) -> Project {
    let project = Project::empty_folder();
    project.git("init");
    project.write(&[("dbt_project.yml", "{name: shop, profile: shop}")]);
    project.write(files);
    project
}

#[test]
fn the_job_gets_production_s_place_and_never_its_login() {
    let profile = r#"
other: {outputs: {ci: {type: trino, password: "{{ env_var('OTHER') }}"}}}
shop:
  target: prod
  outputs:
    dev: {type: bigquery, method: oauth, project: "{{ env_var('DEV_PROJECT') }}"}
    prod:
      type: bigquery
      project: "{{ env_var('PROD_PROJECT') }}"
      dataset: "{{ env_var('PROD_DATASET', 'analytics') }}"
      keyfile_json: {private_key: "{{ env_var('PROD_KEY') }}", client_email: "{{ env_var('ROBOT') }}"}
    github_ci:
      type: bigquery
      keyfile_json: {type: service_account, private_key: "{{ env_var('CI_KEY') }}", client_email: "{{ env_var('ROBOT') }}"}
"#;
    let project = repository(&[("profiles.yml", profile)]);
    project
        .run("init --target prod")
        .exits(2)
        .says("production's target");
    project
        .run("init")
        .exits(0)
        .hides("PROD_KEY")
        .says("CI_ROBOT");
    let steps = &workflow(&project, "rowcall")["jobs"]["check"]["steps"];
    assert_eq!(
        steps[1]["run"],
        "pipx install 'dbt-core<2' && pipx inject dbt-core dbt-bigquery"
    );
    assert_eq!(steps[2]["with"]["target"], "github_ci");
    assert_eq!(
        steps[2]["env"],
        json!({
            "CI_KEY": "${{ secrets.CI_KEY }}",
            "PROD_DATASET": "${{ secrets.PROD_DATASET || 'analytics' }}",
            "PROD_PROJECT": "${{ secrets.PROD_PROJECT }}",
            "ROBOT": "${{ secrets.CI_ROBOT }}",
        })
    );
}

#[test]
fn a_profile_with_only_production_does_not_lend_its_login() {
    let profile =
        r#"shop: {outputs: {prod: {type: TYPE, password: "{{ env_var('PROD_PASSWORD') }}"}}}"#;
    let project = repository(&[("profiles.yml", &profile.replace("TYPE", "snowflake"))]);
    project.run("init").exits(2).says("add a target `ci`");
    project.write(&[("profiles.yml", &profile.replace("TYPE", "postgres"))]);
    project.run("init").exits(0).says("ROWCALL_DATABASE");
    assert!(
        !project
            .read(".github/workflows/rowcall.yml")
            .contains("PROD_PASSWORD")
    );
}

#[test]
fn dbt_is_installed_as_the_project_pins_it() {
    for (file, command) in [
        ("uv.lock", "uv sync --frozen"),
        ("poetry.lock", "poetry install"),
        ("requirements.txt", "install -r requirements.txt"),
    ] {
        let profile = "shop: {outputs: {dev: {type: duckdb, secrets: [{type: s3}]}}}";
        let project = repository(&[("profiles.yml", profile), (file, "dbt-duckdb")]);
        project.run("init").exits(0);
        let install = &workflow(&project, "rowcall")["jobs"]["check"]["steps"][1]["run"];
        assert!(install.as_str().unwrap().contains(command), "{install}");
    }
}

#[test]
fn a_profile_elsewhere_can_be_named_and_a_pin_that_would_not_work_is_passed_over() {
    for (pins, is_told) in [("dbt-duckdb==1.4.1", true), ("dbt-core", false)] {
        let profile = "shop: {outputs: {dev: {type: duckdb}}}";
        let project = repository(&[
            ("ci/duck/profiles.yml", profile),
            ("requirements.txt", pins),
        ]);
        let run = project.run("init --profiles-dir ci/duck");
        assert_eq!(run.exits(0).terminal().contains("older than 1.8"), is_told);
        let steps = &workflow(&project, "rowcall")["jobs"]["check"]["steps"];
        assert!(steps[1]["run"].as_str().unwrap().ends_with(" dbt-duckdb"));
        assert_eq!(steps[2]["with"]["profiles-dir"], "./ci/duck");
    }
}

#[test]
fn a_personal_profile_gives_a_committed_one_that_holds_no_login() {
    let project = repository(&[("models/a.sql", "select 1")]);
    let own = "shop:
      target: dev
      outputs:
        dev: {type: snowflake, account: xy123, user: ada, authenticator: externalbrowser, database: dev, schema: mine}
        prod: {type: snowflake, account: xy123, user: deploy, password: hunter2, database: shop, schema: marts}";
    let folder = project.outside("home").join(".dbt");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("profiles.yml"), own).unwrap();
    let run = project.run("init");
    run.exits(0).hides("ROWCALL_DATABASE");
    run.says("DBT_CI_ACCOUNT, DBT_CI_USER, DBT_ENV_SECRET_CI_PRIVATE_KEY");
    let written = project.read(".github/rowcall/profiles.yml");
    for private in ["xy123", "ada", "deploy", "hunter2", "externalbrowser"] {
        assert!(!written.contains(private), "{written}");
    }
    let inputs = &workflow(&project, "rowcall")["jobs"]["check"]["steps"][2]["with"];
    assert_eq!(inputs["profiles-dir"], ".github/rowcall");
    project
        .run("plan --all --profiles-dir .github/rowcall --target ci")
        .exits(0);
}

#[test]
fn a_job_with_no_profile_is_told_production_s_schema() {
    let project = repository(&[]);
    project.run("init").exits(0).says("production-schema: NAME");
    project.remove(".github/workflows/rowcall.yml");
    let folder = project.outside("home").join(".dbt");
    std::fs::create_dir_all(&folder).unwrap();
    let own = "shop: {outputs: {prod: {type: postgres, schema: marts}}}";
    std::fs::write(folder.join("profiles.yml"), own).unwrap();
    for (call, schema) in [("init", "marts"), ("init --production-schema live", "live")] {
        project.run(call).exits(0).hides("Nothing says");
        let step = &workflow(&project, "rowcall")["jobs"]["check"]["steps"][1];
        assert_eq!(step["with"]["production-schema"], schema);
        project.remove(".github/workflows/rowcall.yml");
    }
}

#[test]
fn the_remote_tells_the_ci_system() {
    for (origin, file) in [
        ("git@gitlab.example.com:github/shop.git", ".gitlab-ci.yml"),
        (
            "https://github.com/acme/gitlab",
            ".github/workflows/rowcall.yml",
        ),
        (
            "https://acme@dev.azure.com/acme/data/_git/shop",
            ".azure-pipelines/rowcall.yml",
        ),
        (
            "git@ssh.dev.azure.com:v3/acme/data/shop",
            ".azure-pipelines/rowcall.yml",
        ),
    ] {
        let project = repository(&[]);
        project.git(&format!("remote add origin {origin}"));
        project.run("init").exits(0).says(&format!("Wrote {file}"));
    }
    let project = repository(&[(".gitlab-ci.yml", "ours")]);
    project
        .run("init")
        .exits(0)
        .says("local: .gitlab/rowcall.yml");
    assert_eq!(project.read(".gitlab-ci.yml"), "ours");
}

/// Runs a job's script, in which `curl` gets a release of the binary under test.
fn run_script(project: &Project, script: &Value, variables: &[(&str, &str)]) -> Output {
    let curl = r#"curl() {
        printf '#!/bin/sh\nexec "$BINARY" "$@"\n' >rowcall && chmod +x rowcall
        tar -czf rowcall-x86_64-unknown-linux-musl.tar.gz rowcall && rm rowcall
        sha256sum rowcall-*.tar.gz >SHA256SUMS
    }"#;
    let mut bash = project.command("bash");
    bash.args(["-ec", &format!("{curl}\n{}", script.as_str().unwrap())])
        .env("BINARY", env!("CARGO_BIN_EXE_rowcall"))
        .env("TMPDIR", project.outside("home"))
        .envs(variables.iter().copied());
    bash.output().unwrap()
}

#[test]
fn the_jobs_for_gitlab_and_azure_check_a_change_with_the_login_for_ci() {
    let project = Project::new(&[(".gitignore", "target/")]);
    let login = |schema| {
        json!({
            "type": "postgres", "host": "{{ env_var('HOST', '127.0.0.1') }}", "port": project.db().server.port,
            "user": "postgres", "password": "{{ env_var('PASS') }}", "dbname": project.db().name, "schema": schema,
        })
    };
    let profile = json!({"shop": {"outputs": {"ci": login("ci"), "prod": login("analytics")}}});
    project.commit(&[("profiles.yml", &profile.to_string())]);
    project.pull_request(&[("tests/fails.sql", "select 1 as id")]);
    project.run("init --ci gitlab").exits(0).says("CI_PASS");
    project.run("init --ci azure").exits(0).says("CI_PASS");
    let read = |path| serde_saphyr::from_str::<Value>(&project.read(path)).unwrap();
    let (gitlab, azure) = (read(".gitlab-ci.yml"), read(".azure-pipelines/rowcall.yml"));
    assert_eq!(azure["steps"][1]["env"]["PASS"], "$(CI_PASS)");
    for (script, variables, junit) in [
        (
            &gitlab["rowcall"]["script"][0],
            [("PASS", "production's"), ("CI_PASS", PASSWORD)],
            &gitlab["rowcall"]["artifacts"]["reports"]["junit"],
        ),
        (
            &azure["steps"][1]["bash"],
            [("HOST", "$(HOST)"), ("PASS", PASSWORD)],
            &azure["steps"][2]["inputs"]["testResultsFiles"],
        ),
    ] {
        let output = run_script(&project, script, &variables);
        assert_eq!(output.status.code(), Some(1), "{output:?}");
        let junit = junit.as_str().unwrap();
        assert!(project.read(junit).contains("<failure"));
        project.remove(junit);
    }
}

#[test]
fn completions_know_the_commands_and_their_options() {
    for shell in ["bash", "zsh", "fish"] {
        Project::empty_folder()
            .run(&format!("completions {shell}"))
            .exits(0)
            .says("freshness")
            .says("fail-on");
    }
}
