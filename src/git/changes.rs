//! Where the work tree differs from a commit.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{Git, top_of};
use crate::error::Result;

/// What a commit holds at a path where the work tree may hold something else.
#[derive(Debug, PartialEq)]
pub enum Before {
    /// Nothing: the path has been added since.
    Nothing,
    /// Nothing, and git does not track the path now either.
    Untracked,
    File(String),
    /// A symbolic link, whose blob holds its target.
    Link(String),
    /// A submodule at this commit of its own.
    Submodule(String),
}

impl Before {
    fn new(mode: &str, id: &str) -> Self {
        match mode {
            "000000" => Self::Nothing,
            "120000" => Self::Link(id.to_owned()),
            "160000" => Self::Submodule(id.to_owned()),
            _ => Self::File(id.to_owned()),
        }
    }
}

/// Every path at or below `within` that may differ from `commit`, apart from those that git ignores. Paths are absolute.
///
/// git's plumbing never refreshes the index, so a file that was only touched is listed too.
pub fn changes(git: &Git, commit: &str, within: &Path) -> Result<BTreeMap<PathBuf, Before>> {
    let narrowed = |arguments: &[&str]| git.start(arguments.iter().map(OsStr::new).chain([within.as_os_str()]));
    let diff = narrowed(&["diff-index", "-z", "--no-renames", "--ignore-submodules=none", commit, "--"])?;
    let index = narrowed(&["ls-files", "-z", "-v", "--stage", "--others", "--exclude-standard", "--"])?;
    let (diff, index) = (diff.finish(), index.finish());
    let absolute = |path: &[u8]| git.folder.join(OsStr::from_bytes(path.strip_suffix(b"/").unwrap_or(path)));

    let mut found = BTreeMap::new();
    for record in index?.split(|byte| *byte == 0) {
        match record {
            [b'?', b' ', path @ ..] => drop(found.insert(absolute(path), Before::Untracked)),
            // git's diff does not look at files marked assume-unchanged or skip-worktree.
            [tag @ (b'a'..=b'z' | b'S'), b' ', entry @ ..] => {
                let mut halves = entry.splitn(2, |byte| *byte == b'\t');
                let (Some(facts), Some(path)) = (halves.next(), halves.next().map(absolute)) else { continue };
                let left_out_of_checkout = tag.eq_ignore_ascii_case(&b'S') && path.symlink_metadata().is_err();
                if let ([mode, id, ..], false) = (words(facts).as_slice(), left_out_of_checkout) {
                    found.insert(path, Before::new(mode, id));
                }
            }
            _ => {}
        }
    }
    let diff = diff?;
    let mut fields = diff.split(|byte| *byte == 0);
    while let (Some(facts), Some(path)) = (fields.next(), fields.next()) {
        if let [mode, _, id, ..] = words(facts).as_slice() {
            found.insert(absolute(path), Before::new(mode.trim_start_matches(':'), id));
        }
    }
    Ok(found)
}

fn words(facts: &[u8]) -> Vec<&str> {
    str::from_utf8(facts).unwrap_or_default().split(' ').collect()
}

/// Whether git tracks this path, or anything below it. Its folder must be canonical.
pub fn tracks(path: &Path) -> Result<bool> {
    let Some(top) = path.parent().and_then(top_of) else { return Ok(false) };
    Ok(!Git::new(top).line([OsStr::new("ls-files"), OsStr::new("--"), path.as_os_str()])?.is_empty())
}
