//! What dbt refuses to parse, held against dbt itself in both directions, and what a refusal does to a pull request.

use std::collections::BTreeMap;
use std::fs::File;

use serde::Deserialize;

use crate::support::{Project, dbt, succeed};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/refusals");

#[derive(Deserialize)]
struct Edits {
    refused: Vec<[String; 4]>,
    accepted: Vec<[String; 3]>,
    accepted_later: Vec<[String; 3]>,
}

fn read<T: serde::de::DeserializeOwned>(name: &str) -> T {
    serde_saphyr::from_reader(File::open(format!("{FOLDER}/{name}")).unwrap()).unwrap()
}

/// The sample project, with the edit in its work tree.
fn edited([file, old, new]: [&String; 3]) -> Project {
    let files: BTreeMap<String, String> = read("project.yml");
    let files: Vec<_> = files
        .iter()
        .map(|(name, text)| (name.as_str(), text.as_str()))
        .collect();
    let project = Project::without_database(&files);
    let text = if old.is_empty() {
        new.clone()
    } else {
        let text = project.read(file);
        assert!(text.contains(old), "{file} has no {old}");
        text.replacen(old, new, 1)
    };
    project.write(&[(file, &text)]);
    project
}

/// dbt's message for each project that it refuses.
fn ask_dbt(projects: &[Project]) -> Vec<Option<String>> {
    let first = &projects[0];
    let folders: Vec<_> = projects
        .iter()
        .map(|project| project.root().display().to_string())
        .collect();
    std::fs::write(first.outside("folders"), folders.join("\n")).unwrap();
    let mut python = first.command(dbt().with_file_name("python"));
    python
        .arg(format!("{FOLDER}/ask_dbt.py"))
        .stdin(File::open(first.outside("folders")).unwrap());
    let answers = succeed(&mut python);
    answers
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn rowcall_refuses_the_edits_that_dbt_refuses_and_no_others() {
    let edits: Edits = read("edits.yml");
    // Each edit, whether dbt refuses it, and the place at which rowcall must.
    let mut cases = Vec::new();
    for [place, file, old, new] in &edits.refused {
        cases.push(([file, old, new], true, Some(place)));
    }
    cases.extend(
        edits
            .accepted
            .iter()
            .map(|edit| (edit.each_ref(), false, None)),
    );
    cases.extend(
        edits
            .accepted_later
            .iter()
            .map(|edit| (edit.each_ref(), true, None)),
    );
    let projects: Vec<_> = cases.iter().map(|(edit, ..)| edited(*edit)).collect();
    let answers = ask_dbt(&projects);
    assert_eq!(answers.len(), cases.len());

    let mut differences = Vec::new();
    for (((edit, dbt_refuses, place), project), answer) in cases.iter().zip(&projects).zip(answers)
    {
        if answer.is_some() != *dbt_refuses {
            differences.push(format!("{edit:?}: dbt says {answer:?}"));
        }
        let run = project.run("plan --base main");
        let is_right = match place {
            Some(place) => {
                run.status == Some(2) && run.terminal().contains(&format!("at {place}\n"))
            }
            None => run.status == Some(0),
        };
        if !is_right {
            differences.push(format!("{edit:?}: rowcall says {}", run.terminal()));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

const MODELS: [(&str, &str); 2] = [
    ("models/a.sql", "select 1 as id"),
    ("models/b.sql", "select 1 as id"),
];

#[test]
fn what_the_base_already_has_stops_no_pull_request() {
    let empty = |name: &str| format!("models:\n  - name: {name}\n    description:\n");
    let project = Project::without_database(&[MODELS[0], MODELS[1], ("models/a.yml", &empty("a"))]);
    project.pull_request(&[("models/b.yml", &empty("b"))]);
    project
        .run("plan --base main")
        .exits(0)
        .says("your dbt may accept");
    project
        .run("plan --all")
        .exits(2)
        .says("models/a.yml:3")
        .says("models/b.yml:3");
    project.write(&[("models/b.sql", "{{ config(group='g') }} select 1")]);
    project
        .run("plan --base main")
        .exits(2)
        .says("the group `g` is not defined");
}

#[test]
fn a_project_for_dbt_v2_is_not_held_to_the_keys_of_v1() {
    let settings = "name: shop\nrequire-dbt-version: '>=2.0.0'\n";
    let project = Project::without_database(&[MODELS[0], ("dbt_project.yml", settings)]);
    project.pull_request(&[("dbt_project.yml", &format!("{settings}new-key: 1\n"))]);
    project.run("plan --base main").exits(0);
    project.run("plan --all").exits(0);
}

#[test]
fn a_fault_that_dbt_confines_to_one_node_is_an_error_of_that_node_in_scope() {
    let properties = "
models:
  - name: a
    columns:
      - name: id
        data_tests:
          - not_null
          - uniqe
          - unique: {name: listed, arguments: [1]}
          - unique: {name: stored, config: {store_failures_as: file}}
unit_tests:
  - {name: fed, model: a, given: [{input: ref('gone'), rows: []}], expect: {rows: [{id: 1}]}}
";
    let project = Project::new(&[
        MODELS[0],
        MODELS[1],
        ("models/p.yml", properties),
        ("dependencies.yml", "projects: [{name: finance}]"),
        (
            "models/across.sql",
            "select * from {{ ref('finance', 'ledger') }}",
        ),
    ]);
    project.pull_request(&[("models/b.sql", "select 2 as id")]);
    project.check().exits(0);
    let run = project.run("check --all");
    run.exits(1)
        .has("not_null_a_id", "pass")
        .says("did you mean `unique`?")
        .says("the project `finance`");
    for name in ["uniqe_a_id", "listed", "stored", "fed", "across"] {
        run.has(name, "error");
    }
}

#[test]
fn deleting_the_macro_of_a_test_fails_the_change() {
    let project = Project::new(&[
        MODELS[0],
        (
            "macros/own.sql",
            "{% test own(model) %}select 1 where false{% endtest %}",
        ),
        ("models/p.yml", "models: [{name: a, data_tests: [own]}]"),
    ]);
    project.pull_request(&[("macros/own.sql", "")]);
    project.check().exits(1).has("own_a_", "error");
}
