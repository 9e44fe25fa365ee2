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
use super::trace::trace;
use crate::jinja::{Compile, needs_database};
use crate::project::{Kind, NodeId, Project, Relation};
use crate::revision::Revision;

pub struct Lineage<'a> {
    revision: &'a Revision,
    tables: OnceCell<FxHashMap<TableName, NodeId>>,
    queries: RefCell<FxHashMap<NodeId, Rc<NodeSql>>>,
}

/// What a node's SQL shows without a database.
struct NodeSql {
    /// Both branches of an incremental model. Absent if it does not compile.
    compiled: Option<Vec<String>>,
    asks_database: bool,
    columns: OnceCell<Option<Columns>>,
    /// Every word that the project wrote for it, in lower case.
    words: OnceCell<FxHashSet<String>>,
    mentions_hidden: OnceCell<bool>,
}

impl<'a> Lineage<'a> {
    pub fn new(revision: &'a Revision) -> Self {
        Self { revision, tables: OnceCell::new(), queries: RefCell::default() }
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
        relation
            .map_or_else(|| node.unique_id.to_string(), |it| format!("{}.{}", it.schema, it.identifier))
            .to_lowercase()
            .into()
    }

    pub fn node_named(&self, table: &str) -> Option<NodeId> {
        let tables = self.tables.get_or_init(|| {
            let stored = self.project().nodes().filter(|(_, node)| node.relation.is_some() && !node.is_test());
            // Where a source names a model's table, the model tells more.
            let (sources, built): (Vec<_>, Vec<_>) = stored.partition(|(_, node)| matches!(node.kind, Kind::Source(_)));
            sources.into_iter().chain(built).map(|(id, _)| (self.table_name(id), id)).collect()
        });
        tables.get(table).copied()
    }

    /// Whether any of the origins, or anything that flows into them, is hidden. `also` can hide a table's column.
    pub fn hides(&self, marks: &Marks, origins: Origins, also: &dyn Fn(&str, &str) -> bool) -> bool {
        let mut pending = Vec::from_iter(origins);
        let mut seen = BTreeSet::new();
        while let Some(origin) = pending.pop() {
            let hidden = match &origin {
                _ if !seen.insert(origin.clone()) => false,
                Origin::Name(name) => is_hidden_name(marks, name),
                // Nothing lists every column of a source, so a whole row may hold anything.
                Origin::Row(_) => true,
                Origin::Somewhere(table) => self.node_named(table).is_some_and(|id| self.reads_hidden(marks, id)),
                Origin::Column(table, column) => {
                    let id = self.node_named(table);
                    let node = id.map(|id| &self.project()[id]);
                    if node.is_some_and(|node| marks.show(node, column)) {
                        continue;
                    }
                    let inputs = id.map_or(Some(Origins::new()), |id| self.inputs(marks, id, column));
                    let untraceable = inputs.map(|inputs| pending.extend(inputs)).is_none();
                    untraceable
                        || is_hidden_name(marks, column)
                        || names::is_sensitive_in(table.rsplit('.').next().unwrap_or_default(), column)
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
        match self.columns(&self.sql(id)) {
            Some(columns) => Some(columns.read(column)),
            None => self.untraced_inputs(marks, id, column),
        }
    }

    /// Where SQL that reads something hidden cannot be traced, only a column that a parent seems to pass on is trusted.
    pub fn untraced_inputs(&self, marks: &Marks, id: NodeId, column: &str) -> Option<Origins> {
        let node = &self.project()[id];
        let sql = self.sql(id);
        let text = sql.compiled.as_ref().map_or_else(|| node.code.to_string(), |compiled| compiled.join("\n"));
        let upstream = self.project().ancestors(node.parents.iter().copied());
        let passed_on =
            !is_aliased(&text, column) && upstream.into_iter().any(|id| self.words(id, &self.sql(id)).contains(column));
        let parents = node.parents.iter().map(|parent| Origin::Column(self.table_name(*parent), column.to_owned()));
        (passed_on || !self.reads_hidden(marks, id)).then(|| parents.collect())
    }

    /// Whether a marked column of some model is a copy of this one, which then holds the same values.
    pub fn feeds_a_marked_column(&self, table: &str, column: &str) -> bool {
        let children = self.node_named(table).map_or(&[][..], |id| self.project().children(id));
        children.iter().any(|child| {
            hidden_columns(&self.project()[*child]).any(|marked| {
                let origins = self.columns(&self.sql(*child)).map(|it| it.read(&marked)).unwrap_or_default();
                let read: Vec<_> = origins.iter().filter(|origin| !matches!(origin, Origin::Name(_))).collect();
                matches!(read[..], [Origin::Column(from, name)] if **from == *table && name == column)
            })
        })
    }

    /// Whether the node or anything upstream so much as names something hidden.
    pub fn reads_hidden(&self, marks: &Marks, id: NodeId) -> bool {
        self.project().ancestors([id]).into_iter().any(|id| {
            let (node, sql) = (&self.project()[id], self.sql(id));
            *sql.mentions_hidden.get_or_init(|| {
                let tables = || std::iter::once(&id).chain(&node.parents).map(|id| &self.project()[*id].name);
                let hidden =
                    |word: &String| is_hidden_name(marks, word) || tables().any(|it| names::is_sensitive_in(it, word));
                marks.hide_all_of(node)
                    || hidden_columns(node).next().is_some()
                    || self.words(id, &sql).iter().any(hidden)
            })
        })
    }

    /// Whether a template of the node, or of anything upstream, runs queries, and so may paste their results.
    pub fn asks_database(&self, id: NodeId) -> bool {
        self.project().ancestors([id]).into_iter().any(|id| self.sql(id).asks_database)
    }

    /// The words that the project wrote for a node and everything upstream, in lower case. No row is their source.
    pub fn vocabulary(&self, id: NodeId) -> FxHashSet<String> {
        self.project().ancestors([id]).into_iter().flat_map(|id| self.words(id, &self.sql(id)).clone()).collect()
    }

    fn sql(&self, id: NodeId) -> Rc<NodeSql> {
        self.queries.borrow_mut().entry(id).or_insert_with(|| Rc::new(self.compile(id))).clone()
    }

    fn compile(&self, id: NodeId) -> NodeSql {
        let (project, renderer) = (self.project(), &self.revision.renderer);
        let node = &project[id];
        let relations = |id: NodeId| -> Relation { project[id].relation.clone().unwrap_or_default() };
        let branches: &[bool] = match node.materialized() {
            _ if node.code.is_empty() && !node.is_data_test() => &[],
            "incremental" => &[false, true],
            _ => &[false],
        };
        let target = &renderer.invocation().target;
        let compile = |incremental: &bool| {
            let how = Compile {
                project,
                relations: &relations,
                target,
                incremental: *incremental,
                database: None,
                batch: None,
            };
            renderer.compile(id, how).map(|compiled| compiled.sql)
        };
        let compiled: Result<Vec<String>, _> = branches.iter().map(compile).collect();
        NodeSql {
            asks_database: compiled.as_ref().is_err_and(needs_database),
            compiled: compiled.ok(),
            columns: OnceCell::new(),
            words: OnceCell::new(),
            mentions_hidden: OnceCell::new(),
        }
    }

    fn columns<'s>(&self, sql: &'s NodeSql) -> Option<&'s Columns> {
        let trace_all = || {
            let mut columns = Columns::default();
            for branch in sql.compiled.as_ref()? {
                columns.append(&self.trace(branch)?);
            }
            Some(columns)
        };
        sql.columns.get_or_init(trace_all).as_ref()
    }

    fn words<'s>(&self, id: NodeId, sql: &'s NodeSql) -> &'s FxHashSet<String> {
        sql.words.get_or_init(|| {
            let node = &self.project()[id];
            let mut texts = vec![node.code.to_string(), node.name.clone(), self.table_name(id).to_string()];
            texts.extend(node.columns.iter().map(|column| column.name.clone()));
            texts.extend(["pre-hook", "post-hook"].into_iter().flat_map(|key| node.hooks(key)).map(|hook| hook.sql));
            texts.extend(node.config.text("where").map(str::to_owned));
            texts.extend(node.generic_test().iter().flat_map(|test| test.arguments.values()).map(ToString::to_string));
            match &sql.compiled {
                Some(compiled) => texts.extend(compiled.iter().cloned()),
                None => texts.extend(self.revision.renderer.reach(node).macros.values().map(ToString::to_string)),
            }
            texts.iter().flat_map(|text| identifiers(text)).map(str::to_lowercase).collect()
        })
    }
}

fn is_hidden_name(marks: &Marks, name: &str) -> bool {
    marks.hide(&name.to_lowercase()) || names::is_sensitive(name)
}

/// Whether the name stands anywhere but where a column is plainly read: after a comma, a dot, an operator or a keyword.
fn is_aliased(sql: &str, column: &str) -> bool {
    const BEFORE_A_READ: &str = "select distinct where on and or by when then else not";
    let sql = sql.to_lowercase();
    let in_word = |c: char| c.is_alphanumeric() || c == '_';
    sql.match_indices(column).any(|(start, _)| {
        let (before, after) = (&sql[..start], &sql[start + column.len()..]);
        let previous = before.trim_end_matches(['"', '`']).trim_end();
        let is_read = previous.ends_with([',', '.', '(', '=', '<', '>', '+', '-', '*', '/', '|'])
            || names::lists(BEFORE_A_READ, previous.rsplit(|c| !in_word(c)).next().unwrap_or_default());
        !before.ends_with(in_word) && !after.starts_with(in_word) && !is_read
    })
}
