//! Finds PostgreSQL's server programs, and the account to run them under.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use crate::error::{Error, Result};

/// Folders in which packages put one folder for each version, off the PATH, and how those are named.
const VERSIONED: &[(&str, &str)] = &[
    ("/usr/lib/postgresql", ""),
    ("/usr", "pgsql-"),
    ("/opt/homebrew/opt", "postgresql@"),
    ("/usr/local/opt", "postgresql@"),
    ("/home/linuxbrew/.linuxbrew/opt", "postgresql@"),
    ("/Applications/Postgres.app/Contents/Versions", ""),
];

pub struct Programs {
    folder: PathBuf,
    /// The user and group that stand in for root, as which PostgreSQL refuses to run.
    account: Option<(u32, u32)>,
}

impl Programs {
    /// Those on the PATH or in the conda environment, else the newest that a package installed.
    pub fn find() -> Result<Self> {
        let account = rustix::process::geteuid()
            .is_root()
            .then(unprivileged_account);
        let path = env::var_os("PATH").unwrap_or_default();
        let conda = env::var_os("CONDA_PREFIX").map(|prefix| Path::new(&prefix).join("bin"));
        let folders = env::split_paths(&path)
            .filter(|folder| folder.is_absolute())
            .chain(conda)
            .chain(installed());
        let mut found = folders.map(|folder| Self { folder, account });
        found.find(Self::can_run).ok_or_else(|| {
            let install = if cfg!(target_os = "macos") {
                "brew install postgresql@17"
            } else {
                "sudo apt-get install postgresql"
            };
            let root = if account.is_some() { ", where users other than root can run them" } else { "" };
            Error::new("the embedded database needs PostgreSQL's server programs, and this machine has none")
                .help(format!("install them with `{install}` or `conda install -c conda-forge postgresql`{root}"))
        })
    }

    fn can_run(&self) -> bool {
        let reachable = || {
            self.command(&self.path("postgres"))
                .arg("--version")
                .output()
                .is_ok()
        };
        self.path("initdb").is_file()
            && self.path("postgres").is_file()
            && (self.account.is_none() || reachable())
    }

    pub fn path(&self, program: &str) -> PathBuf {
        self.folder.join(program)
    }

    pub fn changes_account(&self) -> bool {
        self.account.is_some()
    }

    /// A command under the server's account. It inherits no secrets, since SQL can read the server's environment.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        let kept = env::vars_os().filter(|(name, _)| name == "LD_LIBRARY_PATH");
        let path = env::var("PATH").unwrap_or_default();
        command
            .env_clear()
            .envs(kept)
            .env("PATH", format!("/usr/bin:/bin:{path}"))
            .env("LC_ALL", "C")
            .current_dir("/");
        if let Some((user, group)) = self.account {
            command.uid(user).gid(group);
        }
        command
    }

    /// Gives a file to the server's account.
    pub fn hand_over(&self, path: &Path) -> io::Result<()> {
        self.account.map_or(Ok(()), |(user, group)| {
            std::os::unix::fs::lchown(path, Some(user), Some(group))
        })
    }
}

fn installed() -> Vec<PathBuf> {
    let mut found = Vec::new();
    for (parent, prefix) in VERSIONED {
        for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
            let version = entry
                .file_name()
                .to_str()
                .and_then(|name| name.strip_prefix(prefix)?.parse::<u32>().ok());
            found.extend(version.map(|version| (version, entry.path().join("bin"))));
        }
    }
    found.sort();
    found.into_iter().rev().map(|(_, folder)| folder).collect()
}

/// `postgres` if there is such a user, else `nobody`.
fn unprivileged_account() -> (u32, u32) {
    let id = |flag, user| {
        String::from_utf8(Command::new("id").args([flag, user]).output().ok()?.stdout)
            .ok()?
            .trim()
            .parse()
            .ok()
    };
    ["postgres", "nobody"]
        .into_iter()
        .find_map(|user| id("-u", user).zip(id("-g", user)))
        .unwrap_or((65534, 65534))
}
