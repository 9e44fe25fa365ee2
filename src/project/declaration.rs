//! Metrics, semantic models, saved queries and groups: no nodes, but entries in `graph` and things that a change reaches.

use std::sync::Arc;

use super::Reference;
use crate::data::{Data, Map};
use crate::error::Location;

#[derive(Clone, Debug, Default)]
pub struct Declaration {
    /// Its key in a properties file and in `graph`, such as `metrics`.
    pub section: &'static str,
    pub unique_id: String,
    pub package: Arc<str>,
    pub location: Location,
    /// What a semantic model describes, or the model that a metric stands under.
    pub model: Option<Reference>,
    /// The unique ids of the models and declarations that it reads directly.
    pub parents: Vec<String>,
    /// What decides its numbers: no description, label or config. A metric's has its measures, under `measures`.
    pub definition: Data,
    /// Its own `owner` or `meta.owner`, or else its group's.
    pub owner: Option<String>,
    /// What `graph` shows of it.
    pub fields: Map,
}

impl Declaration {
    pub fn name(&self) -> &str {
        self.text("name").unwrap_or_default()
    }

    pub fn is_metric(&self) -> bool {
        self.section == "metrics"
    }

    pub fn group(&self) -> Option<&str> {
        self.text("group")
    }

    /// Such as "semantic model".
    pub fn noun(&self) -> String {
        self.text("resource_type")
            .unwrap_or_default()
            .replace('_', " ")
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.fields.get(key)?.as_str()
    }
}

/// One that has only moved within its file is the same.
impl PartialEq for Declaration {
    fn eq(&self, other: &Self) -> bool {
        self.unique_id == other.unique_id
            && self.model == other.model
            && self.parents == other.parents
            && self.definition == other.definition
            && self.owner == other.owner
            && self.fields == other.fields
    }
}
