//! Installing packages, from a hub on loopback and from git repositories on disk.

use std::sync::{Arc, OnceLock};

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;
use tar::{EntryType, Header};

use crate::support::{Files, Project, Reply, Run, Web, free_port};

/// Each package's name, version, the dbt that it requires, and its own listing.
const RELEASES: &[(&str, &str, &str, &str)] = &[
    ("kit", "1.0.0", ">=1.0.0", ""),
    ("kit", "1.9.0", ">=1.0.0", ""),
    ("kit", "1.10.0", ">=1.0.0", ""),
    ("kit", "1.11.0-b1", ">=1.0.0", ""),
    ("kit", "1.12.0", ">=3.0.0", ""),
    ("kit", "2.0.0", ">=1.0.0", ""),
    (
        "suite",
        "0.1.0",
        ">=1.0.0",
        "{package: acme/kit, version: '<1.10.0'}",
    ),
];

/// A package with the macro `version()`.
fn package(name: &str, version: &str, listing: &str) -> [(&'static str, String); 3] {
    [
        ("dbt_project.yml", format!("name: {name}")),
        (
            "macros/version.sql",
            format!("{{% macro version() %}}'{version}'{{% endmacro %}}"),
        ),
        ("packages.yml", format!("packages: [{listing}]")),
    ]
}

/// Names are written as given, which the archive library would refuse to do for some.
fn archive(entries: impl IntoIterator<Item = (EntryType, String, String)>) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (kind, name, text) in entries {
        let mut header = Header::new_old();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(kind);
        header.set_mode(0o644);
        let body = if kind.is_symlink() {
            header.set_link_name(&text).map(|()| "").unwrap()
        } else {
            &text
        };
        header.set_size(body.len() as u64);
        header.set_cksum();
        archive.append(&header, body.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

fn entries(name: &str, version: &str, listing: &str) -> Vec<(EntryType, String, String)> {
    package(name, version, listing)
        .map(|(file, text)| {
            (
                EntryType::Regular,
                format!("dbt-{name}-{version}/{file}"),
                text,
            )
        })
        .into()
}

fn hub() -> Web {
    let address = Arc::new(OnceLock::<String>::new());
    let url = address.clone();
    let hub = Web::serve(move |request| {
        let asked = |(name, ..): &&(&str, &str, &str, &str)| {
            request.target == format!("/api/v1/acme/{name}.json")
        };
        let versions = RELEASES.iter().filter(asked).map(|(name, version, dbt, _)| {
            let downloads = json!({"tarball": format!("{}/{name}/{version}", url.wait()), "format": "tgz", "sha1": ""});
            let release = json!({
                "id": format!("acme/{name}/{version}"), "name": name, "version": version, "packages": [],
                "require_dbt_version": [dbt], "works_with": [], "downloads": downloads,
            });
            (version.to_string(), release)
        });
        let versions: serde_json::Map<_, _> = versions.collect();
        match RELEASES
            .iter()
            .find(|(name, version, ..)| request.target == format!("/{name}/{version}"))
        {
            Some((name, version, _, listing)) => {
                Reply::new(200, archive(entries(name, version, listing)))
            }
            None if versions.is_empty() => Reply::new(404, "Not found"),
            None => Reply::json(
                200,
                &json!({"name": "kit", "namespace": "acme", "latest": "2.0.0", "versions": versions}),
            ),
        }
    });
    address.set(hub.url.clone()).unwrap();
    hub
}

/// A project with one model that uses `kit`, and one that does not.
fn listing(packages: &str) -> Project {
    Project::without_database(&[
        ("packages.yml", &format!("packages: [{packages}]")),
        (".gitignore", "dbt_packages/\ntarget/"),
        ("models/a.sql", "select {{ kit.version() }}"),
        ("models/b.sql", "select 1"),
    ])
}

fn plan(project: &Project, hub: &str, scope: &str) -> Run {
    project
        .rowcall(&format!("plan --format json {scope}"))
        .env("DBT_PACKAGE_HUB_URL", format!("{hub}/"))
        .run()
}

fn nowhere() -> String {
    format!("http://127.0.0.1:{}", free_port())
}

fn put(project: &Project, folder: &str, files: [(&str, String); 3]) {
    for (file, text) in files {
        project.write(&[(&format!("{folder}/{file}"), &text)]);
    }
}

#[track_caller]
fn assert_kit(project: &Project, version: &str) {
    assert_eq!(
        project.read("dbt_packages/kit/macros/version.sql"),
        package("kit", version, "")[1].1
    );
}

#[test]
fn the_newest_release_that_meets_every_requirement_is_installed_once() {
    let hub = hub();
    for (packages, version) in [
        ("{package: acme/kit, version: 1.9.0}", "1.9.0"),
        (
            "{package: acme/kit, version: ['>=1.0.0', '<2.0.0']}",
            "1.10.0",
        ),
        (
            "{package: acme/kit, version: '<2.0.0', install_prerelease: true}",
            "1.11.0-b1",
        ),
        ("{package: acme/suite, version: 0.1.0}", "1.9.0"),
        (
            "{package: acme/kit, version: '>=1.0.0'}, {package: acme/suite, version: 0.1.0}",
            "1.9.0",
        ),
    ] {
        let project = listing(packages);
        plan(&project, &hub.url, "--base main").covers(&[]);
        assert_kit(&project, version);
        let asked = hub.requests().len();
        plan(&project, &hub.url, "--base main").covers(&[]);
        assert_eq!(hub.requests().len(), asked, "{packages}");
        assert_eq!(
            project.git("status --porcelain --ignored"),
            "!! dbt_packages/"
        );
    }
}

#[test]
fn a_lock_pins_the_listing_that_dbt_made_it_for() {
    let hub = hub();
    let project = listing("{package: acme/kit, version: ['>=1.0.0', '<2.0.0']}");
    let lock = "packages: [{name: kit, package: acme/kit, version: 1.0.0}]\nsha1_hash: ee8d03b6e840d6750169788e08adb84d125d5ea0";
    plan(
        project.commit(&[("package-lock.yml", lock)]),
        &hub.url,
        "--all",
    )
    .exits(0);
    assert_kit(&project, "1.0.0");

    project.pull_request(&[(
        "packages.yml",
        "packages: [{package: acme/kit, version: ['>=1.0.0', '<3.0.0']}]",
    )]);
    plan(&project, &hub.url, "--base main").covers(&["a: macro `kit.version` changed"]);
    assert_kit(&project, "2.0.0");
    project
        .rowcall("check --base main --database embedded")
        .env("DBT_PACKAGE_HUB_URL", format!("{}/", hub.url))
        .run()
        .summary_has("The package `kit` goes from `1.0.0` to");
}

#[test]
fn what_was_installed_by_hand_needs_no_network_until_a_change_asks_for_another_version() {
    let project = listing(
        "{package: acme/kit, version: 1.0.0}, {git: ../no-such/other-name.git, revision: v1}",
    );
    put(
        &project,
        "dbt_packages/kit",
        package("kit", "by hand", "{package: acme/absent, version: 1.0.0}"),
    );
    put(
        &project,
        "dbt_packages/extras",
        package("extras", "by hand", ""),
    );
    project
        .commit(&[(".gitignore", "")])
        .git("rm -r --quiet --cached dbt_packages");
    project.git("commit --quiet --message Untrack");
    plan(&project, &nowhere(), "--base main").covers(&[]);

    project.write(&[(
        "packages.yml",
        &project.read("packages.yml").replace("1.0.0", "2.0.0"),
    )]);
    plan(&project, &nowhere(), "--base main")
        .exits(2)
        .says("cannot install acme/kit")
        .says("cannot be reached");
    plan(&project, &hub().url, "--base main").covers(&["a: macro `kit.version` changed"]);
    assert_kit(&project, "2.0.0");
}

#[test]
fn a_package_that_is_no_longer_listed_is_no_longer_there() {
    let hub = hub();
    let project = listing("{package: acme/kit, version: 1.0.0}");
    plan(&project, &hub.url, "--all").exits(0);
    project.pull_request(&[
        ("packages.yml", "packages: []"),
        ("models/a.sql", "select 1"),
    ]);
    plan(&project, &hub.url, "--base main").covers(&["a: SQL changed"]);
    assert!(!project.root().join("dbt_packages/kit").exists());
}

#[test]
fn git_gives_a_tag_a_commit_or_the_default_branch_from_a_subdirectory() {
    let source = Project::without_database(&[]);
    for version in ["first", "second"] {
        put(&source, "kit", package("kit", version, ""));
        source.commit(&[]).git(&format!("tag {version}"));
    }
    let entry = |revision: &str| {
        format!(
            "{{git: '{}', subdirectory: kit, revision: {revision}}}",
            source.root().display()
        )
    };
    let first = source.git("rev-parse first");
    for (revision, version) in [
        ("first", "first"),
        (&format!("'{first}'"), "first"),
        (&format!("'{}'", &first[..8]), "first"),
        ("null", "second"),
    ] {
        let project = listing(&entry(revision));
        project.plan().covers(&[]);
        assert_kit(&project, version);
    }

    let project = listing(&entry("first"));
    project.remove("packages.yml").pull_request(&[(
        "dependencies.yml",
        &format!("packages: [{}]", entry("second")),
    )]);
    project.plan().covers(&["a: macro `kit.version` changed"]);
    listing(&entry("third"))
        .plan()
        .exits(2)
        .says("packages.yml:1")
        .says("third");
}

#[test]
fn an_archive_stays_in_its_folder_and_its_token_out_of_messages() {
    let install = |extra: (EntryType, &str, &str)| {
        let extra = (extra.0, extra.1.to_owned(), extra.2.to_owned());
        let body = archive([extra].into_iter().chain(entries("kit", "packed", "")));
        let server = Web::serve(move |_| Reply::new(200, body.clone()));
        let project = listing(&format!(
            "{{tarball: \"{}/kit?t={{{{ env_var('DBT_ENV_SECRET_T') }}}}\", name: kit}}",
            server.url
        ));
        let run = project
            .rowcall("plan --all")
            .env("DBT_ENV_SECRET_T", "Quorvane")
            .run();
        assert_eq!(server.requests()[0].target, "/kit?t=Quorvane");
        run.hides("Quorvane");
        (project, run)
    };
    let (project, run) = install((EntryType::Regular, "../../../escaped.sql", "select 1"));
    run.exits(2).says("outside its folder");
    assert_eq!(project.git("status --porcelain --ignored"), "");

    let (project, run) = install((
        EntryType::Symlink,
        "dbt-kit-packed/macros",
        "../../../../models",
    ));
    run.exits(0);
    assert_kit(&project, "packed");
    assert!(!project.root().join("dbt_packages/kit/macros").is_symlink());
    assert!(
        !project
            .read("dbt_packages/kit/.rowcall-package.json")
            .contains("Quorvane")
    );
}

#[test]
fn the_built_in_tests_stand_in_for_dbt_utils_alone_when_the_hub_is_away() {
    let files: Files = &[
        (
            "packages.yml",
            "packages: [{package: dbt-labs/dbt_utils, version: 1.3.0}]",
        ),
        ("models/a.sql", "select null::int as id"),
        (
            "models/a.yml",
            "models: [{name: a, columns: [{name: id, data_tests: [dbt_utils.at_least_one]}]}]",
        ),
    ];
    let project = Project::new(files);
    let check = || {
        project
            .rowcall("check --all")
            .env("DBT_PACKAGE_HUB_URL", nowhere())
            .run()
    };
    check()
        .has("dbt_utils_at_least_one_a_id", "fail")
        .summary_has("own tests stand in")
        .hides("does not list");
    assert!(!project.root().join("dbt_packages").exists());

    project.write(&[(
        "packages.yml",
        &files[0]
            .1
            .replace(']', ", {package: acme/kit, version: 1.0.0}]"),
    )]);
    check().exits(2).says("cannot install acme/kit");
}

#[test]
fn a_listing_that_cannot_be_met_says_why() {
    let hub = hub();
    for (packages, words) in [
        (
            "{package: acme/kit, version: 7.0.0}",
            "newest versions are 2.0.0",
        ),
        (
            "{package: acme/kit, version: 2.0.0}, {package: acme/suite, version: 0.1.0}",
            "every requirement",
        ),
        ("{package: acme/kti, version: 1.0.0}", "does not have it"),
        ("{package: acme/kit}", "has no version"),
        (
            "{package: kit, version: 1.0.0}",
            "not the name of a hub package",
        ),
        ("{local: kit}", "no dbt_project.yml"),
        ("{private: acme/kit}", "`git:`"),
    ] {
        plan(&listing(packages), &hub.url, "--all")
            .exits(2)
            .says(words)
            .says("packages.yml:1");
    }
    plan(
        listing("").write(&[("packages.yml", "- local: kit")]),
        &hub.url,
        "--all",
    )
    .exits(2)
    .says("no `packages` key");
}
