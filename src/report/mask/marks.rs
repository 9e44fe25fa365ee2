//! What a project's `meta` and `tags` say of its columns. Whatever either revision hides stays hidden.

use rustc_hash::FxHashSet;

use super::names::{lists, words};
use crate::data::{Data, Map};
use crate::project::{Column, Node, Project};
use crate::scope::FormerIds;

const SENSITIVE: &str = "pii phi pci gdpr personal secret sensitive sensitivity confidential restricted private mask masked masking";
const DENIALS: &str = "no non not none false never public low";

pub struct Marks<'a> {
    revisions: Vec<&'a Project>,
    /// In lower case.
    namesakes: FxHashSet<String>,
    former_ids: &'a FormerIds,
}

impl<'a> Marks<'a> {
    pub fn new(revisions: Vec<&'a Project>, former_ids: &'a FormerIds) -> Self {
        let nodes = revisions.iter().flat_map(|project| {
            project
                .nodes()
                .map(|(_, node)| node)
                .chain(&project.disabled)
        });
        let namesakes = nodes.flat_map(hidden_columns).collect();
        Self {
            revisions,
            namesakes,
            former_ids,
        }
    }

    /// Whether a column of this name, in lower case, is marked anywhere.
    pub fn hide(&self, column: &str) -> bool {
        self.namesakes.contains(column)
    }

    /// Whether the whole of a table is marked, with `rowcall: {mask: true}`.
    pub fn hide_all_of(&self, node: &Node) -> bool {
        // A new name must not take the mark away.
        let former = self.former_ids.get(&node.unique_id);
        let mut ids = former.into_iter().chain([&node.unique_id]);
        ids.any(|id| {
            self.versions(id)
                .flatten()
                .any(|node| own_setting(&node.meta) == Some(true))
        })
    }

    /// Whether every revision says `rowcall: {mask: false}`. A pull request cannot unmask a column until it is merged.
    pub fn show(&self, node: &Node, column: &str) -> bool {
        self.versions(&node.unique_id).all(|node| {
            let columns = node.iter().flat_map(|node| &node.columns);
            columns
                .filter(|it| own_setting(&it.meta) == Some(false))
                .any(|it| key(it) == column)
        })
    }

    fn versions(&self, unique_id: &str) -> impl Iterator<Item = Option<&'a Node>> {
        self.revisions
            .iter()
            .map(|project| project.find(unique_id).map(|id| &project[id]))
    }
}

/// The names of a node's marked columns, in lower case.
pub fn hidden_columns(node: &Node) -> impl Iterator<Item = String> {
    node.columns
        .iter()
        .filter(|column| is_marked(column))
        .map(key)
}

fn key(column: &Column) -> String {
    column.name.trim_matches(['"', '`']).to_lowercase()
}

fn own_setting(meta: &Map) -> Option<bool> {
    // Anything but a plain `false` hides, so that a slip cannot reveal.
    meta.get("rowcall")?
        .get("mask")
        .map(|mask| *mask != Data::Bool(false))
}

fn is_marked(column: &Column) -> bool {
    own_setting(&column.meta).unwrap_or_else(|| {
        column.tags.iter().any(|tag| says_sensitive(tag)) || in_meta(&column.meta)
    })
}

/// `contains_pii: true`, `pii: email`, `classification: confidential` and the like, at any depth.
fn in_meta(meta: &Map) -> bool {
    meta.iter().any(|(key, value)| {
        let denied = !value.is_true()
            || value
                .as_str()
                .is_some_and(|text| lists(DENIALS, text.trim()));
        let by_value = |item: &Data| match item {
            Data::Str(label) => words(label).len() <= 3 && says_sensitive(label),
            Data::Map(inner) => in_meta(inner),
            _ => false,
        };
        (says_sensitive(key) && !denied) || value.items().iter().any(by_value)
    })
}

fn says_sensitive(label: &str) -> bool {
    let words = words(label);
    let denied = |at: usize| at > 0 && lists("no non not", &words[at - 1]);
    words
        .iter()
        .enumerate()
        .any(|(at, word)| lists(SENSITIVE, word) && !denied(at))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marked(meta: &str, tag: &str) -> bool {
        let meta = crate::yaml::parse_data(meta, "schema.yml")
            .unwrap()
            .as_map()
            .unwrap()
            .clone();
        is_marked(&Column {
            meta,
            tags: vec![tag.into()],
            ..Column::default()
        })
    }

    #[test]
    fn marks_are_read_as_teams_write_them() {
        for meta in [
            "contains_pii: true",
            "pii: email",
            "class: Confidential",
            "a: {isSensitive: yes}",
            "rowcall: {mask: true}",
        ] {
            assert!(marked(meta, ""), "{meta}");
        }
        for meta in [
            "pii: false",
            "pii: 'no'",
            "sensitivity: low",
            "class: non-pii",
            "owner: finance",
        ] {
            assert!(!marked(meta, "finance"), "{meta}");
        }
        assert!(marked("{}", "PII") && marked("{}", "gdpr:personal") && !marked("{}", "no_pii"));
        assert!(!marked("rowcall: {mask: false}", "pii"));
    }
}
