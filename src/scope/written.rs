//! How a node differs from its base in what the files say of it, before anything is rendered.

use std::collections::{BTreeMap, BTreeSet};

use super::settings;
use crate::error::Result;
use crate::project::{Fixture, Kind, Node, Project, UnitTest};
use crate::revision::Revision;
use crate::words::a_few;

/// The difference, in a reviewer's words.
pub fn difference(
    base: &Revision,
    before: &Node,
    head: &Revision,
    after: &Node,
) -> Result<Option<String>> {
    let own = match (&before.kind, &after.kind) {
        (_, Kind::Model(model)) if model.python && before.code != after.code => {
            Some("code changed")
        }
        _ if before.code.trim() != after.code.trim() => Some("SQL changed"),
        (_, Kind::Seed)
            if !base
                .files
                .same(&before.location.file, &head.files, &after.location.file)? =>
        {
            Some("rows changed")
        }
        (Kind::GenericTest(old), Kind::GenericTest(new)) if old.arguments != new.arguments => {
            Some("arguments changed")
        }
        (Kind::Function(old), Kind::Function(new)) if old != new => Some("definition changed"),
        (Kind::UnitTest(old), Kind::UnitTest(new)) => {
            unit_test(&base.project, old, &head.project, new)
        }
        _ => None,
    };
    if let Some(own) = own {
        return Ok(Some(own.to_owned()));
    }
    // A source's settings are about its freshness, which nothing downstream depends on.
    let keys = if matches!(after.kind, Kind::Source(_)) {
        Vec::new()
    } else {
        settings::differing(before, after)
    };
    Ok(if !keys.is_empty() {
        Some(format!("{} changed", a_few("config", &keys)))
    } else if let Some(relation) = after
        .relation
        .as_ref()
        .filter(|_| before.relation != after.relation)
    {
        Some(format!(
            "now named `{}.{}`",
            relation.schema, relation.identifier
        ))
    } else if contract(before) != contract(after) {
        Some("contract changed".to_owned())
    } else if before.unique_id != after.unique_id {
        Some(format!("renamed from `{}`", before.name))
    } else {
        parents(&base.project, before, &head.project, after)
    })
}

/// What differs that only a template could turn into SQL, each by the word that the template would use for it.
pub fn descriptive_differences(before: &Node, after: &Node) -> Vec<&'static str> {
    let differences = [
        ("meta", before.meta != after.meta),
        ("tags", before.tags != after.tags),
        ("description", before.description != after.description),
        ("columns", before.columns != after.columns),
        ("path", before.location.file != after.location.file),
        ("fqn", before.fqn != after.fqn),
        ("config", before.config != after.config),
    ];
    differences
        .into_iter()
        .filter_map(|(word, differs)| differs.then_some(word))
        .collect()
}

fn unit_test(
    base: &Project,
    old: &UnitTest,
    head: &Project,
    new: &UnitTest,
) -> Option<&'static str> {
    fn inputs<'a>(project: &'a Project, test: &'a UnitTest) -> BTreeMap<&'a str, &'a Fixture> {
        test.given
            .iter()
            .map(|given| (&*project[given.input].unique_id, &given.rows))
            .collect()
    }
    let differences = [
        ("given rows changed", inputs(base, old) != inputs(head, new)),
        ("expected rows changed", old.expect != new.expect),
        ("overrides changed", old.overrides != new.overrides),
    ];
    differences
        .into_iter()
        .find_map(|(words, differs)| differs.then_some(words))
}

/// The model's constraints, and each column's type and constraints. They take effect only if enforced.
fn contract(node: &Node) -> Option<impl PartialEq> {
    let Kind::Model(model) = &node.kind else {
        return None;
    };
    let columns = node.columns.iter().map(|column| {
        (
            &column.name,
            (&column.data_type, column.quote, &column.constraints),
        )
    });
    node.has_contract()
        .then(|| (&model.constraints, columns.collect::<BTreeMap<_, _>>()))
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
