//! Causes before effects: which results only repeat another one.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::outcome::Status;
use crate::project::{Node, NodeId, Project};
use crate::report::{Baseline, Entry};

/// Sets `caused_by`. A cause never has a cause itself, and weighs as much as its effects, so folding hides no verdict.
pub fn link(project: &Project, results: &mut [(NodeId, Entry)]) {
    let links = [
        skipped_by_builds(project, results),
        repeated_errors(results),
        repeated_checks(project, results),
    ];
    for (effect, cause) in links.into_iter().flatten() {
        let cause = results[cause].1.unique_id.clone();
        if let Some(detail) = &mut results[effect].1.detail {
            detail.caused_by.get_or_insert(cause);
        }
    }
}

/// Pairs of places in the results: an effect, then its cause.
type Links = Vec<(usize, usize)>;

fn with_status(
    results: &[(NodeId, Entry)],
    status: Status,
) -> impl Iterator<Item = (usize, NodeId, &Entry)> {
    results
        .iter()
        .enumerate()
        .filter(move |(_, (_, entry))| entry.status == status)
        .map(|(at, (id, entry))| (at, *id, entry))
}

fn skipped_by_builds(project: &Project, results: &[(NodeId, Entry)]) -> Links {
    let skipped: FxHashMap<NodeId, usize> = with_status(results, Status::Skipped)
        .map(|(at, id, _)| (id, at))
        .collect();
    let mut links = Vec::new();
    for (cause, id, _) in
        with_status(results, Status::Error).filter(|(.., entry)| entry.kind.is_build())
    {
        links.extend(
            project
                .descendants([id])
                .iter()
                .filter_map(|id| skipped.get(id))
                .map(|effect| (*effect, cause)),
        );
    }
    links
}

/// A dropped column stops every test on it with the same words.
fn repeated_errors(results: &[(NodeId, Entry)]) -> Links {
    let mut first = FxHashMap::default();
    let mut links = Vec::new();
    for (at, _, entry) in
        with_status(results, Status::Error).filter(|(.., entry)| !entry.kind.is_build())
    {
        if let Some(error) = entry
            .detail
            .as_ref()
            .and_then(|detail| detail.error.as_ref())
        {
            let cause = *first.entry((&entry.model, &error.message)).or_insert(at);
            links.extend((cause != at).then_some((at, cause)));
        }
    }
    links
}

/// The same check, failing in a model and again in its descendants.
fn repeated_checks(project: &Project, results: &[(NodeId, Entry)]) -> Links {
    let mut groups: FxHashMap<_, BTreeMap<NodeId, usize>> = FxHashMap::default();
    for (at, id, entry) in
        with_status(results, Status::Fail).chain(with_status(results, Status::Warn))
    {
        if let (Some(check), Some(model), false) =
            (check(&project[id]), project[id].subject(), entry.is_muted())
        {
            let weight = (
                entry.status as u8,
                entry.fails_run,
                entry.baseline == Some(Baseline::Existing),
            );
            groups
                .entry((check, weight))
                .or_default()
                .entry(model)
                .or_insert(at);
        }
    }
    let mut links = Vec::new();
    for group in groups.values().filter(|group| group.len() > 1) {
        let children = group
            .keys()
            .flat_map(|model| project.children(*model))
            .copied();
        let downstream = project.descendants(children);
        for (model, cause) in group
            .iter()
            .filter(|(model, _)| !downstream.contains(model))
        {
            let effects = project
                .descendants([*model])
                .into_iter()
                .filter(|id| id != model);
            links.extend(
                effects
                    .filter_map(|id| group.get(&id))
                    .map(|effect| (*effect, *cause)),
            );
        }
    }
    links
}

/// What a generic test checks, whichever model it is on.
fn check(node: &Node) -> Option<(&str, BTreeMap<&str, String>)> {
    let test = node.generic_test()?;
    let arguments = test.arguments.iter().filter(|(key, _)| *key != "model");
    Some((
        &test.test,
        arguments
            .map(|(key, value)| (key.as_str(), format!("{value:?}")))
            .collect(),
    ))
}
