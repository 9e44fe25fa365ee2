//! One revision's files: the work tree, or the work tree as it was at a commit.
//!
//! Paths are relative to the root project's folder, with `/` between their parts.

use std::path::Path;
use std::sync::Arc;

use crate::error::Result;

#[derive(Clone)]
pub struct Files {}

impl Files {
    /// The project folder as it is on disk, uncommitted edits included.
    pub fn work_tree(_project_dir: &Path) -> Result<Self> {
        todo!()
    }

    /// The same folder at `commit`. Files that the two share are read once, and give the same `Arc`.
    /// Files that git ignores, such as installed packages, are shared too.
    pub fn at_commit(&self, _commit: &str) -> Result<Self> {
        todo!()
    }

    /// The paths in which this revision differs from the work tree; none for the work tree itself.
    pub fn differing(&self) -> Vec<&str> {
        todo!()
    }

    /// The project's folder on disk.
    pub fn root(&self) -> &Path {
        todo!()
    }

    /// Every file below `folder`, sorted; none if there is no such folder.
    pub fn list(&self, _folder: &str) -> Result<Vec<Arc<str>>> {
        todo!()
    }

    /// A file's text without its byte order mark and with `\n` line ends, or `None` if there is no such file.
    pub fn text(&self, _path: &str) -> Result<Option<Arc<str>>> {
        todo!()
    }

    /// A file's bytes as a stream. Seeds are too large to keep.
    pub fn open(&self, _path: &str) -> Result<Box<dyn std::io::Read + Send>> {
        todo!()
    }
}
