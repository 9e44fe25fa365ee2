//! What to build for a second look at a failing test: in one environment, or under the base's logic.

use std::collections::BTreeSet;

use super::inputs;
use crate::outcome::NodeResult;
use crate::project::{Kind, Node, NodeId, Project};

use crate::scope::Scope;

/// The failing tests that compare what was built in scratch with what stands in production.
///
/// Production may be a day old, or hold rows that the project leaves out under this target. So these are judged
/// again, with every model that they read rebuilt from its sources. Seeds and snapshots stay where they are: a seed
/// is the same in both, and a snapshot's history cannot be rebuilt.
pub struct Mixed<'a> {
    project: &'a Project,
    pub tests: Vec<NodeId>,
    /// The models that were read from production, and all that descends from them.
    tainted: BTreeSet<NodeId>,
}

impl<'a> Mixed<'a> {
    pub fn among(
        project: &'a Project,
        failing: &[NodeId],
        deferred: impl Fn(NodeId) -> bool,
        built: impl Fn(NodeId) -> bool,
    ) -> Self {
        let deferred = |id: &NodeId| deferred(*id) && matches!(project[*id].kind, Kind::Model(_));
        let is_mixed = |test: &NodeId| {
            let upstream = project.ancestors([*test]);
            inputs(project, *test).len() > 1
                && upstream.iter().any(deferred)
                && upstream.iter().any(|id| built(*id))
        };
        let tests: Vec<NodeId> = failing.iter().copied().filter(is_mixed).collect();
        let tainted = project.descendants(
            project
                .ancestors(tests.iter().copied())
                .into_iter()
                .filter(deferred),
        );
        Self {
            project,
            tests,
            tainted,
        }
    }

    /// Where the second look may read a node, given where the first did and where production has it.
    pub fn standing<P>(
        &self,
        id: NodeId,
        first: Option<P>,
        in_production: impl FnOnce() -> Option<P>,
    ) -> Option<P> {
        match self.project[id].kind {
            Kind::Model(_) => first.filter(|_| !self.tainted.contains(&id)),
            _ => first.or_else(in_production),
        }
    }
}

/// What a reader is told of a mixed test, given its second result. If that is an error, the first one stands.
pub fn note(second: &NodeResult) -> String {
    match second.error {
        None => {
            "Production may be older or larger than what was built here, so both sides were rebuilt from their sources."
        }
        Some(_) => "One side was read from production, which may be older or larger, and could not be rebuilt here.",
    }
    .to_owned()
}

/// What a reader is told of a mixed test whose first verdict stands, since `model` cannot be rebuilt in full.
pub fn history_note(model: &Node) -> String {
    format!(
        "`{}` holds rows in production that a rebuild would lose, so it was read there.",
        model.label()
    )
}

/// A node of the base as the head has it, if the change leaves it alone, so that one relation serves both.
pub fn unaffected(in_base: &Node, head: &Project, scope: &Scope) -> Option<NodeId> {
    head.find(&in_base.unique_id)
        .filter(|id| !scope.nodes.contains_key(id))
}
