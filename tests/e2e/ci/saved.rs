//! `rowcall report` on a saved results.json, above all after a fork's run.

use std::fs;

use serde_json::{Value, json};

use super::fake_github::FakeGitHub;
use super::{TEST, VALUE, broken_shop, on_github, on_pull_request};
use crate::support::{Project, Run};

const FORK: u64 = 99;

/// What a fork's run saved, and GitHub with that pull request open.
fn after_a_forks_run() -> (FakeGitHub, Value) {
    let (github, fork) = (FakeGitHub::new(), broken_shop());
    github.state().head = (fork.git("rev-parse pr"), FORK);
    (github, on_pull_request(&fork, "check").run().json)
}

/// The `workflow_run` job, which has no checkout.
fn follow_up(github: &FakeGitHub, saved: &Value, head: (String, u64), private: bool) -> Run {
    let job = Project::empty_folder();
    job.write(&[("saved/results.json", &saved.to_string())]);
    let run = json!({
        "head_sha": head.0, "head_repository": { "id": head.1 }, "pull_requests": [],
        "html_url": "https://git.example.com/acme/shop/actions/runs/41",
    });
    let event = json!({ "workflow_run": run, "repository": { "private": private } });
    github
        .connect(on_github(
            job.rowcall("report saved"),
            &job,
            "workflow_run",
            &event,
        ))
        .run()
}

#[test]
fn a_saved_report_gives_the_same_outputs_again() {
    let project = broken_shop();
    let first = project.check();
    let second = project.run("report target/rowcall/results.json --out again");
    second.exits(1).has(TEST, "fail 1 new").says(VALUE);
    assert_eq!(
        (&first.summary, &first.junit),
        (&second.summary, &second.junit)
    );
}

#[test]
fn a_forks_report_is_posted_with_links_from_the_event_alone() {
    let (github, mut saved) = after_a_forks_run();
    saved["about"]["file_url"] = json!("https://elsewhere.example.com/");
    saved["about"]["run_url"] = json!("https://elsewhere.example.com/");
    let head = github.state().head.clone();
    follow_up(&github, &saved, head.clone(), true)
        .exits(1)
        .hides("::error");
    let comment = github.only_comment();
    assert!(
        comment.contains(VALUE) && comment.contains(&head.0) && !comment.contains("elsewhere"),
        "{comment}"
    );
}

#[test]
fn a_report_cannot_be_aimed_at_another_pull_request() {
    let (github, mut saved) = after_a_forks_run();
    let head = github.state().head.clone();
    follow_up(&github, &saved, ("f".repeat(40), FORK), true).exits(1);
    follow_up(&github, &saved, (head.0.clone(), FORK + 1), true).exits(1);
    saved["about"]["pull_request"] = json!(8);
    follow_up(&github, &saved, head, true).exits(1);
    assert!(github.writes().is_empty());
}

#[test]
fn values_that_were_saved_in_private_are_not_published_in_public() {
    let (github, saved) = after_a_forks_run();
    let head = github.state().head.clone();
    follow_up(&github, &saved, head, false)
        .exits(1)
        .hides(VALUE);
    assert!(!github.only_comment().contains(VALUE));
}

#[test]
fn a_file_that_is_no_report_is_an_error_and_is_not_overwritten() {
    let project = Project::empty_folder();
    project.write(&[("saved/results.json", "{\"version\": ")]);
    project
        .run("report saved")
        .exits(2)
        .says("results.json")
        .junit_agrees();
    project
        .run("report missing.json")
        .exits(2)
        .says("missing.json");
    let refused = project
        .command(env!("CARGO_BIN_EXE_rowcall"))
        .args(["report", "saved", "--out", "saved"])
        .output();
    assert_eq!(refused.unwrap().status.code(), Some(2));
    assert_eq!(
        fs::read_to_string(project.root().join("saved/results.json")).unwrap(),
        "{\"version\": "
    );
}
