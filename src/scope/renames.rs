//! Recognises a model, seed or snapshot that a change gives another name, version or package.
//!
//! dbt sees one node go and another come. `pairing` asks here which of those are the same.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::project::{Kind, Node, NodeId};
use crate::revision::Revision;

/// How much of their code two models must share, from 0 to 1, if nothing else links them.
const LEAST_LIKENESS: f64 = 0.6;

/// The head's new nodes, each with the node of the base that it replaces.
pub fn find(base: &Revision, head: &Revision) -> Vec<(NodeId, NodeId)> {
    let mut added = only_in(head, base);
    if added.is_empty() {
        return Vec::new();
    }
    let mut removed = only_in(base, head);
    let mut matcher = Matcher {
        base,
        head,
        successors: FxHashMap::default(),
    };
    // A model that reads a renamed one is recognised only once its parent has been.
    while !removed.is_empty() {
        let known = matcher.successors.len();
        for (new, old) in matcher.candidates(&added, &removed) {
            if added.contains(&new) && removed.contains(&old) {
                added.retain(|id| *id != new);
                removed.retain(|id| *id != old);
                matcher.successors.insert(old, new);
            }
        }
        if matcher.successors.len() == known {
            break;
        }
    }
    let pairs = matcher.successors.into_iter();
    pairs.map(|(old, new)| (new, old)).collect()
}

fn only_in(revision: &Revision, other: &Revision) -> Vec<NodeId> {
    let nodes = revision.project.nodes();
    nodes
        .filter(|(_, node)| matches!(node.kind, Kind::Model(_) | Kind::Seed | Kind::Snapshot))
        .filter(|(_, node)| other.project.find(&node.unique_id).is_none())
        .map(|(id, _)| id)
        .collect()
}

struct Matcher<'a> {
    base: &'a Revision,
    head: &'a Revision,
    /// The head's node for each of the base's that is known to be renamed.
    successors: FxHashMap<NodeId, NodeId>,
}

/// A node in the head's terms, so that the renaming of its parents makes no difference.
struct Traits<'a> {
    id: NodeId,
    node: &'a Node,
    parents: Vec<Option<NodeId>>,
    /// Each two neighbouring words of its code.
    phrases: FxHashSet<(&'a str, &'a str)>,
}

impl<'a> Matcher<'a> {
    /// The pairs of a new and an old node that may be the same, the likeliest first.
    fn candidates(&self, added: &[NodeId], removed: &[NodeId]) -> Vec<(NodeId, NodeId)> {
        let removed: Vec<Traits> = removed.iter().map(|id| self.old_traits(*id)).collect();
        let mut scored = Vec::new();
        for new in added.iter().map(|id| self.new_traits(*id)) {
            for old in &removed {
                if let Some(score) = self.score(old, &new) {
                    scored.push((score, new.id, old.id));
                }
            }
        }
        scored.sort_by(|one, other| other.0.total_cmp(&one.0));
        scored.into_iter().map(|(_, new, old)| (new, old)).collect()
    }

    fn new_traits(&self, id: NodeId) -> Traits<'a> {
        let node = &self.head.project[id];
        Traits {
            id,
            node,
            parents: node.parents.iter().copied().map(Some).collect(),
            phrases: phrases(&node.code, &FxHashMap::default()),
        }
    }

    fn old_traits(&self, id: NodeId) -> Traits<'a> {
        let (base, head) = (&*self.base.project, &*self.head.project);
        let node = &base[id];
        let mut parents = Vec::new();
        let mut new_names = FxHashMap::default();
        for parent in &node.parents {
            let successor = self.successors.get(parent).copied();
            if let Some(successor) = successor {
                new_names.insert(&*base[*parent].name, &*head[successor].name);
            }
            parents.push(successor.or(head.find(&base[*parent].unique_id)));
        }
        Traits {
            id,
            node,
            parents,
            phrases: phrases(&node.code, &new_names),
        }
    }

    /// `None` unless the two could be the same.
    fn score(&self, old: &Traits, new: &Traits) -> Option<f64> {
        let (before, after) = (old.node, new.node);
        if before.resource_type() != after.resource_type() {
            return None;
        }
        let keeps_table = before.relation == after.relation;
        let keeps_name = before.name == after.name;
        let is_linked = keeps_table || keeps_name;
        if !is_linked && !share_a_parent(old, new) {
            return None;
        }
        let likeness = self.likeness(old, new);
        if !is_linked && likeness < LEAST_LIKENESS {
            return None;
        }
        let links = f64::from(2 * u8::from(keeps_table) + u8::from(keeps_name));
        let tie_breaker = strsim::sorensen_dice(&before.name, &after.name) / 1000.0;
        Some(2.0 * links + likeness + tie_breaker)
    }

    /// From 0 to 1.
    fn likeness(&self, old: &Traits, new: &Traits) -> f64 {
        if matches!(new.node.kind, Kind::Seed) {
            let (before, after) = (&old.node.location.file, &new.node.location.file);
            // A seed that cannot be read is reported when it is built.
            let same = self.base.files.same(before, &self.head.files, after);
            return f64::from(same.unwrap_or(false));
        }
        let shared = old.phrases.intersection(&new.phrases).count();
        2.0 * shared as f64 / (old.phrases.len() + new.phrases.len()).max(1) as f64
    }
}

/// Staging models of different tables can be alike in all but what they read.
fn share_a_parent(old: &Traits, new: &Traits) -> bool {
    old.parents.is_empty() || old.parents.iter().any(|id| new.parents.contains(id))
}

fn phrases<'a>(
    code: &'a str,
    new_names: &FxHashMap<&str, &'a str>,
) -> FxHashSet<(&'a str, &'a str)> {
    let words = code
        .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|word| !word.is_empty())
        .map(|word| new_names.get(word).copied().unwrap_or(word));
    words.clone().zip(words.skip(1)).collect()
}
