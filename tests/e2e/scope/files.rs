//! Which files each revision has, and which files no revision may read.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::support::Project;

fn link(project: &Project, name: &str, target: impl AsRef<Path>) {
    let path = project.root().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    symlink(target, path).unwrap();
}

#[test]
fn edits_count_whether_staged_untracked_or_hidden_from_git() {
    let names =
        ["staged", "edited", "assumed", "skipped", "same"].map(|name| format!("models/{name}.sql"));
    let project =
        Project::without_database(&names.each_ref().map(|name| (name.as_str(), "select 1")));
    project.git("update-index --assume-unchanged models/assumed.sql models/same.sql");
    project.git("update-index --skip-worktree models/skipped.sql");
    for name in &names[..4] {
        project.write(&[(name, "select 2")]);
    }
    project
        .write(&[("models/new/untracked.sql", "select 1")])
        .git("add models/staged.sql");
    let edited = [
        "staged: SQL changed",
        "edited: SQL changed",
        "assumed: SQL changed",
        "skipped: SQL changed",
    ];
    project
        .plan()
        .covers(&[&edited[..], &["untracked: new"]].concat());
}

#[test]
fn line_ends_and_a_byte_order_mark_change_nothing() {
    let project =
        Project::without_database(&[("models/a.sql", "select\n1\n"), ("seeds/s.csv", "id\n1\n")]);
    project.pull_request(&[
        ("models/a.sql", "\u{feff}select\r\n1\r\n"),
        ("seeds/s.csv", "\u{feff}id\r\n1"),
    ]);
    project.plan().covers(&[]);

    project.git("checkout --quiet main");
    project.git("config core.autocrlf true");
    project
        .remove("models/a.sql")
        .remove("seeds/s.csv")
        .git("checkout --quiet .");
    assert_eq!(project.read("seeds/s.csv"), "id\r\n1\r\n");
    project.plan().covers(&[]);
}

#[test]
fn odd_names_are_followed() {
    let path = "models/caf\u{e9} \"[*]\"\t\n/:a.sql";
    let project = Project::without_database(&[(path, "select 1")]);
    project
        .pull_request(&[(path, "select 2")])
        .plan()
        .covers(&[":a: SQL changed"]);
}

#[test]
fn the_base_has_the_folders_and_links_that_the_change_replaced() {
    let project = Project::without_database(&[
        ("models/old/deep/a.sql", "select 1"),
        ("elsewhere/one.sql", "select 1"),
        ("elsewhere/two.sql", "select 2"),
    ]);
    link(&project, "models/linked.sql", "../elsewhere/one.sql");
    project
        .commit(&[])
        .remove("models/linked.sql")
        .git("rm -r --quiet models/old");
    link(&project, "models/linked.sql", "../elsewhere/two.sql");
    project.pull_request(&[("models/old", "now a file"), ("models/a.sql", "select 1")]);
    project.plan().covers(&["linked: SQL changed"]);
}

#[test]
fn a_change_to_a_local_package_or_folder_beside_the_project_is_seen() {
    let project = Project::without_database(&[
        ("dbt_project.yml", "name: kit\ntest-paths: []"),
        ("macros/one.sql", "{% macro one() %}1{% endmacro %}"),
        ("common/c.sql", "select 1"),
        (
            "tests/shop/dbt_project.yml",
            "name: shop\nmodel-paths: [models, ../../common]",
        ),
        ("tests/shop/packages.yml", "packages: [local: ../..]"),
        ("tests/shop/models/a.sql", "select {{ kit.one() }}"),
        ("tests/shop/models/b.sql", "select 1"),
    ]);
    project.pull_request(&[
        ("macros/one.sql", "{% macro one() %}2{% endmacro %}"),
        ("common/c.sql", "select 2"),
    ]);
    let plan = project.run("plan --format json --base main --project-dir tests/shop");
    plan.covers(&["a: macro `kit.one` changed", "c: SQL changed"]);
}

#[test]
fn no_link_or_path_leads_outside_the_repository() {
    let refused = |arrange: &dyn Fn(&Project)| {
        let project = Project::without_database(&[]);
        project.write(&[
            ("../private/dbt_project.yml", "name: private"),
            ("../private/models/key.sql", "Quorvane {{"),
        ]);
        arrange(&project);
        project
            .commit(&[])
            .run("plan --all")
            .exits(2)
            .says("leads outside")
            .hides("Quorvane")
            .terminal()
    };
    refused(&|project| {
        link(
            project,
            "models/a.sql",
            project.outside("private/models/key.sql"),
        )
    });
    refused(&|project| link(project, "models", "../private/models"));
    refused(&|project| link(project, "models/a.sql", "../.git/config"));
    refused(&|project| link(project, "dbt_packages/private", project.outside("private")));
    for (file, text) in [
        (
            "dbt_project.yml",
            "name: shop\nmodel-paths: [../private/models]",
        ),
        ("dbt_project.yml", "name: shop\npackages-install-path: .."),
        ("packages.yml", "packages: [local: ../private]"),
    ] {
        let message = refused(&|project| _ = project.write(&[(file, text)]));
        assert!(
            message.contains(&format!("{file}:{}", text.lines().count())),
            "{message}"
        );
    }
}

#[test]
fn a_package_that_dbt_linked_from_elsewhere_is_read() {
    let project = Project::without_database(&[("packages.yml", "packages: [local: ../kit]")]);
    project.write(&[
        ("../kit/dbt_project.yml", "name: kit"),
        ("../kit/models/a.sql", "select 1"),
    ]);
    link(&project, "dbt_packages/kit", project.outside("kit"));
    assert!(
        project
            .run("plan --all --format json")
            .scope()
            .contains_key("a")
    );
    project.plan().covers(&[]);
}

#[test]
fn a_file_that_cannot_be_text_is_named() {
    let project = Project::without_database(&[]);
    project.write_bytes("models/a.sql", b"select 1\n-- caf\xe9");
    project
        .run("plan --all")
        .exits(2)
        .says("models/a.sql:2")
        .says("UTF-8");
    fs::File::create(project.root().join("models/a.sql"))
        .unwrap()
        .set_len(1 << 32)
        .unwrap();
    project
        .run("plan --all")
        .exits(2)
        .says("models/a.sql is larger than 32 MB");
    project.remove("models/a.sql");
    link(&project, "models/a.sql", "a.sql");
    project
        .run("plan --all")
        .exits(2)
        .says("leads back to itself");
}

#[test]
fn a_sparse_checkout_must_hold_what_the_project_needs() {
    let project = Project::without_database(&[
        ("models/kept/a.sql", "select 1"),
        ("models/gone/b.sql", "select * from {{ ref('a') }}"),
        ("models/pictures/map.png", ""),
        ("seeds/s.csv", "id\n1\n"),
        ("website/index.sql", ""),
    ]);
    project.pull_request(&[
        ("models/kept/a.sql", "select 2"),
        ("seeds/s.csv", "id\n2\n"),
    ]);
    project.git("sparse-checkout set models/kept seeds");
    for run in [project.plan(), project.run("plan --all")] {
        run.exits(2)
            .says("models/gone/b.sql")
            .says("git sparse-checkout add");
    }
    project.git("sparse-checkout set models/kept models/gone");
    project.plan().exits(2).says("seeds/s.csv");
    project.git("sparse-checkout add seeds");
    project
        .plan()
        .covers(&["a: SQL changed", "b: reads `a`", "s: rows changed"]);
}

#[test]
fn a_submodule_that_the_project_needs_must_be_checked_out_and_current() {
    let shared = Project::without_database(&[("b.sql", "select 1")]);
    let project = Project::without_database(&[("models/a.sql", "select 1")]);
    let git = |arguments: &str| project.git(&format!("-c protocol.file.allow=always {arguments}"));
    for folder in ["models/shared", "website"] {
        git(&format!(
            "submodule add {} {folder}",
            shared.root().display()
        ));
    }
    project
        .commit(&[])
        .write(&[("models/shared/b.sql", "select 2")]);
    git("submodule deinit --force website");
    git("-C models/shared commit --quiet --all --message Change");
    project.plan().covers(&["b: SQL changed"]);

    project.pull_request(&[]);
    git("-C models/shared checkout --quiet HEAD~");
    project
        .plan()
        .exits(2)
        .says("models/shared, which is not at the commit")
        .says("git submodule update");
    git("submodule deinit --force models/shared");
    project
        .run("plan --all")
        .exits(2)
        .says("models/shared, which is not checked out");
}

#[test]
fn a_pointer_to_git_lfs_is_not_taken_for_the_file() {
    let pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:0123\nsize 5\n";
    for path in ["seeds/s.csv", "models/b.sql"] {
        let project = Project::without_database(&[("models/a.sql", "select 1")]);
        project.pull_request(&[(path, pointer)]);
        project.plan().exits(2).says(path).says("git lfs pull");
    }
    // Git keeps only the pointer of the base's version.
    let project = Project::without_database(&[("seeds/s.csv", pointer)]);
    project
        .write(&[("seeds/s.csv", "id\n1\n")])
        .plan()
        .covers(&["s: rows changed"]);
}
