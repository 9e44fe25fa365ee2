//! A private throwaway server, run from the PostgreSQL programs that the machine has.

mod cluster;
mod programs;

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::{env, fs};

use self::programs::Programs;
use super::Endpoint;
use super::session::Login;
use crate::error::{Context, Error, Result};
use crate::project::quote_identifier;

const USER: &str = "rowcall";
const CANNOT_START: &str = "cannot start the embedded PostgreSQL";

/// Starts the server on the first line of its input, and clears everything away at the end of it.
/// The system closes that pipe however rowcall dies, so not even SIGKILL leaves a server behind.
const KEEPER: &str = r#"
folder=$1; shift
trap '' HUP INT TERM
if read -r _; then
  "$@" </dev/null &
  exec 2>/dev/null
  read -r _
  while kill -QUIT $!; do sleep 0.01; done
fi
rm -rf "$folder" || { sleep 1; rm -rf "$folder"; }
"#;

/// No network, and nothing spent on surviving a crash.
const SETTINGS: &[&str] = &[
    "listen_addresses=",
    "port=5432",
    "unix_socket_permissions=0700",
    "fsync=off",
    "full_page_writes=off",
    "wal_level=minimal",
    "max_wal_senders=0",
    "max_wal_size=2GB",
    "autovacuum=off",
    "work_mem=32MB",
    "max_locks_per_transaction=256",
    // Containers have little room in /dev/shm.
    "dynamic_shared_memory_type=mmap",
    "timezone=UTC",
    "lc_messages=C",
];

/// A private throwaway server. It stops when dropped, and never outlives this process.
pub struct Embedded {
    keeper: Child,
    endpoint: Endpoint,
}

impl Embedded {
    /// Starts it, with one empty database of this name.
    pub fn start(database: &str) -> Result<Self> {
        let programs = Programs::find()?;
        let private = fs::Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new()
            .prefix("rowcall-")
            .permissions(private)
            .tempdir_in(parent_folder(&programs));
        let folder = folder.context(CANNOT_START)?;
        programs.hand_over(folder.path()).context(CANNOT_START)?;
        let data = folder.path().join("data");

        let mut keeper = programs.command(Path::new("/bin/sh"));
        keeper
            .args(["-c", KEEPER, "rowcall-keeper"])
            .arg(folder.path())
            .arg(programs.path("postgres"));
        keeper
            .arg("-D")
            .arg(&data)
            .arg("-k")
            .arg(folder.path())
            .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        // In a group of its own, Ctrl-C does not stop it before rowcall has finished with it.
        keeper
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped());
        let keeper = keeper.spawn().context(CANNOT_START)?;
        let socket = folder.keep().to_string_lossy().into_owned();
        let mut server = Self {
            keeper,
            endpoint: Endpoint::throwaway(&socket, USER, database),
        };

        cluster::create(&programs, &data)?;
        server.launch()?;
        if !["postgres", "template1"].contains(&database) {
            name_database(&Endpoint::throwaway(&socket, USER, "template1"), database)?;
        }
        Ok(server)
    }

    pub fn endpoint(&self) -> Endpoint {
        self.endpoint.clone()
    }

    /// Returns once the server's log says that it is ready.
    fn launch(&mut self) -> Result<()> {
        let (Some(input), Some(log)) = (&mut self.keeper.stdin, self.keeper.stderr.take()) else {
            return Err(Error::new(CANNOT_START));
        };
        writeln!(input).context(CANNOT_START)?;
        let (mut log, mut said) = (BufReader::new(log), String::new());
        while !said.contains("ready to accept connections") {
            if log.read_line(&mut said).context(CANNOT_START)? == 0 {
                return Err(Error::new(format!("{CANNOT_START}: {}", said.trim())));
            }
        }
        // A full pipe would stall the server.
        std::thread::spawn(move || io::copy(&mut log, &mut io::sink()));
        Ok(())
    }
}

impl Drop for Embedded {
    fn drop(&mut self) {
        // Waiting closes the keeper's input first.
        drop(self.keeper.wait());
    }
}

/// The temporary folder, unless a socket's path would be too long there or the server's account cannot write in it.
fn parent_folder(programs: &Programs) -> PathBuf {
    let usual = env::temp_dir();
    let others_may = |folder: &Path, rights| {
        fs::metadata(folder).is_ok_and(|found| found.mode() & rights == rights)
    };
    let is_open =
        || others_may(&usual, 0o002) && usual.ancestors().all(|folder| others_may(folder, 0o001));
    let plain = usual.is_absolute()
        && usual
            .to_str()
            .is_some_and(|path| path.len() < 70 && !path.contains(','));
    if plain && (!programs.changes_account() || is_open()) {
        usual
    } else {
        "/tmp".into()
    }
}

/// Renaming the database that every new cluster has is much faster than creating one.
fn name_database(endpoint: &Endpoint, name: &str) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .context(CANNOT_START)?;
    runtime.block_on(async {
        let session = Login::new(endpoint)?.open("rowcall").await?;
        let rename = format!(
            "alter database postgres rename to {}",
            quote_identifier(name)
        );
        let renamed = session.exchange(&[rename]).await.remove(0);
        session.close().await;
        renamed.map(drop).context(CANNOT_START)
    })
}
