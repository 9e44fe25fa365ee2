//! Finding the base in the kind of clone that each CI system makes.

use serde_json::{Value, json};

use super::{BROKEN, TEST, on_github, pull_request_event, shop};
use crate::support::{Project, Run};

/// A repository in which `pr` breaks a test, its last push changes only a note, and `main` has moved on with
/// somebody else's model. `merge` is what GitHub makes of the two.
struct Origin {
    project: Project,
    fork_point: String,
    main: String,
}

impl Origin {
    fn new() -> Self {
        let project = shop();
        let fork_point = project.git("rev-parse HEAD");
        project
            .pull_request(&[BROKEN])
            .commit(&[("NOTES.md", "Later")])
            .git("checkout main");
        project
            .commit(&[("models/theirs.sql", "select 1 as id")])
            .git("checkout -b merge");
        project.git("merge --no-ff --no-edit pr");
        project.git("checkout main");
        Self {
            main: project.git("rev-parse main"),
            fork_point,
            project,
        }
    }

    /// One commit of one branch, detached, as actions/checkout leaves it.
    fn checkout(&self, branch: &str) -> Project {
        let clone = Project::empty_folder();
        clone.git("init");
        clone.git(&format!(
            "remote add origin file://{}",
            self.project.root().display()
        ));
        clone.git(&format!(
            "fetch --depth=1 origin {}",
            self.project.git(&format!("rev-parse {branch}"))
        ));
        clone.git("checkout FETCH_HEAD");
        clone.write(&[("profiles.yml", &self.project.read("profiles.yml"))]);
        clone
    }

    fn on_github(&self, branch: &str, event_name: &str, event: &Value) -> Run {
        let clone = self.checkout(branch);
        on_github(clone.rowcall("check"), &clone, event_name, event).run()
    }

    /// `variables` are `NAME=value`, separated by spaces.
    fn elsewhere(&self, branch: &str, variables: &str) -> Run {
        let clone = self.checkout(branch);
        // Some agents leave the local default branch at whatever they checked out.
        clone.git("branch --force main HEAD");
        check_with(&clone, variables)
    }
}

#[track_caller]
fn assert_base(run: &Run, commit: &str) {
    run.exits(1).has(TEST, "fail 1 new").did_not_run("theirs");
    assert_eq!(run.json["about"]["base_commit"], commit);
    assert_eq!(run.json["about"]["base_label"], "main");
}

#[test]
fn a_pull_request_is_compared_with_the_merges_first_parent_although_the_event_lags() {
    let origin = Origin::new();
    let event = pull_request_event(&origin.project);
    let run = origin.on_github("merge", "pull_request", &event);
    assert_base(&run, &origin.main);
    assert_eq!(
        run.json["about"]["head_commit"],
        event["pull_request"]["head"]["sha"]
    );
}

#[test]
fn a_pull_request_checked_out_by_its_head_is_compared_with_the_merge_base() {
    let origin = Origin::new();
    assert_base(
        &origin.on_github("pr", "pull_request", &pull_request_event(&origin.project)),
        &origin.fork_point,
    );
}

#[test]
fn a_merge_group_is_compared_with_its_parent() {
    let origin = Origin::new();
    let event =
        json!({ "merge_group": { "base_sha": origin.main, "base_ref": "refs/heads/main" } });
    assert_base(
        &origin.on_github("merge", "merge_group", &event),
        &origin.main,
    );
}

fn push(reference: &str, before: &str) -> Value {
    json!({ "ref": reference, "before": before, "repository": { "default_branch": "main" } })
}

#[test]
fn a_push_to_a_topic_branch_answers_for_the_whole_branch() {
    let origin = Origin::new();
    for before in [origin.project.git("rev-parse pr~"), "0".repeat(40)] {
        assert_base(
            &origin.on_github("pr", "push", &push("refs/heads/pr", &before)),
            &origin.fork_point,
        );
    }
}

#[test]
fn a_push_to_the_default_branch_answers_for_that_push() {
    let origin = Origin::new();
    origin.project.git("merge merge");
    assert_base(
        &origin.on_github("main", "push", &push("refs/heads/main", &origin.main)),
        &origin.main,
    );
    origin
        .on_github("main", "push", &push("refs/heads/main", &"1".repeat(40)))
        .exits(2)
        .says("--all");
}

#[test]
fn a_job_with_no_change_to_compare_checks_everything() {
    let origin = Origin::new();
    origin.project.git("merge merge");
    let zeros = "0".repeat(40);
    let events = [
        ("push", push("refs/heads/main", &zeros)),
        ("push", push("refs/tags/v1", &zeros)),
    ];
    for (name, event) in events.into_iter().chain([("schedule", json!({}))]) {
        origin
            .on_github("main", name, &event)
            .exits(1)
            .has(TEST, "fail")
            .has("theirs", "pass");
    }
    origin
        .elsewhere("main", "CIRCLECI=true CIRCLE_BRANCH=main")
        .exits(1)
        .has("theirs", "pass");
}

#[test]
fn an_event_that_checks_out_the_base_is_refused_rather_than_passed() {
    let origin = Origin::new();
    origin
        .on_github(
            "main",
            "pull_request_target",
            &pull_request_event(&origin.project),
        )
        .exits(2)
        .says("workflow_run");
}

#[test]
fn gitlab_names_the_base_of_plain_and_merged_pipelines() {
    let origin = Origin::new();
    let plain = format!(
        "GITLAB_CI=true CI_MERGE_REQUEST_TARGET_BRANCH_NAME=main CI_MERGE_REQUEST_DIFF_BASE_SHA={} \
         CI_PROJECT_URL=https://git.example.com/acme/shop CI_COMMIT_SHA=abc CI_MERGE_REQUEST_TARGET_BRANCH_SHA=",
        origin.fork_point
    );
    let run = origin.elsewhere("pr", &plain);
    assert_base(&run, &origin.fork_point);
    run.summary_has("https://git.example.com/acme/shop/-/blob/abc/models/schema.yml#L6");
    assert_base(
        &origin.elsewhere("merge", &format!("{plain}{}", origin.main)),
        &origin.main,
    );
}

#[test]
fn the_other_systems_name_a_branch_or_leave_the_default_one() {
    let origin = Origin::new();
    for variables in [
        "JENKINS_URL=x CHANGE_ID=7 CHANGE_TARGET=main",
        "JENKINS_URL=x BRANCH_NAME=pr",
        "CIRCLECI=true CIRCLE_BRANCH=pr",
        "BUILDKITE=true BUILDKITE_PULL_REQUEST=7 BUILDKITE_PULL_REQUEST_BASE_BRANCH=main",
        "BUILDKITE=true BUILDKITE_PULL_REQUEST=false BUILDKITE_BRANCH=pr BUILDKITE_PIPELINE_DEFAULT_BRANCH=main",
        "GITLAB_CI=true CI_COMMIT_BRANCH=pr CI_DEFAULT_BRANCH=main",
        "TF_BUILD=True BUILD_SOURCEBRANCH=refs/heads/pr",
    ] {
        println!("{variables}");
        assert_base(&origin.elsewhere("pr", variables), &origin.fork_point);
    }
    let azure = "TF_BUILD=True SYSTEM_PULLREQUEST_TARGETBRANCH=refs/heads/main SYSTEM_PULLREQUEST_SOURCECOMMITID=";
    assert_base(
        &origin.elsewhere(
            "merge",
            &format!("{azure}{}", origin.project.git("rev-parse pr")),
        ),
        &origin.main,
    );
}

/// A full clone of a project whose default branch is `develop`, and whose last push there breaks a test.
fn clone_of_develop(origin: &Origin) -> Project {
    origin.project.git("checkout -b develop merge");
    let clone = Project::empty_folder();
    clone.git(&format!(
        "clone file://{} .",
        origin.project.root().display()
    ));
    clone.write(&[("profiles.yml", &origin.project.read("profiles.yml"))]);
    clone
}

fn check_with(clone: &Project, variables: &str) -> Run {
    let pairs = variables.split_whitespace();
    let pairs = pairs.filter_map(|pair| pair.split_once('='));
    clone.rowcall("check").envs(pairs).run()
}

#[test]
fn a_push_to_a_default_branch_of_any_name_is_checked() {
    let origin = Origin::new();
    let clone = clone_of_develop(&origin);
    for variables in [
        "CIRCLECI=true CIRCLE_BRANCH=develop",
        "TF_BUILD=True BUILD_SOURCEBRANCH=refs/heads/develop",
        "JENKINS_URL=x GIT_BRANCH=origin/develop",
        "BITBUCKET_BUILD_NUMBER=1",
    ] {
        println!("{variables}");
        check_with(&clone, variables).exits(1).has("theirs", "pass");
    }
    let since = "JENKINS_URL=x BRANCH_NAME=develop GIT_PREVIOUS_SUCCESSFUL_COMMIT";
    check_with(&clone, &format!("{since}={}", origin.main))
        .has(TEST, "fail 1 new")
        .did_not_run("theirs");
}

#[test]
fn a_reused_checkout_is_compared_with_the_remote_s_branch_as_it_is_now() {
    let origin = Origin::new();
    let clone = clone_of_develop(&origin);
    for variables in [
        "BUILDKITE=true BUILDKITE_PULL_REQUEST=7 BUILDKITE_PULL_REQUEST_BASE_BRANCH=main",
        "BITBUCKET_BUILD_NUMBER=1 BITBUCKET_PR_ID=7 BITBUCKET_PR_DESTINATION_BRANCH=main",
    ] {
        clone.git(&format!(
            "update-ref refs/remotes/origin/main {}",
            origin.fork_point
        ));
        assert_base(&check_with(&clone, variables), &origin.main);
    }
}
