//! Makes the embedded server's data folder. `initdb` is slow, so its result is kept in the user's cache and copied.

use std::hash::BuildHasher;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use walkdir::WalkDir;

use super::programs::Programs;
use super::{CANNOT_START, USER};
use crate::error::{Context, Error, Result};

/// The first that the machine has. Most production databases sort text as the first does.
const LOCALES: [&str; 3] = ["en_US.UTF-8", "C.UTF-8", "C"];

pub fn create(programs: &Programs, data: &Path) -> Result<()> {
    let template = template_path(programs);
    let copied = template
        .as_ref()
        .is_some_and(|template| copy(template, data, |path| programs.hand_over(path)).is_ok());
    if !copied {
        drop(fs::remove_dir_all(data));
        initialize(programs, data)?;
        // Without a cache the next start is only slower.
        drop(template.map(|template| save(data, &template)));
    }
    // The folder keeps other users out. Under root it belongs to another account, which must not log in either.
    let method = if programs.changes_account() {
        "peer map=owner"
    } else {
        "trust"
    };
    fs::write(
        data.join("pg_hba.conf"),
        format!("local all all {method}\n"),
    )
    .context(CANNOT_START)?;
    fs::write(data.join("pg_ident.conf"), format!("owner root {USER}\n")).context(CANNOT_START)
}

fn initialize(programs: &Programs, data: &Path) -> Result<()> {
    let mut complaint = String::new();
    for locale in LOCALES {
        let mut initdb = programs.command(&programs.path("initdb"));
        initdb.args([
            "--no-sync",
            "--auth=reject",
            "--encoding=UTF8",
            "--wal-segsize=1",
            "--username",
            USER,
        ]);
        let output = initdb
            .args(["--locale", locale])
            .arg(data)
            .output()
            .context(CANNOT_START)?;
        if output.status.success() {
            return Ok(());
        }
        complaint = String::from_utf8_lossy(&output.stderr).into_owned();
    }
    Err(Error::new(format!("{CANNOT_START}: {}", complaint.trim())))
}

/// Each build of the server has its own template.
fn template_path(programs: &Programs) -> Option<PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .filter(|cache| cache.is_absolute());
    let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache")))?;
    let server = programs.path("postgres");
    let built = fs::metadata(&server).ok()?;
    let build = rustc_hash::FxBuildHasher.hash_one((server, built.len(), built.modified().ok()?));
    Some(cache.join(format!("rowcall/postgres-{build:016x}")))
}

/// The template appears whole or not at all, however many runs save one at once.
fn save(data: &Path, template: &Path) -> io::Result<()> {
    let cache = template.parent().unwrap_or(template);
    fs::create_dir_all(cache)?;
    let draft = tempfile::tempdir_in(cache)?;
    copy(data, &draft.path().join("data"), |_| Ok(()))?;
    fs::rename(draft.path().join("data"), template)
}

fn copy(from: &Path, to: &Path, finish: impl Fn(&Path) -> io::Result<()>) -> io::Result<()> {
    for entry in WalkDir::new(from) {
        let entry = entry?;
        let copy = to.join(entry.path().strip_prefix(from).map_err(io::Error::other)?);
        if entry.file_type().is_dir() {
            fs::DirBuilder::new().mode(0o700).create(&copy)?;
        } else {
            fs::copy(entry.path(), &copy)?;
        }
        finish(&copy)?;
    }
    Ok(())
}
