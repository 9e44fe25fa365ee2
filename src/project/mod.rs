//! A dbt project as plain data: nodes, their graph, configs and locations.

mod config;
mod contract;
mod node;
mod relation;
mod target;

use std::collections::BTreeSet;
use std::ops::Index;
use std::sync::Arc;

use rustc_hash::FxHashMap;

pub use config::{Config, Hook};
pub use node::*;
pub use relation::{LONGEST_NAME, Quoting, Relation, quote_identifier, quote_literal};
pub use target::{Invocation, Target};

use crate::data::{Data, Map};
use crate::error::{Error, Location, Result};

/// A node's place in one project. It means nothing in another revision: match those by `unique_id`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub u32);

/// The root project or an installed package.
#[derive(Clone, Debug, Default)]
pub struct Package {
    pub name: Arc<str>,
    /// Its folder: empty for the root project, otherwise ending in `/`.
    pub folder: String,
    /// The `vars` of its dbt_project.yml, unrendered, with their package-scoped maps.
    pub vars: Map,
    /// For each macro namespace, the packages that `adapter.dispatch` searches.
    pub dispatch: Vec<(String, Vec<String>)>,
    pub quoting: Quoting,
    pub on_run_start: Vec<Hook>,
    pub on_run_end: Vec<Hook>,
}

/// A file of `{% macro %}`, `{% test %}` and `{% materialization %}` blocks.
#[derive(Clone, Debug)]
pub struct MacroFile {
    pub package: Arc<str>,
    pub path: Arc<str>,
    pub text: Arc<str>,
}

/// Tests that the files declare but dbt silently never runs.
#[derive(Clone, Debug, PartialEq)]
pub struct LostTests {
    /// What holds them, stable across revisions: a model's name, or a YAML key's route.
    pub subject: String,
    pub problem: Error,
}

#[derive(Clone, Debug, Default)]
pub struct Project {
    /// The root project first.
    pub packages: Vec<Package>,
    pub disabled: Vec<Node>,
    /// The entries of selectors.yml.
    pub selectors: Vec<(Data, Location)>,
    pub warnings: Vec<Error>,
    pub lost_tests: Vec<LostTests>,
    nodes: Vec<Node>,
    children: Vec<Vec<NodeId>>,
    by_unique_id: FxHashMap<Arc<str>, NodeId>,
}

impl Project {
    /// Indexes enabled nodes whose `parents` are resolved, and refuses a cycle.
    pub fn new(_packages: Vec<Package>, _nodes: Vec<Node>) -> Result<Self> {
        todo!()
    }

    pub fn name(&self) -> &str {
        &self.packages[0].name
    }

    pub fn nodes(&self) -> impl ExactSizeIterator<Item = (NodeId, &Node)> + Clone {
        self.nodes.iter().enumerate().map(|(index, node)| (NodeId(index as u32), node))
    }

    pub fn find(&self, unique_id: &str) -> Option<NodeId> {
        self.by_unique_id.get(unique_id).copied()
    }

    /// The enabled node that a `ref()` or `source()` written in `package` means.
    pub fn resolve(&self, _reference: &Reference, _package: &str) -> Option<NodeId> {
        todo!()
    }

    pub fn children(&self, id: NodeId) -> &[NodeId] {
        &self.children[id.0 as usize]
    }

    /// `start` and everything that it reads, directly or not.
    pub fn ancestors(&self, start: impl IntoIterator<Item = NodeId>) -> BTreeSet<NodeId> {
        reachable(start, |id| &self[id].parents)
    }

    /// `start` and everything that reads it, directly or not.
    pub fn descendants(&self, start: impl IntoIterator<Item = NodeId>) -> BTreeSet<NodeId> {
        reachable(start, |id| self.children(id))
    }
}

impl Index<NodeId> for Project {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0 as usize]
    }
}

fn reachable<'a>(start: impl IntoIterator<Item = NodeId>, next: impl Fn(NodeId) -> &'a [NodeId]) -> BTreeSet<NodeId> {
    let mut pending: Vec<NodeId> = start.into_iter().collect();
    let mut seen = BTreeSet::new();
    while let Some(id) = pending.pop() {
        if seen.insert(id) {
            pending.extend(next(id));
        }
    }
    seen
}
