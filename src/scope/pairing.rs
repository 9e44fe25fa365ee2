//! Finds each node of the head in the base.

use rustc_hash::{FxHashMap, FxHashSet};

use super::renames;
use crate::project::{GenericTest, Kind, Node, NodeId, Project};
use crate::revision::Revision;

/// A test's unique id holds its name and its arguments, so an edited test has to be recognised by what it checks.
pub struct Pairing {
    /// By the head's node.
    before: Vec<Option<NodeId>>,
}

impl Pairing {
    pub fn new(base: &Revision, head: &Revision) -> Self {
        let renamed = renames::find(base, head);
        let (base, head) = (&*base.project, &*head.project);
        let mut before: Vec<_> = head
            .nodes()
            .map(|(_, node)| base.find(&node.unique_id))
            .collect();
        for (new, old) in renamed {
            before[new.0 as usize] = Some(old);
        }
        let mut groups: FxHashMap<_, (Vec<NodeId>, Vec<NodeId>)> = FxHashMap::default();
        for (id, node) in head
            .nodes()
            .filter(|(id, node)| node.is_test() && before[id.0 as usize].is_none())
        {
            let subject = node.subject().map(|id| before[id.0 as usize]);
            // The test of a new model is new.
            if subject != Some(None) {
                let signature = signature(subject.flatten(), node);
                groups.entry(signature).or_default().1.push(id);
            }
        }
        if !groups.is_empty() {
            for (id, node) in base
                .nodes()
                .filter(|(_, node)| node.is_test() && head.find(&node.unique_id).is_none())
            {
                groups
                    .entry(signature(node.subject(), node))
                    .or_default()
                    .0
                    .push(id);
            }
        }
        for (mut old, mut new) in groups.into_values() {
            let renamed = |one: &Node, other: &Node| match (&one.kind, &other.kind) {
                (Kind::GenericTest(one), Kind::GenericTest(other)) => same_arguments(one, other),
                (Kind::UnitTest(one), Kind::UnitTest(other)) => one.expect == other.expect,
                _ => true,
            };
            for is_same in [renamed, |one: &Node, other: &Node| one.name == other.name] {
                new.retain(|id| {
                    let found = old
                        .iter()
                        .position(|candidate| is_same(&base[*candidate], &head[*id]));
                    before[id.0 as usize] = found.map(|index| old.remove(index));
                    found.is_none()
                });
            }
            if let ([old], [new]) = (old.as_slice(), new.as_slice())
                && head[*new].is_data_test()
            {
                before[new.0 as usize] = Some(*old);
            }
        }
        Self { before }
    }

    /// The base's version of a node of the head.
    pub fn before(&self, id: NodeId) -> Option<NodeId> {
        self.before[id.0 as usize]
    }

    /// The base's nodes that the head still has, under any name.
    pub fn kept(&self) -> FxHashSet<NodeId> {
        self.before.iter().flatten().copied().collect()
    }

    /// The base's nodes that the head lacks.
    pub fn removed<'a>(&self, base: &'a Project) -> impl Iterator<Item = (NodeId, &'a Node)> {
        let kept = self.kept();
        base.nodes().filter(move |(id, _)| !kept.contains(id))
    }
}

/// Apart from `model`, which holds the name of the model that both belong to.
fn same_arguments(one: &GenericTest, other: &GenericTest) -> bool {
    let mut keys = one.arguments.keys().chain(other.arguments.keys());
    keys.all(|key| key == "model" || one.arguments.get(key) == other.arguments.get(key))
}

/// What a test checks: its subject in the base, and its macro and column or its SQL.
fn signature(subject: Option<NodeId>, node: &Node) -> (Option<NodeId>, [Option<&str>; 3]) {
    let check = match node.generic_test() {
        Some(test) => [
            test.namespace.as_deref(),
            Some(&test.test),
            test.column_name(),
        ],
        None => [None, None, Some(node.code.trim())],
    };
    (subject, check)
}
