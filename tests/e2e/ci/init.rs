//! `rowcall init`, and shell completions.

use serde_json::{Value, json};

use crate::support::Project;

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
        json!({ "database": "${{ secrets.ROWCALL_DATABASE }}" })
    );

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
    assert_eq!(steps[2]["with"], json!({ "project-dir": "data/dbt: shop" }));
    assert_eq!(
        steps[2]["env"],
        json!({ "DBT_ENV_SECRET_SF": "${{ secrets.DBT_ENV_SECRET_SF }}" })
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
