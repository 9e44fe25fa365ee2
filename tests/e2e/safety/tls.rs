//! Each `sslmode`, against a server whose certificate comes from a private authority.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{Project, Server, Settings, program, succeed};

const ENCRYPTED: (&str, &str) = (
    "tests/encrypted.sql",
    "select 1 from pg_stat_ssl where pid = pg_backend_pid() and not ssl",
);

struct Authority(TempDir);

impl Authority {
    fn new() -> Self {
        let authority = Self(TempDir::new().unwrap());
        authority.request("root", "-x509 -out root.crt");
        authority
    }

    fn openssl(&self, arguments: &str) {
        succeed(
            Command::new(program("openssl"))
                .current_dir(self.0.path())
                .args(arguments.split_whitespace()),
        );
    }

    fn request(&self, name: &str, options: &str) {
        self.openssl(&format!(
            "req -new -newkey rsa:2048 -nodes -keyout {name}.key -subj /CN={name} {options}"
        ));
    }

    fn issue(&self, name: &str, extensions: &str) {
        self.request(name, "-out request");
        fs::write(self.path("extensions"), extensions).unwrap();
        let extensions = if extensions.is_empty() {
            ""
        } else {
            "-extfile extensions"
        };
        self.openssl(&format!(
            "x509 -req -in request -CA root.crt -CAkey root.key -set_serial 2 -out {name}.crt {extensions}"
        ));
    }

    fn path(&self, file: &str) -> String {
        self.0.path().join(file).display().to_string()
    }

    /// A project on a server that presents this certificate.
    fn project(&self, name: &str, hba: &str) -> Project {
        let read = |file: &str| fs::read(self.path(file)).unwrap();
        let (certificate, key, root) = (
            read(&format!("{name}.crt")),
            read(&format!("{name}.key")),
            read("root.crt"),
        );
        let files = &[
            ("server.crt", &certificate[..]),
            ("server.key", &key),
            ("root.crt", &root),
        ];
        let server = Server::private(&Settings {
            config: "ssl = on\nssl_ca_file = 'root.crt'",
            hba,
            files,
        });
        Project::on(server.database(), &[ENCRYPTED])
    }
}

#[test]
fn modes_encrypt_and_verify_as_in_libpq() {
    let (authority, stranger) = (Authority::new(), Authority::new());
    authority.issue("server", "subjectAltName = DNS:localhost");
    let project = authority.project("server", "hostnossl all strict 127.0.0.1/32 reject");
    project.sql("create role strict login");
    let test = |settings: &str| project.write_profile(settings).run("test");
    let (ours, theirs) = (authority.path("root.crt"), stranger.path("root.crt"));

    test("sslmode: disable").has("encrypted", "fail");
    for settings in [
        "",
        "sslmode: require",
        "sslmode: allow, user: strict",
        &format!("sslmode: verify-ca, sslrootcert: {ours}"),
    ] {
        test(settings).has("encrypted", "pass");
    }
    test(&format!(
        "sslmode: verify-full, sslrootcert: {ours}, host: localhost"
    ))
    .has("encrypted", "pass");
    for settings in [
        format!("sslmode: verify-full, sslrootcert: {ours}"),
        format!("sslmode: verify-full, sslrootcert: {theirs}, host: localhost"),
        format!("sslmode: require, sslrootcert: {theirs}"),
        "sslmode: verify-full, host: localhost".into(),
        "sslmode: verify-ca".into(),
    ] {
        test(&settings)
            .exits(2)
            .says("certificate")
            .says("sslrootcert");
    }
}

#[test]
fn a_client_certificate_logs_in() {
    let authority = Authority::new();
    authority.issue("server", "subjectAltName = IP:127.0.0.1");
    authority.issue("holder", "extendedKeyUsage = clientAuth");
    authority.issue("plain", "");
    let project = authority.project("server", "hostssl all holder,plain 127.0.0.1/32 cert");
    for user in ["holder", "plain"] {
        project.sql(&format!("create role {user} login"));
        let settings = format!(
            "user: {user}, sslmode: verify-full, sslrootcert: {}",
            authority.path("root.crt")
        );
        project
            .write_profile(&settings)
            .run("test")
            .exits(2)
            .says("certificate");
        let files = format!("sslcert: {0}.crt, sslkey: {0}.key", authority.path(user));
        project
            .write_profile(&format!("{settings}, {files}"))
            .run("test")
            .has("encrypted", "pass");
    }
}

#[test]
fn require_accepts_a_certificate_with_no_extensions() {
    let authority = Authority::new();
    authority.issue("server", "");
    authority
        .project("server", "")
        .write_profile("sslmode: require")
        .run("test")
        .has("encrypted", "pass");
}

#[test]
fn verify_full_falls_back_on_the_common_name() {
    let authority = Authority::new();
    authority.issue("localhost", "basicConstraints = CA:false");
    let project = authority.project("localhost", "");
    let settings = format!(
        "sslmode: verify-full, sslrootcert: {}",
        authority.path("root.crt")
    );
    project
        .write_profile(&format!("{settings}, host: localhost"))
        .run("test")
        .has("encrypted", "pass");
    project
        .write_profile(&settings)
        .run("test")
        .exits(2)
        .says("certificate");
}
