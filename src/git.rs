//! The base revision, and a revision's files, through the `git` program.

use std::path::Path;

use crate::error::Result;

/// What the user or the CI system says about the base.
#[derive(Clone, Debug, PartialEq)]
pub enum BaseHint {
    /// The merge base of HEAD with this branch, tag or commit.
    MergeBase(String),
    /// Exactly this commit; `label` names it in reports.
    Commit { id: String, label: String },
    /// HEAD's first parent, if HEAD merges the commit `head` into `branch`; otherwise the merge base with `branch`.
    MergeParent { head: String, branch: String },
    /// The merge base with the default branch.
    DefaultBranch,
}

#[derive(Clone, Debug)]
pub struct Base {
    pub commit: String,
    /// What a reviewer calls it, such as `main`.
    pub label: String,
}

/// The repository that holds a project.
pub struct Repository {
    /// The project's folder within it: empty, or ending in `/`.
    pub prefix: String,
    /// The commit that is checked out, if there is one.
    pub head: Option<String>,
}

impl Repository {
    pub fn open(_project_dir: &Path) -> Result<Self> {
        todo!()
    }

    /// The first hint that can be followed, fetching what a shallow clone lacks.
    pub fn base(&self, _hints: &[BaseHint]) -> Result<Base> {
        todo!()
    }
}
