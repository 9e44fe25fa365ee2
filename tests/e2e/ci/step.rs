//! What a run leaves with GitHub's runner: annotations, the job summary and outputs.

use std::fs;

use super::{
    BROKEN, SCHEMA, TEST, VALUE, broken_shop, on_github, on_pull_request, output,
    pull_request_event, shop,
};
use crate::support::{Project, Run};

fn commands<'a>(run: &'a Run, level: &str) -> Vec<&'a str> {
    run.stdout
        .lines()
        .filter(|line| line.starts_with(&format!("::{level} ")))
        .collect()
}

#[test]
fn a_failure_is_annotated_summarised_and_counted() {
    let project = broken_shop();
    fs::write(project.outside("summary"), "An earlier line\n").unwrap();
    let run = on_pull_request(&project, "check").run();
    run.exits(1).says(&format!(
        "::error file=models/schema.yml,line=6,title={TEST}::"
    ));
    let summary = fs::read_to_string(project.outside("summary")).unwrap();
    assert!(
        summary.starts_with("An earlier line\n") && summary.contains(VALUE),
        "{summary}"
    );
    let outputs =
        ["verdict", "failed", "new", "passed"].map(|name| output(&project, name).unwrap());
    assert_eq!(outputs, ["fail", "1", "1", "0"]);
    assert_eq!(
        fs::read_to_string(output(&project, "junit").unwrap()).unwrap(),
        run.junit
    );
}

#[test]
fn paths_lead_from_the_root_of_the_repository() {
    let project = Project::new(&[("my, dbt/dbt_project.yml", "name: inner\nprofile: shop\n")]);
    project.pull_request(&[("my, dbt/models/orders.sql", "select nonsense")]);
    let check = || {
        on_pull_request(&project, "check --profiles-dir . --project-dir")
            .arg("my, dbt")
            .run()
    };
    check()
        .exits(1)
        .says("::error file=my%2C dbt/models/orders.sql,line=1,");
    project.commit(&[(
        "my, dbt/models/orders.sql",
        "select *\nfrom {{ ref('gone') }}",
    )]);
    check()
        .exits(2)
        .says("::error file=my%2C dbt/models/orders.sql,line=2,");
    assert_eq!(output(&project, "verdict").unwrap(), "error");
}

#[test]
fn annotations_past_the_runners_limit_are_counted() {
    let tests: String = (0..14)
        .map(|n| format!("          - unique: {{name: unique_{n}}}\n"))
        .collect();
    let project = shop();
    project.pull_request(&[BROKEN, ("models/schema.yml", &format!("{SCHEMA}{tests}"))]);
    let run = on_pull_request(&project, "check").run();
    assert_eq!(commands(&run, "error").len(), 10);
    run.says("::notice title=rowcall::5 more");
}

#[test]
fn data_and_database_errors_cannot_issue_commands() {
    let project = shop();
    let value = r"E'x ##[group]a ##vso[task.debug]b\n  ::add-mask::c'";
    let model = format!("select {value}::text as code from generate_series(1, 2)");
    let test = "select * from {{ ref('orders') }} where code::int < 0";
    project.pull_request(&[("models/orders.sql", &model), ("tests/numeric.sql", test)]);
    let run = on_pull_request(&project, "check").run();
    run.exits(1).has("numeric", "error").says("add-mask");
    for line in run.terminal().lines() {
        let is_command =
            line.trim_start().starts_with("::") || line.contains("##[") || line.contains("##vso[");
        assert!(
            !is_command || line.starts_with("::error ") && !line.contains("##["),
            "{line}"
        );
    }
}

#[test]
fn values_are_shown_only_where_the_repository_is_known_to_be_private() {
    let project = broken_shop();
    let mut event = pull_request_event(&project);
    for private in [false.into(), serde_json::Value::Null] {
        event["repository"]["private"] = private;
        let run = |arguments| {
            on_github(project.rowcall(arguments), &project, "pull_request", &event).run()
        };
        run("check")
            .exits(1)
            .hides(VALUE)
            .summary_has("--show-values");
        run("check --show-values").summary_has(VALUE);
    }
    let elsewhere = |variables: &[(&str, &str)]| {
        project
            .rowcall("check --base main")
            .envs(variables.to_vec())
            .run()
    };
    elsewhere(&[("GITLAB_CI", "true"), ("CI_PROJECT_VISIBILITY", "private")]).summary_has(VALUE);
    elsewhere(&[("GITLAB_CI", "true"), ("CI_PROJECT_VISIBILITY", "public")])
        .exits(1)
        .hides(VALUE);
    for system in [
        "JENKINS_URL",
        "TF_BUILD",
        "CIRCLECI",
        "BUILDKITE",
        "BITBUCKET_BUILD_NUMBER",
    ] {
        elsewhere(&[(system, "true")]).exits(1).hides(VALUE);
    }
}
