//! Where one revision's relations are in the warehouse, and what dbt found of them.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::artifacts::Ran;
use crate::outcome::Status;
use crate::plan::{self, reproduce};
use crate::project::{NodeId, Relation};
use crate::revision::Revision;

pub struct Layout<'a> {
    pub revision: &'a Revision,
    /// The nodes that are not where the loaded target has them.
    pub places: BTreeMap<NodeId, Place>,
    pub results: BTreeMap<NodeId, Ran>,
    /// What quotes a name in this warehouse.
    pub mark: char,
}

#[derive(Clone)]
pub enum Place {
    Production(Relation),
    /// With the select that fills it, once it is built.
    Scratch(Relation, Option<String>),
}

impl Place {
    pub fn relation(&self) -> &Relation {
        match self {
            Self::Production(relation) | Self::Scratch(relation, _) => relation,
        }
    }
}

impl<'a> Layout<'a> {
    pub fn new(revision: &'a Revision, manifest: &Json) -> Self {
        let names = ["nodes", "sources"]
            .into_iter()
            .flat_map(|name| crate::load::manifest::section(manifest, name));
        let backticks = names
            .filter_map(|(_, entry)| entry["relation_name"].as_str())
            .any(|name| name.contains('`'));
        let spark =
            ["spark", "databricks"].contains(&&*revision.renderer.invocation().target.adapter);
        Self {
            revision,
            places: BTreeMap::new(),
            results: BTreeMap::new(),
            mark: if backticks || spark { '`' } else { '"' },
        }
    }

    pub fn relation(&self, id: NodeId) -> Relation {
        let node = &self.revision.project[id];
        let place = self.places.get(&plan::seed_of(node).unwrap_or(id));
        place
            .map(Place::relation)
            .or(node.relation.as_ref())
            .cloned()
            .unwrap_or_default()
    }

    /// A node's relation as the warehouse spells it.
    pub fn name(&self, id: NodeId) -> String {
        self.spelt(&self.relation(id))
    }

    fn spelt(&self, relation: &Relation) -> String {
        relation
            .to_string()
            .replace('"', self.mark.encode_utf8(&mut [0; 4]))
    }

    pub fn status(&self, id: NodeId) -> Option<Status> {
        self.results.get(&id).map(|ran| ran.result.status)
    }

    /// Whether it is a data test that has failing rows to show.
    pub fn found_rows(&self, id: NodeId) -> bool {
        self.revision.project[id].is_data_test() && self.status(id).is_some_and(Status::found_rows)
    }

    /// Where a node can be read by now, by another copy too. Not every dbt can defer a function.
    pub fn standing(&self, id: NodeId) -> Option<Place> {
        let place = self
            .places
            .get(&id)
            .filter(|_| !self.revision.project[id].is_function());
        place
            .filter(|_| self.status(id).is_none_or(|status| status == Status::Pass))
            .cloned()
    }

    /// A test's query with each input's name in the warehouse exchanged for `name` of it, or the reverse.
    pub fn renamed(
        &self,
        test: NodeId,
        sql: &str,
        names: impl Fn(NodeId) -> (String, String),
    ) -> String {
        let inputs = plan::inputs(&self.revision.project, test)
            .into_iter()
            .map(names);
        inputs.fold(sql.to_owned(), |sql, (from, to)| sql.replace(&from, &to))
    }

    /// A test's query in a form that needs no scratch schema.
    pub fn standalone(&self, test: NodeId, sql: &str) -> String {
        let project = &self.revision.project;
        reproduce::standalone(project, test, sql, self.mark, |id| {
            match self.places.get(&id)? {
                Place::Scratch(relation, select) => Some((self.spelt(relation), select.as_deref())),
                Place::Production(_) => None,
            }
        })
    }
}
