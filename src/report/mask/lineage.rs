//! Follows a column upstream through one revision's models, to learn whether anything hidden flows into it.
//!
//! A model is compiled and parsed only when a sample leads to it, and then once.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::columns::{Columns, Origin, Origins, TableName};
use super::marks::{Marks, hidden_columns};
use super::names::{self, identifiers};
use super::node_sql::NodeSql;
use super::trace::trace;
use crate::jinja::inlined_name;
use crate::project::{Kind, NodeId, Project, Relation};
use crate::revision::Revision;

pub struct Lineage<'a> {
    revision: &'a Revision,
    tables: OnceCell<FxHashMap<TableName, NodeId>>,
    queries: RefCell<FxHashMap<NodeId, Rc<NodeSql<'a>>>>,
    mentions_hidden: RefCell<FxHashMap<NodeId, bool>>,
}

impl<'a> Lineage<'a> {
    pub fn new(revision: &'a Revision) -> Self {
        Self {
            revision,
            tables: OnceCell::new(),
            queries: RefCell::default(),
            mentions_hidden: RefCell::default(),
        }
    }

    pub fn project(&self) -> &'a Project {
        &self.revision.project
    }

    pub fn trace(&self, sql: &str) -> Option<Columns> {
        trace(sql, &self.revision.renderer.invocation().target.adapter)
    }

    pub fn table_name(&self, id: NodeId) -> TableName {
        let node = &self.project()[id];
        let relation = node.relation.as_ref();
        let name = |it: &Relation| match node.is_ephemeral() {
            true => inlined_name(node),
            false => format!("{}.{}", it.schema, it.identifier),
        };
        relation
            .map_or_else(|| node.unique_id.to_string(), name)
            .to_lowercase()
            .into()
    }

    pub fn node_named(&self, table: &str) -> Option<NodeId> {
        let tables = self.tables.get_or_init(|| {
            let stored = self
                .project()
                .nodes()
                .filter(|(_, node)| node.relation.is_some() && !node.is_test());
            // Where a source names a model's table, the model tells more.
            let (sources, built): (Vec<_>, Vec<_>) =
                stored.partition(|(_, node)| matches!(node.kind, Kind::Source(_)));
            sources
                .into_iter()
                .chain(built)
                .map(|(id, _)| (self.table_name(id), id))
                .collect()
        });
        tables.get(table).copied()
    }

    /// Whether any of the origins, or anything that flows into them, is hidden. `also` can hide a table's column.
    pub fn hides(
        &self,
        marks: &Marks,
        origins: Origins,
        also: &dyn Fn(&str, &str) -> bool,
    ) -> bool {
        let mut pending = Vec::from_iter(origins);
        let mut seen = BTreeSet::new();
        while let Some(origin) = pending.pop() {
            let hidden = match &origin {
                _ if !seen.insert(origin.clone()) => false,
                Origin::Name(name) => is_hidden_name(marks, name),
                // Nothing lists every column of a source, so a whole row may hold anything.
                Origin::Row(_) => true,
                Origin::Somewhere(table) => self
                    .node_named(table)
                    .is_some_and(|id| self.reads_hidden(marks, id)),
                Origin::Column(table, column) => {
                    let id = self.node_named(table);
                    let node = id.map(|id| &self.project()[id]);
                    if node.is_some_and(|node| marks.show(node, column)) {
                        continue;
                    }
                    let inputs =
                        id.map_or(Some(Origins::new()), |id| self.inputs(marks, id, column));
                    let untraceable = inputs.map(|inputs| pending.extend(inputs)).is_none();
                    untraceable
                        || is_hidden_name(marks, column)
                        || names::is_sensitive_in(
                            table.rsplit('.').next().unwrap_or_default(),
                            column,
                        )
                        || node.is_some_and(|node| marks.hide_all_of(node))
                        || also(table, column)
                }
            };
            if hidden {
                return true;
            }
        }
        false
    }

    /// What a node's column is made of; nothing if that is unknown and could be something hidden.
    fn inputs(&self, marks: &Marks, id: NodeId, column: &str) -> Option<Origins> {
        if self.project()[id].code.is_empty() {
            return Some(Origins::new());
        }
        match self.sql(id).columns() {
            Some(columns) => Some(columns.read(column)),
            None => self.untraced_inputs(marks, id, column),
        }
    }

    /// Where SQL that reads something hidden cannot be traced, a column is trusted only if a parent seems to pass it
    /// on, or if the part of the SQL that needs no database shows where it comes from.
    pub fn untraced_inputs(&self, marks: &Marks, id: NodeId, column: &str) -> Option<Origins> {
        let (node, sql) = (&self.project()[id], self.sql(id));
        let of_parents = |name: &str| -> Origins {
            node.parents
                .iter()
                .map(|parent| Origin::Column(self.table_name(*parent), name.to_owned()))
                .collect()
        };
        if !self.reads_hidden(marks, id) {
            return Some(of_parents(column));
        }
        let upstream = self.project().ancestors(node.parents.iter().copied());
        let is_upstream = |name: &str| {
            upstream
                .iter()
                .any(|id| self.sql(*id).words().contains(name))
        };
        if !sql.aliases(column) && is_upstream(column) {
            return Some(of_parents(column));
        }
        let sketch = sql.sketch().filter(|sketch| sketch.columns.names(column))?;
        let origins = sketch.columns.read(column);
        // A template that finds no columns selects nulls under their names.
        let names = origins.iter().filter_map(|origin| {
            if let Origin::Name(name) = origin {
                Some(name.to_lowercase())
            } else {
                None
            }
        });
        let stand_ins: Origins = names
            .filter(|name| is_upstream(name))
            .flat_map(|name| of_parents(&name))
            .collect();
        let has_source = !stand_ins.is_empty()
            || origins
                .iter()
                .any(|origin| matches!(origin, Origin::Column(..)));
        let leaves_out_hidden = identifiers(&node.code)
            .any(|word| is_hidden_name(marks, word) && !sketch.has_word(word));
        (has_source && !leaves_out_hidden).then(|| &origins | &stand_ins)
    }

    /// Whether a marked column of some model is a copy of this one, which then holds the same values.
    pub fn feeds_a_marked_column(&self, table: &str, column: &str) -> bool {
        let children = self
            .node_named(table)
            .map_or(&[][..], |id| self.project().children(id));
        children.iter().any(|child| {
            hidden_columns(&self.project()[*child]).any(|marked| {
                let origins = self.sql(*child).columns().map(|it| it.read(&marked)).unwrap_or_default();
                let read: Vec<_> = origins.iter().filter(|origin| !matches!(origin, Origin::Name(_))).collect();
                matches!(read[..], [Origin::Column(from, name)] if **from == *table && name == column)
            })
        })
    }

    /// Whether the node or anything upstream so much as names something hidden.
    pub fn reads_hidden(&self, marks: &Marks, id: NodeId) -> bool {
        self.project().ancestors([id]).into_iter().any(|id| {
            let (node, sql) = (&self.project()[id], self.sql(id));
            *self
                .mentions_hidden
                .borrow_mut()
                .entry(id)
                .or_insert_with(|| {
                    let tables = || {
                        std::iter::once(&id)
                            .chain(&node.parents)
                            .map(|id| &self.project()[*id].name)
                    };
                    let hidden = |word: &String| {
                        is_hidden_name(marks, word)
                            || tables().any(|it| names::is_sensitive_in(it, word))
                    };
                    marks.hide_all_of(node)
                        || hidden_columns(node).next().is_some()
                        || sql.words().iter().any(hidden)
                })
        })
    }

    /// Whether a template of the node, or of anything upstream, runs queries, and so may paste their results.
    pub fn asks_database(&self, id: NodeId) -> bool {
        self.project()
            .ancestors([id])
            .into_iter()
            .any(|id| self.sql(id).asks_database)
    }

    /// The words that the project wrote for a node and everything upstream, in lower case. No row is their source.
    pub fn vocabulary(&self, id: NodeId) -> FxHashSet<String> {
        self.project()
            .ancestors([id])
            .into_iter()
            .flat_map(|id| self.sql(id).words().clone())
            .collect()
    }

    fn sql(&self, id: NodeId) -> Rc<NodeSql<'a>> {
        self.queries
            .borrow_mut()
            .entry(id)
            .or_insert_with(|| Rc::new(NodeSql::new(self.revision, id)))
            .clone()
    }
}

fn is_hidden_name(marks: &Marks, name: &str) -> bool {
    marks.hide(&name.to_lowercase()) || names::is_sensitive(name)
}
