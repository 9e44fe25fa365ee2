//! The foreign keys that a model's contract declares, and the nodes that they refer to.

use std::sync::LazyLock;

use regex::Regex;

use crate::data::Data;
use crate::project::{Column, Node, NodeId, Relation};
use crate::revision::Revision;
use crate::sql::column_name;

pub struct ForeignKey {
    pub columns: Vec<String>,
    pub parent: Parent,
    /// None stand for the parent's primary key.
    pub parent_columns: Vec<String>,
    /// What a custom constraint says before its `references`.
    pub other_clauses: String,
}

pub enum Parent {
    /// A `ref()` or `source()` call.
    Call(String),
    /// A name in SQL.
    Name(String),
}

/// The nodes that a model's foreign keys refer to. A key is judged fairly only if both its sides are equally fresh.
pub fn key_parents(revision: &Revision, id: NodeId) -> Vec<NodeId> {
    let node = &revision.project[id];
    foreign_keys(node)
        .filter_map(|key| key.parent_node(revision, node))
        .filter(|parent| *parent != id)
        .collect()
}

pub fn foreign_keys(node: &Node) -> impl Iterator<Item = ForeignKey> {
    let applied = node.has_contract() && matches!(node.materialized(), "table" | "incremental");
    let declared = node.all_constraints();
    declared
        .filter(move |_| applied)
        .filter_map(|(constraint, column)| ForeignKey::declared(constraint, column))
}

impl ForeignKey {
    /// The key that a constraint declares, through `to`, through an `expression` or as custom SQL.
    pub fn declared(constraint: &Data, column: Option<&Column>) -> Option<Self> {
        static REFERENCES: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r#"(?is)^(.*?)(?:foreign\s+key\s*\(([^)]*)\)\s*)?\breferences\s+((?:"[^"]*"|[^\s("])+)\s*(?:\(([^)]*)\))?"#;
            Regex::new(pattern).expect("the pattern is valid")
        });
        let columns = column.map_or_else(
            || names_under(constraint, "columns"),
            |column| vec![column.sql_name()],
        );
        let parent_columns = names_under(constraint, "to_columns");
        let clause = match (constraint.get("type")?.as_str()?, constraint.get("to")) {
            ("foreign_key", Some(to)) if !parent_columns.is_empty() => {
                return Some(Self {
                    columns,
                    parent: Parent::Call(to.to_string()),
                    parent_columns,
                    other_clauses: String::new(),
                });
            }
            ("foreign_key", _) => format!("references {}", constraint.get("expression")?),
            ("custom" | "not_null" | "unique" | "primary_key", _) => {
                constraint.get("expression")?.to_string()
            }
            _ => return None,
        };
        let parts = REFERENCES.captures(&clause)?;
        let names = |group| {
            parts.get(group).map(|list| {
                list.as_str()
                    .split(',')
                    .map(|name| name.trim().to_owned())
                    .collect()
            })
        };
        let kind = constraint
            .get("type")?
            .as_str()?
            .replace("custom", "")
            .replace("foreign_key", "")
            .replace('_', " ");
        Some(Self {
            columns: names(2).unwrap_or(columns),
            parent: Parent::Name(parts[3].to_owned()),
            parent_columns: names(4).unwrap_or_default(),
            other_clauses: if column.is_some() {
                format!("{kind} {}", &parts[1])
            } else {
                String::new()
            },
        })
    }

    pub fn parent_node(&self, revision: &Revision, node: &Node) -> Option<NodeId> {
        match &self.parent {
            Parent::Call(call) => {
                let inspection = revision
                    .renderer
                    .inspect_call(node, call, &node.location)
                    .ok()?;
                revision
                    .project
                    .resolve(&inspection.references.first()?.0, &node.package)
            }
            Parent::Name(name) => {
                let mut parts = name.rsplit('.').map_while(column_name);
                let (identifier, schema) = (parts.next()?, parts.next()?);
                let wanted = Some((schema, identifier));
                let mut nodes = revision.project.nodes();
                nodes
                    .find(|(_, node)| node.relation.as_ref().map(Relation::catalog_name) == wanted)
                    .map(|(id, _)| id)
            }
        }
    }
}

/// A constraint's list of columns.
pub fn names_under(constraint: &Data, key: &str) -> Vec<String> {
    constraint
        .get(key)
        .into_iter()
        .flat_map(Data::items)
        .map(Data::to_string)
        .collect()
}
