//! How a node differs from its base in what the files say of it, before anything is rendered.
//!
//! Nothing here lists what matters. Two nodes are compared whole, after the few parts that are known to matter only to
//! templates have been blanked. So a field that `Node` gains counts from the start.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{exact, settings};
use crate::data::Map;
use crate::error::{Location, Result};
use crate::project::{Config, Fixture, Kind, Node, NodeId, Project, UnitTest};
use crate::revision::Revision;
use crate::words::a_few;

pub enum Written {
    Same,
    /// It differs only in what a template would have to turn into SQL: its code, its description, an order of keys.
    ForTemplates,
    /// How it differs, in a reviewer's words.
    Differs(String),
}

pub fn compare(base: &Revision, before: &Node, head: &Revision, after: &Node) -> Result<Written> {
    if matches!(after.kind, Kind::Seed)
        && !(base.files).same(&before.location.file, &head.files, &after.location.file)?
    {
        return Ok(Written::Differs("rows changed".to_owned()));
    }
    // The loader hands both revisions the same node where nothing that it read differs.
    if std::ptr::eq(before, after) {
        return Ok(Written::Same);
    }
    let is_same = exact::same(&comparable(before), &comparable(after));
    let own = if is_same {
        None
    } else {
        definition(before, after)
    };
    let how = own
        .or_else(|| given_rows(&base.project, before, &head.project, after))
        .or_else(|| parents(&base.project, before, &head.project, after));
    Ok(match how {
        Some(how) => Written::Differs(how),
        None if is_same && before.code == after.code => Written::Same,
        None => Written::ForTemplates,
    })
}

/// The node without its line numbers, its code, and the ids that mean nothing in another revision.
fn comparable(node: &Node) -> Node {
    let mut node = Node {
        code: Arc::default(),
        parents: Vec::new(),
        ..node.clone()
    };
    node.location.line = 0;
    if let Some(problem) = &mut node.problem {
        Arc::make_mut(problem).trace.clear();
    }
    if let Some(properties) = &mut node.properties {
        properties.line = 0;
    }
    match &mut node.kind {
        Kind::GenericTest(test) => test.attached = None,
        Kind::UnitTest(test) => {
            test.model = None;
            for given in &mut test.given {
                given.input = NodeId(0);
            }
        }
        _ => {}
    }
    node
}

/// What decides how the node is built or judged, whatever its templates read. Its config is compared by `settings`.
fn without_descriptions(node: &Node) -> Node {
    let has_contract = node.has_contract();
    let mut node = Node {
        fqn: Vec::new(),
        location: Location::default(),
        properties: None,
        config: Config::default(),
        tags: Vec::new(),
        meta: Map::default(),
        description: String::new(),
        details: Map::default(),
        references: Vec::new(),
        ..comparable(node)
    };
    // Only an enforced contract gives columns and constraints an effect.
    if !has_contract {
        node.columns.clear();
    }
    for column in &mut node.columns {
        column.description.clear();
        column.meta.clear();
        column.tags.clear();
    }
    match &mut node.kind {
        Kind::Model(model) => {
            model.latest_version = None;
            if !has_contract {
                model.constraints.clear();
            }
        }
        Kind::Source(source) => source.freshness = None,
        Kind::GenericTest(test) => test.arguments.sort_keys(),
        Kind::UnitTest(test) => test.given.clear(),
        _ => {}
    }
    node
}

fn definition(before: &Node, after: &Node) -> Option<String> {
    let part = match (&before.kind, &after.kind) {
        (Kind::GenericTest(old), Kind::GenericTest(new)) if old.arguments != new.arguments => {
            Some("arguments")
        }
        (Kind::UnitTest(old), Kind::UnitTest(new)) if old.expect != new.expect => {
            Some("expected rows")
        }
        (Kind::UnitTest(old), Kind::UnitTest(new)) if old.overrides != new.overrides => {
            Some("overrides")
        }
        _ => None,
    };
    if let Some(part) = part {
        return Some(format!("{part} changed"));
    }
    let keys = settings::differing(before, after);
    if !keys.is_empty() {
        return Some(format!("{} changed", a_few("config", &keys)));
    }
    let (old, new) = (without_descriptions(before), without_descriptions(after));
    if exact::same(&old, &new) {
        return None;
    }
    Some(match &new.relation {
        Some(relation) if old.relation != new.relation => {
            format!("now named `{}.{}`", relation.schema, relation.identifier)
        }
        _ if old.unique_id != new.unique_id => format!("renamed from `{}`", old.name),
        _ if after.has_contract() => "contract changed".to_owned(),
        _ => "definition changed".to_owned(),
    })
}

fn given_rows(base: &Project, before: &Node, head: &Project, after: &Node) -> Option<String> {
    fn inputs<'a>(project: &'a Project, test: &'a UnitTest) -> BTreeMap<&'a str, &'a Fixture> {
        test.given
            .iter()
            .map(|given| (&*project[given.input].unique_id, &given.rows))
            .collect()
    }
    let (Kind::UnitTest(old), Kind::UnitTest(new)) = (&before.kind, &after.kind) else {
        return None;
    };
    (inputs(base, old) != inputs(head, new)).then(|| "given rows changed".to_owned())
}

/// The same `ref()` can come to mean another node, such as a newer version.
fn parents(base: &Project, before: &Node, head: &Project, after: &Node) -> Option<String> {
    fn ids<'a>(project: &'a Project, node: &'a Node) -> impl Iterator<Item = &'a str> {
        node.parents.iter().map(|id| &*project[*id].unique_id)
    }
    if ids(base, before).eq(ids(head, after)) {
        return None;
    }
    let only_in = |project: &Project, node: &Node, others: BTreeSet<&str>| {
        node.parents
            .iter()
            .map(|id| &project[*id])
            .find(|parent| !others.contains(&*parent.unique_id))
            .map(Node::label)
    };
    let gained = only_in(head, after, ids(base, before).collect())
        .map(|label| format!("now reads `{label}`"));
    gained.or_else(|| {
        only_in(base, before, ids(head, after).collect())
            .map(|label| format!("no longer reads `{label}`"))
    })
}
