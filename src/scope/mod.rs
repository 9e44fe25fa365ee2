//! What to build and test, and why: from selectors, or from the difference between two revisions.

use std::collections::BTreeMap;

use crate::error::{Location, Result};
use crate::project::NodeId;
use crate::revision::Revision;

/// dbt's selection options, as typed.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub select: Vec<String>,
    pub exclude: Vec<String>,
    pub selector: Option<String>,
    /// `eager` (the default), `cautious`, `buildable` or `empty`.
    pub indirect: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// Models (ephemeral ones too), seeds, snapshots, sources, data tests and unit tests of the head.
    pub nodes: BTreeMap<NodeId, Reason>,
    /// The sources whose freshness is checked.
    pub freshness: BTreeMap<NodeId, Reason>,
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    /// Nothing narrows the run.
    All,
    Selected,
    Added,
    /// How it differs, for a reader: "SQL changed", "var `copies` changed", "config `where` changed".
    Changed(String),
    /// It reads this node, which is in scope.
    Downstream(NodeId),
    /// It is unchanged, but this node needs it built.
    NeededBy(NodeId),
}

/// Something about the change itself that a reviewer should know.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub kind: FindingKind,
    /// The test's, model's or key's name.
    pub subject: String,
    /// The head's node, if it has one.
    pub node: Option<NodeId>,
    /// Plain text that follows the subject, such as "severity went from error to warn".
    pub detail: String,
    pub location: Option<Location>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    /// The change loses tests by accident. Fails the run.
    TestsLost,
    /// The change adds a test that dbt cannot run. Fails the run.
    UnrunnableAdded,
    /// dbt cannot run this test, and could not before.
    Unrunnable,
    TestRemoved,
    TestWeakened,
    /// A changed model has no tests.
    Untested,
    /// A changed model has tests, but none on a key.
    NoTestedKey,
    /// The change alters something that this run cannot judge.
    NotChecked,
}

/// Base and head under the production target, when the project depends on its target.
pub struct InProduction<'a> {
    pub base: &'a Revision,
    pub head: &'a Revision,
}

impl Scope {
    /// Everything that the selection matches.
    pub fn selected(_head: &Revision, _selection: &Selection) -> Result<Self> {
        todo!()
    }

    /// What the change from `base` to `head` affects, within the selection.
    pub fn changed(
        _base: &Revision,
        _head: &Revision,
        _production: Option<InProduction>,
        _selection: &Selection,
    ) -> Result<Self> {
        todo!()
    }
}

/// For each of these tests of the head, the same test in the base: by unique id or, where its arguments changed, by what it checks.
pub fn counterparts(_base: &Revision, _head: &Revision, _tests: &[NodeId]) -> Vec<Option<NodeId>> {
    todo!()
}
