//! Finding the base, in every shape of clone.

use std::fs;

use crate::support::{Project, Run, succeed};

/// `main` has moved on since `pr` left it, sixty commits ago.
fn diverged() -> Project {
    let project =
        Project::without_database(&[("models/a.sql", "select 1"), ("models/b.sql", "select 1")]);
    project.pull_request(&[("models/a.sql", "select 2")]);
    for _ in 0..60 {
        project.git("commit --quiet --allow-empty --message More");
    }
    project.git("checkout --quiet main");
    project
        .commit(&[("models/b.sql", "select 2")])
        .git("checkout --quiet pr");
    project
}

fn clone_of(project: &Project, options: &str) -> impl Fn(&str) -> Run {
    project.git(&format!(
        "clone --quiet {options} file://{} ../clone",
        project.root().display()
    ));
    |arguments| {
        project
            .rowcall(&format!("plan --format json {arguments}"))
            .current_dir("../clone")
            .run()
    }
}

#[test]
fn the_base_is_where_the_branch_left_the_default_branch() {
    let project = diverged();
    project.plan().covers(&["a: SQL changed"]);
    project
        .run("plan --format json")
        .covers(&["a: SQL changed"]);
}

#[test]
fn a_shallow_clone_of_one_branch_fetches_its_way_back_to_the_base() {
    let project = diverged();
    clone_of(&project, "--depth 1 --branch pr")("--base main").covers(&["a: SQL changed"]);
}

#[test]
fn a_clone_that_lacks_the_default_branch_asks_the_remote_for_it() {
    let project = diverged();
    project.git("checkout --quiet main");
    clone_of(&project, "--single-branch --branch pr")("").covers(&["a: SQL changed"]);
}

#[test]
fn a_shallow_clone_reaches_an_earlier_commit_of_its_own() {
    let project = Project::without_database(&[("models/a.sql", "select 1")]);
    project.commit(&[("models/a.sql", "select 2")]);
    clone_of(&project, "--depth 1")("--base HEAD~1").covers(&["a: SQL changed"]);
}

#[test]
fn a_base_that_cannot_be_had_is_an_error() {
    let project = diverged();
    project
        .run("plan --base mian")
        .exits(2)
        .says("`mian`")
        .says("--base");
    project
        .run("plan --base=--output=x")
        .exits(2)
        .says("cannot be fetched");

    let plan = clone_of(&project, "--depth 1 --no-single-branch --branch pr");
    project.git("-C ../clone remote set-url origin ../gone");
    plan("--base main")
        .exits(2)
        .says("shallow clone")
        .says("fetch-depth");
}

#[test]
fn outside_git_only_the_whole_project_can_be_taken() {
    let project = Project::empty_folder();
    project.write(&[
        ("dbt_project.yml", "name: shop"),
        ("models/a.sql", "select 1"),
    ]);
    project
        .plan()
        .exits(2)
        .says("not in a git repository")
        .says("--all");
    assert!(
        project
            .run("plan --all --format json")
            .scope()
            .contains_key("a")
    );

    project.git("init --quiet");
    project.plan().exits(2).says("no commit yet");
}

#[test]
fn a_project_in_a_subfolder_sees_only_its_own_changes_and_is_new_where_the_base_lacks_it() {
    let project = Project::without_database(&[
        ("old/dbt_project.yml", "name: old"),
        ("old/models/a.sql", "select 1"),
    ]);
    project.pull_request(&[
        ("models/a.sql", "select 2"),
        ("old/models/b.sql", "select 1"),
        ("data team/new/dbt_project.yml", "name: new"),
        ("data team/new/models/c.sql", "select 1"),
    ]);
    let plan = |folder| {
        project
            .rowcall("plan --format json --base main --project-dir")
            .arg(folder)
            .run()
    };
    plan("old").covers(&["b: new"]);
    plan("data team/new").covers(&["c: new"]);
}

#[test]
fn nothing_is_written_in_the_repository() {
    let project = diverged();
    // A stale index is what makes git's everyday commands write.
    project.write(&[("models/b.sql", "select 1")]);
    let index = || fs::read(project.root().join(".git/index")).unwrap();
    let before = index();
    project.plan().covers(&["a: SQL changed"]);
    assert!(index() == before, "the index was rewritten");
    assert_eq!(project.git("status --porcelain --ignored"), "");
}

#[test]
fn a_checkout_that_another_user_owns_is_read() {
    let project = diverged();
    let foreign = ("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1");
    assert!(
        !project
            .command("git")
            .arg("status")
            .envs([foreign])
            .output()
            .unwrap()
            .status
            .success()
    );
    project
        .rowcall("plan --format json --base main")
        .envs([foreign])
        .run()
        .covers(&["a: SQL changed"]);
}

#[test]
fn a_package_in_a_submodule_is_compared_with_the_commit_that_the_base_had() {
    let package = Project::without_database(&[
        ("dbt_project.yml", "name: kit"),
        ("macros/one.sql", "{% macro one() %}1{% endmacro %}"),
    ]);
    let project = Project::without_database(&[
        ("packages.yml", "packages: [local: kit]"),
        ("models/a.sql", "select {{ kit.one() }}"),
    ]);
    succeed(
        project
            .command("git")
            .args("-c protocol.file.allow=always submodule add".split(' '))
            .arg(package.root())
            .arg("kit"),
    );
    project
        .commit(&[])
        .write(&[("kit/macros/one.sql", "{% macro one() %}2{% endmacro %}")]);
    project.git("-C kit commit --quiet --all --message Change");
    project
        .pull_request(&[])
        .plan()
        .covers(&["a: macro `kit.one` changed"]);
}

#[test]
fn a_local_default_branch_that_was_moved_to_head_hides_nothing() {
    let project = diverged();
    let plan = clone_of(&project, "--branch pr");
    project.git("-C ../clone branch --force main HEAD");
    plan("--base main").covers(&["a: SQL changed"]);
    plan("--base HEAD").covers(&[]);
}
