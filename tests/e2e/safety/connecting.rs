//! URLs, profiles and libpq's variables, and what a refusal says.

use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use super::{SHOP, has_shop_verdicts, new_role};
use crate::support::{PASSWORD, Project, Server, Settings, free_port};

#[test]
fn the_password_comes_from_the_url_the_environment_or_the_password_file() {
    let server = Server::private(&Settings {
        hba: "host all guarded 127.0.0.1/32 scram-sha-256",
        ..Settings::default()
    });
    let project = Project::on(server.database(), SHOP);
    project
        .sql("create role guarded superuser login password 'p@ss/w:rd'")
        .remove("profiles.yml");
    let place = format!("127.0.0.1:{}/{}", server.port, project.db().name);
    let check = |login: &str| {
        project.rowcall(&format!(
            "check --all --database postgresql://{login}@{place}"
        ))
    };

    has_shop_verdicts(&check("guarded:p%40ss%2Fw%3Ard").run()).hides("p%40ss");
    has_shop_verdicts(&check("guarded:p@ss/w:rd").run()).hides("w:rd");
    has_shop_verdicts(
        &check("")
            .env("PGUSER", "guarded")
            .env("PGPASSWORD", "p@ss/w:rd")
            .run(),
    );
    check("guarded:mistaken")
        .run()
        .exits(2)
        .says("password authentication failed")
        .hides("mistaken");
    check("guarded").run().exits(2).says("PGPASSWORD");

    let file = project.outside("home/.pgpass");
    fs::write(&file, "127.0.0.1:*:*:guarded:p@ss/w\\:rd\n").unwrap();
    fs::set_permissions(&file, Permissions::from_mode(0o600)).unwrap();
    has_shop_verdicts(&check("guarded").run());

    project.write_profile("user: guarded, password: \"{{ env_var('DB_PASSWORD') }}\"");
    fs::remove_file(file).unwrap();
    project
        .rowcall("check --all")
        .env("DB_PASSWORD", "")
        .run()
        .exits(2)
        .says("DB_PASSWORD")
        .says("empty");
}

#[test]
fn the_profiles_role_and_search_path_hold_in_builds_and_tests() {
    let project = Project::new(&[
        (
            "models/a.sql",
            "{{ config(materialized='table', post_hook='select 1') }} select current_user::text as builder from events",
        ),
        (
            "tests/same.sql",
            "select 1 from {{ ref('a') }}, events where builder = current_user and builder <> session_user",
        ),
    ]);
    let role = new_role(project.db(), "");
    project.sql(&format!(
        "create schema raw authorization {role} create view events as select 1"
    ));
    project.write_profile(&format!("role: {role}, search_path: 'raw, public'"));
    project
        .db()
        .untouched_by(|| project.run("check --all"))
        .has("same", "fail 1");
    project
        .write_profile("role: absent")
        .run("check --all")
        .exits(2)
        .says("\"absent\" does not exist");
}

#[test]
fn a_refusal_names_its_cause() {
    let project = Project::new(SHOP);
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    for (settings, cause) in [
        (format!("port: {}", free_port()), "refused"),
        (
            format!(
                "port: {}, connect_timeout: 1",
                silent.local_addr().unwrap().port()
            ),
            "no answer within 1 s",
        ),
        ("dbname: absent".into(), "\"absent\" does not exist"),
        ("sslmode: require".into(), "does not support TLS"),
        ("sslmode: strict".into(), "verify-full"),
    ] {
        project
            .write_profile(&settings)
            .run("check --all")
            .exits(2)
            .says(cause)
            .hides(PASSWORD)
            .junit_agrees();
    }
}

#[test]
fn the_parameters_of_hosted_services_are_taken() {
    let project = Project::new(&[("tests/one.sql", "select 1")]);
    let run = |parameters: &str| {
        let url = format!("{}?{parameters}", project.db().url());
        project.rowcall("test --database").arg(url).run()
    };
    for parameters in [
        "sslsni=0&keepalives_count=5&sslcompression=0&ssl_min_protocol_version=TLSv1.2&load_balance_hosts=random",
        "target_session_attrs=primary",
        "target_session_attrs=prefer-standby",
        "target_session_attrs=read-write",
    ] {
        run(parameters).has("one", "fail 1");
    }
    run("target_session_attrs=standby")
        .exits(2)
        .says("not a standby");
    run("target_session_attrs=read-only")
        .exits(2)
        .says("not read only");
    run("sslcrl=revoked.pem").exits(2).says("revocation");
}
