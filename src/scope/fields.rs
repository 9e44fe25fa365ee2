//! Which fields of `model` or `graph` a change alters, and whether a template that cannot be rendered could read them.
//!
//! A render is the better judge. This serves templates that need the database, and materializations.

use std::collections::BTreeSet;

use super::rendered::differing;
use crate::jinja::Reach;
use crate::project::{Node, NodeId};
use crate::revision::Revision;

/// With these a template reads every field of a node without naming any.
const PRINTS_WHOLE: [&str; 3] = ["tojson", "toyaml", "pprint"];

#[derive(Default)]
pub struct ChangedFields {
    fields: BTreeSet<String>,
    settings: BTreeSet<String>,
}

impl ChangedFields {
    /// Adds those in which one node differs from its base.
    pub fn add(&mut self, base: &Revision, before: NodeId, head: &Revision, after: NodeId) {
        let old = base.renderer.printed_fields(&base.project, before);
        let new = head.renderer.printed_fields(&head.project, after);
        let fields = differing(&old.fields, &new.fields, PartialEq::eq);
        self.fields.extend(fields.into_iter().map(str::to_owned));
        let settings = differing(&old.config, &new.config, PartialEq::eq);
        self.settings
            .extend(settings.into_iter().map(str::to_owned));
    }

    /// One that the node's templates could read of the node itself, through `model` or `config`.
    pub fn read_of_itself(&self, node: &Node, reach: &Reach) -> Option<&str> {
        if reach.context.contains("model") {
            self.named_by(node, reach)
        } else if reach.context.contains("config") {
            first_named(self.settings.iter(), node, reach)
        } else {
            None
        }
    }

    /// One that the node's templates could read, given that they have the dict that holds it.
    pub fn named_by(&self, node: &Node, reach: &Reach) -> Option<&str> {
        let mut all = self.settings.iter().chain(&self.fields);
        if let Some(field) = first_named(all.clone(), node, reach) {
            return Some(field);
        }
        if PRINTS_WHOLE.iter().any(|word| reach.has_word(node, word)) {
            return all.next().map(String::as_str);
        }
        None
    }
}

fn first_named<'a>(
    fields: impl Iterator<Item = &'a String>,
    node: &Node,
    reach: &Reach,
) -> Option<&'a str> {
    fields
        .map(String::as_str)
        .find(|field| reach.has_word(node, field))
}
