//! rowcall inside a CI system: the base, the comment, the runner's files, the webhook and the Action.

mod action;
mod base;
mod comment;
mod comment_elsewhere;
mod doctor;
mod fake_github;
mod fake_hosts;
mod init;
mod saved;
mod scheduled;
mod step;
mod webhook;

use std::fs;

use serde_json::{Value, json};

use crate::support::{Call, Project};

const SCHEMA: &str = "models:
  - name: orders
    columns:
      - name: code
        data_tests:
          - unique
";
const SOUND: (&str, &str) = ("models/orders.sql", "select reverse('tauqmuk') as code");
const BROKEN: (&str, &str) = (
    "models/orders.sql",
    "select reverse('tauqmuk') as code from generate_series(1, 2)",
);
const MENDED: (&str, &str) = ("models/orders.sql", "select 'quince' as code");
/// The value in the failing rows. No SQL spells it, so it can only have come from the database.
const VALUE: &str = "kumquat";
const TEST: &str = "unique_orders_code";

fn shop() -> Project {
    Project::new(&[SOUND, ("models/schema.yml", SCHEMA)])
}

/// A pull request that makes [`TEST`] fail.
fn broken_shop() -> Project {
    let project = shop();
    project.pull_request(&[BROKEN]);
    project
}

/// The event for pull request 7 of a private repository, whose head is checked out.
fn pull_request_event(project: &Project) -> Value {
    json!({
        "number": 7,
        "pull_request": {
            "number": 7,
            "head": { "ref": "pr", "sha": project.git("rev-parse pr"), "repo": { "id": 1 } },
            "base": { "ref": "main", "sha": project.git("rev-list --max-parents=0 main") },
        },
        "repository": { "private": true, "default_branch": "main" },
    })
}

/// The call as a step of a GitHub job, with no token. The runner's files are `output` and `summary` beside the checkout.
fn on_github(call: Call, project: &Project, event_name: &str, event: &Value) -> Call {
    fs::write(project.outside("event.json"), event.to_string()).unwrap();
    call.envs([
        ("GITHUB_ACTIONS", "true"),
        ("GITHUB_EVENT_NAME", event_name),
        ("GITHUB_REPOSITORY", "acme/shop"),
    ])
    .envs([
        ("GITHUB_SERVER_URL", "https://git.example.com"),
        ("GITHUB_RUN_ID", "42"),
    ])
    .env("GITHUB_EVENT_PATH", project.outside("event.json"))
    .env("GITHUB_OUTPUT", project.outside("output"))
    .env("GITHUB_STEP_SUMMARY", project.outside("summary"))
}

fn on_pull_request(project: &Project, arguments: &str) -> Call {
    on_github(
        project.rowcall(arguments),
        project,
        "pull_request",
        &pull_request_event(project),
    )
}

/// The last value that a step gave an output.
fn output(project: &Project, name: &str) -> Option<String> {
    let outputs = fs::read_to_string(project.outside("output")).unwrap_or_default();
    outputs
        .lines()
        .rev()
        .find_map(|line| Some(line.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
}
