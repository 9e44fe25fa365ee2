//! Where the work tree differs from a commit.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Git, top_of};
use crate::error::Result;

const LINK: &str = "120000";
pub(super) const SUBMODULE: &str = "160000";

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
            LINK => Self::Link(id.to_owned()),
            SUBMODULE => Self::Submodule(id.to_owned()),
            _ => Self::File(id.to_owned()),
        }
    }
}

/// Every path at or below `within` that may differ from `commit`, apart from those that git ignores. Paths are absolute.
///
/// This compares two listings. `git diff` would write the index, and `git diff-index` takes seconds over one folder
/// of a large repository.
pub fn changes(git: &Git, commit: &str, within: &Path) -> Result<BTreeMap<PathBuf, Before>> {
    let narrowed = |arguments: &[&str], path: &Path| {
        git.start(arguments.iter().map(OsStr::new).chain([path.as_os_str()]))
    };
    let path = Path::new(".").join(within.strip_prefix(&git.folder).unwrap_or(within));
    // Only with a closing slash does git leave the other folders' files untouched.
    let folder = if within.is_dir() && !within.is_symlink() {
        path.join("")
    } else {
        path.clone()
    };
    let tree = narrowed(&["ls-tree", "-z", "-r", commit, "--"], &path)?;
    let index = narrowed(
        &[
            "ls-files",
            "-z",
            "-v",
            "--stage",
            "--modified",
            "--others",
            "--exclude-standard",
            "--",
        ],
        &folder,
    )?;
    let (tree, index) = (tree.finish(), index.finish());
    let (tree, index) = (tree?, index?);
    let absolute = |path: &[u8]| git.folder.join(OsStr::from_bytes(path));

    let committed: FxHashMap<_, _> = records(&tree)
        .filter_map(entry)
        .map(|([mode, _, id], path)| (path, (mode, id)))
        .collect();
    let mut unchanged = FxHashSet::default();
    let mut found = BTreeMap::new();
    for record in records(&index) {
        let [tag, b' ', rest @ ..] = record else {
            continue;
        };
        if *tag == b'?' {
            found.insert(
                absolute(rest.strip_suffix(b"/").unwrap_or(rest)),
                Before::Untracked,
            );
        } else if let Some(([mode, id, _], path)) = entry(rest) {
            // A modified file comes a second time, under another tag. git does not look at one that is marked
            // assume-unchanged or skip-worktree, though a sparse checkout may simply lack it.
            let is_as_staged = *tag == b'H'
                || tag.eq_ignore_ascii_case(&b'S') && absolute(path).symlink_metadata().is_err();
            match committed.get(path) {
                None => _ = found.insert(absolute(path), Before::Nothing),
                Some(before) if is_as_staged && *before == (mode, id) && mode != SUBMODULE => {
                    _ = unchanged.insert(path)
                }
                Some(_) => _ = unchanged.remove(path),
            }
        }
    }
    let differing = committed
        .into_iter()
        .filter(|(path, _)| !unchanged.contains(path));
    found.extend(differing.map(|(path, (mode, id))| (absolute(path), Before::new(mode, id))));
    Ok(found)
}

pub(super) fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0)
}

/// Three words, a tab and a path.
pub(super) fn entry(record: &[u8]) -> Option<([&str; 3], &[u8])> {
    let (facts, path) = record.split_at(record.iter().position(|byte| *byte == b'\t')?);
    let mut words = str::from_utf8(facts).ok()?.split(' ');
    Some(([words.next()?, words.next()?, words.next()?], &path[1..]))
}

/// Whether git tracks this path, or anything below it. Its folder must be canonical.
pub fn tracks(path: &Path) -> Result<bool> {
    let Some(top) = path.parent().and_then(top_of) else {
        return Ok(false);
    };
    Ok(!Git::new(top)
        .line([OsStr::new("ls-files"), OsStr::new("--"), path.as_os_str()])?
        .is_empty())
}
