//! What to build and test, and why: from selectors, or from the difference between two revisions.

mod change;
mod findings;
mod machinery;
mod pairing;
mod rendered;
mod select;
mod settings;
mod written;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};

pub use findings::{Finding, FindingKind, read_as_sources};
pub use select::Selection;

use crate::error::Result;
use crate::project::{Kind, Node, NodeId, Project};
use crate::revision::Revision;
use change::{Change, freshness_of};
use pairing::Pairing;
use select::Selected;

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

/// Base and head under the production target, when the project depends on its target.
pub struct InProduction<'a> {
    pub base: &'a Revision,
    pub head: &'a Revision,
}

impl Scope {
    /// Whether the change edits or adds this node itself.
    pub fn changes(&self, id: NodeId) -> bool {
        matches!(
            self.nodes.get(&id),
            Some(Reason::Changed(_) | Reason::Added)
        )
    }

    /// Everything that the selection matches.
    pub fn selected(head: &Revision, selection: &Selection) -> Result<Self> {
        let selected = selection.apply(&head.project, None)?;
        let mut scope = Self::whole(
            &head.project,
            if selected.is_some() {
                Reason::Selected
            } else {
                Reason::All
            },
        );
        if let Some(selected) = selected {
            scope.retain(|id| selected.nodes.contains(id));
        }
        scope.findings = findings::unrunnable(head, &scope.nodes, |_, _| false);
        Ok(scope)
    }

    /// The scope of a change that adds the whole project, within the selection.
    pub fn added(head: &Revision, selection: &Selection) -> Result<Self> {
        let mut scope = Self::whole(&head.project, Reason::Added);
        if let Some(selected) = selection.apply(&head.project, Some(&scope.nodes))? {
            scope.narrow(&head.project, &selected);
        }
        scope.findings = findings::of_new_project(head, &scope.nodes);
        Ok(scope)
    }

    /// What the change from `base` to `head` affects, within the selection.
    pub fn changed(
        base: &Revision,
        head: &Revision,
        production: Option<InProduction>,
        selection: &Selection,
    ) -> Result<Self> {
        let project = &*head.project;
        let change = Change::new(base, head);
        let altered = change.altered()?;
        let mut scope = Self {
            nodes: with_descendants(project, &altered),
            freshness: change.freshness(),
            findings: Vec::new(),
        };
        // Such a hook can define a function or a table that any query uses, and no `ref()` says which.
        if change.run_hooks_differ(|package| &package.on_run_start) {
            for (id, _) in project.nodes().filter(|(_, node)| takes_part(node)) {
                scope
                    .nodes
                    .entry(id)
                    .or_insert_with(|| Reason::Changed("on-run-start changed".to_owned()));
            }
        }
        if let Some(selected) = selection.apply(project, Some(&altered))? {
            scope.narrow(project, &selected);
        }
        let production = production.map(|production| Change::new(production.base, production.head));
        scope.findings = findings::of_change(&change, production.as_ref(), &altered, &scope.nodes)?;
        Ok(scope)
    }

    fn whole(project: &Project, reason: Reason) -> Self {
        let those = |wanted: fn(&Node) -> bool| {
            project
                .nodes()
                .filter(|(_, node)| wanted(node))
                .map(|(id, _)| (id, reason.clone()))
                .collect()
        };
        Self {
            nodes: those(takes_part),
            freshness: those(|node| freshness_of(node).is_some()),
            findings: Vec::new(),
        }
    }

    /// Keeps what is selected, and its affected ancestors: without those it would be judged on production's old logic.
    fn narrow(&mut self, project: &Project, selected: &Selected) {
        let needed = project.ancestors(
            selected
                .nodes
                .iter()
                .copied()
                .filter(|id| self.nodes.contains_key(id)),
        );
        self.retain(|id| {
            selected.nodes.contains(id) || needed.contains(id) && !selected.excluded.contains(id)
        });
    }

    fn retain(&mut self, is_kept: impl Fn(&NodeId) -> bool) {
        self.nodes.retain(|id, _| is_kept(id));
        self.freshness.retain(|id, _| is_kept(id));
    }
}

/// For each of these tests of the head, the same test in the base: by unique id or, where its arguments changed, by what it checks.
pub fn counterparts(base: &Revision, head: &Revision, tests: &[NodeId]) -> Vec<Option<NodeId>> {
    let pairing = Pairing::new(&base.project, &head.project);
    tests.iter().map(|id| pairing.before(*id)).collect()
}

/// Exposures and analyses are neither built nor tested.
fn takes_part(node: &Node) -> bool {
    !matches!(node.kind, Kind::Exposure(_) | Kind::Analysis)
}

/// Breadth first, so that each reason points along a shortest way to a change.
fn with_descendants(
    project: &Project,
    altered: &BTreeMap<NodeId, Reason>,
) -> BTreeMap<NodeId, Reason> {
    let mut nodes = altered.clone();
    let mut pending: VecDeque<NodeId> = altered.keys().copied().collect();
    while let Some(parent) = pending.pop_front() {
        for &child in project
            .children(parent)
            .iter()
            .filter(|child| takes_part(&project[**child]))
        {
            if let Entry::Vacant(entry) = nodes.entry(child) {
                entry.insert(Reason::Downstream(parent));
                pending.push_back(child);
            }
        }
    }
    nodes
}
