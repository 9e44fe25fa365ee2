//! The Action's steps, run as action.yml has them, and the manual's account of it.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use serde_json::Value;

use super::scheduled::{BREAK_ORDERS, production};
use super::{TEST, broken_shop, on_github, on_pull_request, output, pull_request_event};
use crate::support::{Call, Project, Reply, Run, Web, succeed};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const ARCHIVE: &str = "rowcall-x86_64-unknown-linux-musl.tar.gz";

fn action() -> Value {
    serde_saphyr::from_str(include_str!("../../../action.yml")).unwrap()
}

/// The step with this id. Of its expressions, inputs take `inputs` or their plain defaults, and the rest are empty.
fn step(project: &Project, id: &str, inputs: &[(&str, &str)]) -> Call {
    let action = action();
    let step = action["runs"]["steps"]
        .as_array()
        .unwrap()
        .iter()
        .find(|step| step["id"] == id)
        .unwrap();
    let value = |expression: &Value| {
        let name = expression
            .as_str()?
            .strip_prefix("${{ inputs.")?
            .strip_suffix(" }}")?;
        let default = action["inputs"][name]["default"]
            .as_str()
            .filter(|default| !default.starts_with("${{"));
        inputs
            .iter()
            .find(|input| input.0 == name)
            .map(|input| input.1)
            .or(default)
    };
    let env = step["env"]
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, it)| (name, value(it).unwrap_or_default()));
    Call::new(project.command("bash"), "-ec")
        .arg(step["run"].as_str().unwrap())
        .envs(env)
        .envs([
            ("GITHUB_ACTION_PATH", ROOT),
            ("RUNNER_OS", "Linux"),
            ("RUNNER_ARCH", "X64"),
        ])
        .env("RUNNER_TEMP", project.outside("temp"))
        .env("GITHUB_OUTPUT", project.outside("output"))
}

fn run_step(project: &Project, inputs: &[(&str, &str)]) -> Run {
    let call = step(project, "run", inputs).env("ROWCALL_BINARY", env!("CARGO_BIN_EXE_rowcall"));
    on_github(call, project, "pull_request", &pull_request_event(project)).run()
}

#[test]
fn it_needs_no_input_and_sets_every_output() {
    let project = broken_shop();
    run_step(&project, &[]).exits(1).has(TEST, "fail 1 new");
    let set = fs::read_to_string(project.outside("output")).unwrap();
    let set: Vec<_> = set
        .lines()
        .filter_map(|line| line.split('=').next())
        .collect();
    assert_eq!(
        set,
        action()["outputs"]
            .as_object()
            .unwrap()
            .keys()
            .collect::<Vec<_>>()
    );
}

#[test]
fn every_input_reaches_rowcall_as_data() {
    let project = broken_shop();
    project.write(&[
        ("ours.hbs", "Ours"),
        (
            "models/extra.sql",
            "select {{ var('note') | length }} as size",
        ),
    ]);
    let url = project.db().url();
    #[rustfmt::skip]
    let inputs = [
        ("project-dir", "."), ("profiles-dir", "."), ("target", "ci"), ("production-target", "prod"),
        ("database", &url), ("engine", "native"), ("all", "true"), ("select", "orders extra"), ("exclude", TEST),
        ("vars", "note: '$(touch ran) `touch ran`'\nother: 1"), ("fail-on", "warn, breaking"), ("diff", "false"),
        ("samples", "2"), ("show-values", "true"), ("comment", "off"), ("comment-key", "a b"),
        ("template", "ours.hbs"), ("out", "target/rowcall"), ("args", "--threads 1\n--fail-fast"),
        ("dbt", "uv run dbt"), ("production-schema", "analytics"), ("full-refresh", "orders extra"),
        ("empty", "false"), ("sample", "3 days"), ("max-time", "1h"),
        ("event-time-start", "2024-01-01"), ("event-time-end", "2024-01-02 06:00:00"),
    ];
    let run = run_step(&project, &inputs);
    run.exits(0).summary_has("Ours");
    assert_eq!(run.names(), ["extra", "orders"]);
    assert!(!project.root().join("ran").exists());

    run_step(&project, &[("command", "demo")])
        .exits(2)
        .says("'command' must be");
    run_step(&project, &[("show-values", "yes")])
        .exits(2)
        .says("'show-values' must be");
}

#[test]
fn it_cleans_and_runs_the_doctor() {
    let project = broken_shop();
    run_step(&project, &[("args", "--keep-schema")]).exits(1);
    assert_eq!(project.db().scratch_schemas(), ["rowcall_pr7_shop"]);
    run_step(&project, &[("command", "clean")]).exits(0);
    assert!(project.db().scratch_schemas().is_empty());
    run_step(&project, &[("command", "doctor")]).says("ok    login");
}

#[test]
fn it_publishes_a_saved_report() {
    let project = broken_shop();
    on_pull_request(&project, "check --out saved")
        .run()
        .exits(1);
    run_step(&project, &[("command", "report"), ("path", "saved")])
        .exits(1)
        .has(TEST, "fail");
}

/// The outputs `file` and `key` of the step that finds the previous run.
fn previous(project: &Project, event: &str, inputs: &[(&str, &str)]) -> [Option<String>; 2] {
    fs::write(project.outside("output"), "").unwrap();
    let call = step(project, "previous", inputs).env("GITHUB_EVENT_NAME", event);
    call.run().exits(0);
    ["file", "key"].map(|name| output(project, name))
}

#[test]
fn only_scheduled_and_manual_runs_carry_their_results_and_each_series_its_own() {
    let project = Project::empty_folder();
    let test = ("command", "test");
    let nightly = previous(&project, "schedule", &[test]);
    assert!(nightly[1].is_some());
    assert_eq!(previous(&project, "workflow_dispatch", &[test]), nightly);
    let other = previous(&project, "schedule", &[test, ("select", "tag:finance")]);
    assert!(other[0] != nightly[0] && other[1] != nightly[1]);
    for (event, input) in [
        ("pull_request", test),
        ("push", test),
        ("schedule", ("previous", "off")),
        ("schedule", ("command", "report")),
        ("schedule", ("base", "main")),
    ] {
        assert_eq!(previous(&project, event, &[input]), [None, None]);
    }
    assert_eq!(
        previous(&project, "push", &[("previous", "last.json")]),
        [Some("last.json".to_owned()), None]
    );
}

/// The kept file stays between the two nights, as if the cache had restored it.
#[test]
fn the_second_night_is_compared_with_the_first() {
    let project = production();
    project.sql(BREAK_ORDERS);
    let inputs = [
        ("command", "test"),
        ("freshness", "true"),
        ("fail-on", "new"),
    ];
    for (status, result) in [(1, "fail 1 new"), (0, "fail 1 existing")] {
        let [file, _] = previous(&project, "schedule", &inputs).map(Option::unwrap);
        let call = step(&project, "run", &inputs)
            .env("ROWCALL_BINARY", env!("CARGO_BIN_EXE_rowcall"))
            .env("ROWCALL_INPUT_PREVIOUS", &file);
        let run = on_github(call, &project, "schedule", &Value::Null).run();
        run.exits(status)
            .has("has_code", result)
            .has("freshness:raw.orders", "pass");
        let results = output(&project, "results").unwrap();
        let kept = project.root().join(file);
        let keep = step(&project, "keep", &[]).env("RESULTS", results);
        // In the checkout, the harness would remove the reports first.
        keep.env("KEPT", kept).current_dir("..").run().exits(0);
    }
}

/// Serves this version's release, whose binary prints `released`. `sums` may spoil the list of checksums.
fn release(project: &Project, sums: impl Fn(String) -> Option<String>) -> Web {
    project.write(&[("rowcall", "#!/bin/sh\necho released\n")]);
    let pack = format!(
        "chmod +x rowcall; tar -czf {ARCHIVE} rowcall; sha256sum {ARCHIVE} || shasum -a 256 {ARCHIVE}"
    );
    let sums = sums(succeed(project.command("sh").args(["-c", &pack]))).map(String::into_bytes);
    let archive = fs::read(project.root().join(ARCHIVE)).ok();
    let files = BTreeMap::from([(ARCHIVE, archive), ("SHA256SUMS", sums)]);
    Web::serve(move |request| {
        let name = request
            .target
            .strip_prefix(concat!("/v", env!("CARGO_PKG_VERSION"), "/"));
        name.and_then(|name| files.get(name)?.clone())
            .map_or(Reply::new(404, ""), |bytes| Reply::new(200, bytes))
    })
}

fn install(project: &Project, releases: &Web, reference: &str) -> Run {
    step(project, "install", &[("releases-url", &releases.url)])
        .env("ACTION_REF", reference)
        .run()
}

#[test]
fn it_downloads_its_own_version_whether_pinned_by_tag_or_by_commit() {
    for reference in [concat!("v", env!("CARGO_PKG_VERSION")), &"a".repeat(40)] {
        let project = Project::empty_folder();
        install(&project, &release(&project, Some), reference).exits(0);
        assert_eq!(
            succeed(&mut Command::new(output(&project, "binary").unwrap())),
            "released"
        );
        assert_eq!(output(&project, "build-key"), None);
    }
}

#[test]
fn a_download_that_cannot_be_verified_is_never_unpacked() {
    for sums in [
        None,
        Some(String::new()),
        Some(format!("{}  {ARCHIVE}\n", "0".repeat(64))),
    ] {
        let project = Project::empty_folder();
        install(&project, &release(&project, |_| sums.clone()), "main")
            .exits(2)
            .says("::error");
        assert!(!project.outside("temp/rowcall/rowcall").exists());
    }
}

#[test]
fn with_no_release_it_asks_for_a_cached_build() {
    let project = Project::empty_folder();
    install(&project, &release(&project, Some), "v99.0.0")
        .exits(0)
        .says("built from source");
    assert!(
        output(&project, "build-key")
            .unwrap()
            .starts_with("rowcall-x86_64-unknown-linux-musl-")
    );
}

#[test]
fn a_local_binary_is_taken_as_it_is() {
    let project = Project::empty_folder();
    step(
        &project,
        "install",
        &[("binary", env!("CARGO_BIN_EXE_rowcall"))],
    )
    .run()
    .exits(0);
    assert_eq!(
        output(&project, "binary").unwrap(),
        env!("CARGO_BIN_EXE_rowcall")
    );
    step(&project, "install", &[("binary", "missing")])
        .run()
        .exits(2)
        .says("'binary'");
}

#[test]
fn the_manual_lists_the_inputs_and_outputs_as_they_are() {
    let (action, manual) = (action(), include_str!("../../../docs/ci.md"));
    for (key, heading) in [("inputs", "### Inputs\n"), ("outputs", "### Outputs\n")] {
        let lines = manual.split_once(heading).unwrap().1.lines();
        let table = lines
            .skip_while(|line| !line.starts_with("| `"))
            .take_while(|line| line.starts_with('|'));
        let rows = action[key].as_object().unwrap().iter().map(|(name, it)| {
            let default = it["default"]
                .as_str()
                .map(|default| format!(" Default: `{default}`."));
            format!(
                "| `{name}` | {}{} |",
                it["description"].as_str().unwrap(),
                default.unwrap_or_default()
            )
        });
        assert_eq!(table.collect::<Vec<_>>(), rows.collect::<Vec<_>>());
    }
}
