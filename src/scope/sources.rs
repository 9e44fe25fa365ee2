//! Sources that name the table of one of the project's own nodes. dbt sees no edge there, but a change travels along it.
//!
//! Such a source gets the node as its parent once that node is affected. `plan` then has the source's readers read the
//! scratch build, as it does for a source that names a seed's table.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Finding, FindingKind, InProduction, Reason, with_descendants};
use crate::project::{Node, NodeId, Relation, Target};
use crate::revision::Revision;

/// Adds the edges to both revisions, and what they lead to to `nodes`. Returns the edges that cannot be followed.
pub fn follow(
    base: &mut Revision,
    head: &mut Revision,
    production: Option<InProduction>,
    nodes: &mut BTreeMap<NodeId, Reason>,
) -> Vec<Finding> {
    let loaded = head.clone();
    let tables = SourceTables::new(&loaded, production);
    let mut findings = Vec::new();
    let mut looked_at = BTreeSet::new();
    while !tables.sources.is_empty() {
        let mut edges = Vec::new();
        for &id in nodes.keys() {
            let node = &loaded.project[id];
            if node.is_buildable() && !node.is_function() && looked_at.insert(id) {
                edges.extend(tables.naming(node).into_iter().map(|source| (source, id)));
            }
        }
        if edges.is_empty() {
            break;
        }
        for (source, parent) in edges {
            if !add_edge(head, &loaded.project[source], &loaded.project[parent]) {
                findings.extend(circular(&loaded, source, parent));
                continue;
            }
            // Where the base has no such node, its source goes on reading production.
            add_edge(base, &loaded.project[source], &loaded.project[parent]);
        }
        *nodes = with_descendants(&head.project, nodes);
    }
    findings
}

fn add_edge(revision: &mut Revision, source: &Node, parent: &Node) -> bool {
    let project = Arc::make_mut(&mut revision.project);
    match (
        project.find(&source.unique_id),
        project.find(&parent.unique_id),
    ) {
        (Some(source), Some(parent)) if project[source].parents.is_empty() => {
            project.add_parent(source, parent)
        }
        _ => false,
    }
}

/// A model that reads its own table as a source reads production's on deploy too. Other readers miss the change.
fn circular(head: &Revision, source: NodeId, model: NodeId) -> Option<Finding> {
    let project = &head.project;
    let upstream = project.ancestors([model]);
    if project
        .children(source)
        .iter()
        .all(|reader| upstream.contains(reader))
    {
        return None;
    }
    let detail = format!(
        "is production's `{}`, which also reads it, so its other readers did not see this change",
        project[model].label()
    );
    Some(Finding::about(
        project,
        source,
        FindingKind::NotChecked,
        detail,
    ))
}

/// The tables that the project's sources name in production.
struct SourceTables<'a> {
    /// The head, under the production target if it was loaded so.
    revision: &'a Revision,
    target: &'a Target,
    /// By the table's name in lower case. The ids are the loaded head's.
    sources: FxHashMap<String, Vec<(NodeId, &'a Relation)>>,
}

impl<'a> SourceTables<'a> {
    fn new(head: &'a Revision, production: Option<InProduction<'a>>) -> Self {
        let revision = production.and_then(|it| it.head).unwrap_or(head);
        let mut sources: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (id, node) in head.project.nodes() {
            if node.source().is_some()
                && node.parents.is_empty()
                && !head.project.children(id).is_empty()
                && let Some(there) = revision.project.find(&node.unique_id)
                && let Some(relation) = &revision.project[there].relation
            {
                let table = relation.identifier.to_lowercase();
                sources.entry(table).or_default().push((id, relation));
            }
        }
        Self {
            revision,
            target: production.map_or(&head.renderer.invocation().target, |it| it.target),
            sources,
        }
    }

    /// The sources that name the table which the next deploy builds for this node.
    fn naming(&self, node: &Node) -> Vec<NodeId> {
        let Revision {
            project, renderer, ..
        } = self.revision;
        let Some(there) = project.find(&node.unique_id) else {
            return Vec::new();
        };
        let table = match renderer.relation_of(&project[there], self.target) {
            Ok(table) => table,
            Err(error) => {
                tracing::debug!(
                    "{} has no name in production: {}",
                    node.unique_id,
                    error.message
                );
                return Vec::new();
            }
        };
        let namesakes = self.sources.get(&table.identifier.to_lowercase());
        (namesakes.into_iter().flatten())
            .filter(|(_, source)| self.is_same_table(source, &table))
            .map(|(id, _)| *id)
            .collect()
    }

    fn is_same_table(&self, source: &Relation, table: &Relation) -> bool {
        let same = |one: &str, other: &str, both_quoted: bool| {
            one == other || !both_quoted && one.eq_ignore_ascii_case(other)
        };
        let same_database = match (&source.database, &table.database) {
            // A source that names no database has that of the target under which it was loaded.
            (Some(named), Some(built)) => {
                named.eq_ignore_ascii_case(built)
                    || *named == self.revision.renderer.invocation().target.database
                        && *built == self.target.database
            }
            _ => true,
        };
        let (ours, theirs) = (source.quoting, table.quoting);
        same_database
            && same(&source.schema, &table.schema, ours.schema && theirs.schema)
            && same(
                &source.identifier,
                &table.identifier,
                ours.identifier && theirs.identifier,
            )
    }
}
