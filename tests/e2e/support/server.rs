//! A real PostgreSQL on loopback that ends with the test process, however that ends.

use std::env;
use std::fs::{self, OpenOptions, Permissions};
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use super::{Database, Session, postgres_program, succeed};

/// The password of `postgres`. It is asked for only where [`Settings::hba`] says so.
pub const PASSWORD: &str = "quiet-heron-4417";

const DEFAULTS: &str = "listen_addresses = '127.0.0.1'\nunix_socket_directories = ''\nmax_connections = 300\n\
    fsync = off\nfull_page_writes = off\nautovacuum = off\nshared_buffers = 64MB\ntimezone = 'UTC'\n";

/// Waits for its standard input to close, which happens even when the tests are killed, and then cleans up.
const WATCHDOG: &str = r#"read -r _; "$1" stop --pgdata "$2/data" --mode immediate; rm -rf "$2""#;

/// PostgreSQL refuses to run as root, so root runs it as `nobody`: the user and group ids, if so.
static NOBODY: LazyLock<Option<(u32, u32)>> = LazyLock::new(|| {
    let id = |which| {
        succeed(Command::new("id").args([which, "nobody"]))
            .parse()
            .unwrap()
    };
    rustix::process::geteuid()
        .is_root()
        .then(|| (id("-u"), id("-g")))
});

/// How a private server differs from the shared one.
#[derive(Default)]
pub struct Settings<'a> {
    /// Lines for postgresql.conf.
    pub config: &'a str,
    /// Lines for pg_hba.conf, ahead of the one that trusts everybody on loopback.
    pub hba: &'a str,
    /// Files for the data folder, such as `server.key`.
    pub files: &'a [(&'a str, &'a [u8])],
}

pub struct Server {
    pub port: u16,
    folder: PathBuf,
    watchdog: Child,
    databases: AtomicUsize,
}

impl Server {
    /// The server of every test that needs none of its own.
    pub fn shared() -> Arc<Self> {
        static SHARED: LazyLock<Arc<Server>> =
            LazyLock::new(|| Server::private(&Settings::default()));
        SHARED.clone()
    }

    pub fn private(settings: &Settings) -> Arc<Self> {
        // Not TMPDIR, which `nobody` may be unable to enter.
        let folder = tempfile::Builder::new()
            .prefix("rowcall-test-server-")
            .tempdir_in("/tmp")
            .unwrap()
            .keep();
        hand_over(&folder);
        let watchdog = as_server_user(Path::new("sh"))
            .args(["-c", WATCHDOG, "watchdog"])
            .args([&server_program("pg_ctl"), &folder])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .unwrap();
        let mut server = Self {
            port: 0,
            folder,
            watchdog,
            databases: AtomicUsize::new(0),
        };
        server.initialise(settings);
        server.port = free_port();
        server.start();
        Arc::new(server)
    }

    fn initialise(&self, settings: &Settings) {
        let password = self.put("password", PASSWORD.as_bytes());
        let options = [
            "--username=postgres",
            "--auth=trust",
            "--encoding=UTF8",
            "--no-locale",
            "--no-sync",
        ];
        succeed(
            self.command("initdb")
                .args(options)
                .arg("--pwfile")
                .arg(password),
        );
        let mut config = OpenOptions::new()
            .append(true)
            .open(self.folder.join("data/postgresql.conf"))
            .unwrap();
        writeln!(config, "{DEFAULTS}{}", settings.config).unwrap();
        self.put(
            "data/pg_hba.conf",
            format!("{}\nhost all all 127.0.0.1/32 trust\n", settings.hba).as_bytes(),
        );
        for (name, bytes) in settings.files {
            self.put(&format!("data/{name}"), bytes);
        }
    }

    /// Writes a file that only the server's user can read.
    pub fn put(&self, name: &str, bytes: &[u8]) -> PathBuf {
        let path = self.folder.join(name);
        fs::write(&path, bytes).unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
        hand_over(&path);
        path
    }

    fn command(&self, program: &str) -> Command {
        let mut command = as_server_user(&server_program(program));
        command
            .env_clear()
            .env("LC_ALL", "C")
            .env("PGDATA", self.folder.join("data"));
        command
    }

    pub fn start(&self) {
        let options = format!("--options=-p {}", self.port);
        let mut command = self.command("pg_ctl");
        let output = command
            .args(["start", "--timeout=300", &options, "--log"])
            .arg(self.folder.join("log"))
            .output();
        assert!(
            output.unwrap().status.success(),
            "PostgreSQL did not start:\n{}",
            self.log()
        );
    }

    /// Ends every connection at once, as a restart for maintenance does.
    pub fn stop(&self) {
        succeed(self.command("pg_ctl").args(["stop", "--mode=fast"]));
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.join("log")).unwrap_or_default()
    }

    /// A fresh, empty database.
    pub fn database(self: &Arc<Self>) -> Database {
        let name = format!("db{}", self.databases.fetch_add(1, Ordering::Relaxed));
        Session::open(self.port, "postgres")
            .unwrap()
            .sql(&format!("create database {name}"));
        Database {
            server: self.clone(),
            name,
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes the watchdog's standard input.
        let _ = self.watchdog.wait();
    }
}

/// `ROWCALL_TEST_POSTGRES` names the `bin` folder of another version to test against.
fn server_program(name: &str) -> PathBuf {
    match env::var_os("ROWCALL_TEST_POSTGRES") {
        Some(folder) => Path::new(&folder).join(name),
        None => postgres_program(name),
    }
}

/// A command for a program that refuses to run as root, as PostgreSQL and PgBouncer do.
pub fn as_server_user(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir("/");
    if let Some((user, group)) = *NOBODY {
        command.uid(user).gid(group);
    }
    command
}

fn hand_over(path: &Path) {
    if let Some((user, group)) = *NOBODY {
        chown(path, Some(user), Some(group)).unwrap();
    }
}

/// A loopback port that nothing listens on.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}
