//! What git tracks but the work tree does not hold as committed: files outside a sparse checkout, and submodules.
//!
//! `files` asks this, so that a project is never taken to be smaller or older than it is.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Git;
use super::changes::{SUBMODULE, entry, records};

/// Paths are absolute.
#[derive(Default)]
pub struct Checkout {
    /// The tracked files that a sparse checkout leaves out.
    pub left_out: BTreeSet<PathBuf>,
    /// Each submodule's folder, and the commit that it should be at.
    submodules: BTreeMap<PathBuf, String>,
}

#[derive(Clone, Copy)]
pub enum SubmoduleFault {
    NotCheckedOut,
    /// It is at a commit that does not hold the one which the repository asks for.
    Stale,
}

impl Checkout {
    /// Of the work tree whose top folder this is, and of its submodules. A plain clone costs no call of git.
    pub fn read(top: &Path) -> Self {
        let mut checkout = Self::default();
        checkout.add(top);
        checkout
    }

    fn add(&mut self, top: &Path) {
        let is_plain = top.join(".git").is_dir()
            && !top.join(".git/info/sparse-checkout").exists()
            && !top.join(".gitmodules").exists();
        if is_plain {
            return;
        }
        let index = Git::new(top).start(["ls-files", "-z", "-t", "--stage"]);
        let index = match index.and_then(|running| running.finish()) {
            Ok(index) => index,
            // A folder that was copied without its repository can still be checked as a whole.
            Err(error) => {
                tracing::debug!("cannot list what git tracks: {}", error.message);
                return;
            }
        };
        for record in records(&index) {
            let [tag, b' ', rest @ ..] = record else {
                continue;
            };
            let Some(([mode, id, _], path)) = entry(rest) else {
                continue;
            };
            let path = top.join(OsStr::from_bytes(path));
            if mode == SUBMODULE {
                if path.join(".git").exists() {
                    self.add(&path);
                }
                self.submodules.insert(path, id.to_owned());
            } else if *tag == b'S' && path.symlink_metadata().is_err() {
                self.left_out.insert(path);
            }
        }
    }

    pub fn submodules(&self) -> impl Iterator<Item = &PathBuf> {
        self.submodules.keys()
    }

    /// What is wrong with the submodule in this folder, if there is one. Commits beyond the recorded one are its
    /// author's work in progress, like any other edit to the work tree.
    pub fn fault_of(&self, folder: &Path) -> Option<SubmoduleFault> {
        let commit = self.submodules.get(folder)?;
        if !folder.join(".git").exists() {
            return Some(SubmoduleFault::NotCheckedOut);
        }
        let holds_it = Git::new(folder).line(["merge-base", "--is-ancestor", commit, "HEAD"]);
        holds_it.is_err().then_some(SubmoduleFault::Stale)
    }
}
