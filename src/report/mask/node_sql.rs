//! What one node's SQL shows without a database. Each view of it is worked out when first asked for.

use std::cell::OnceCell;

use rustc_hash::FxHashSet;

use super::columns::Columns;
use super::names::{identifiers, lists};
use super::trace::trace;
use crate::error::Result;
use crate::jinja::{Compile, Database, QueryResult, needs_database};
use crate::project::NodeId;
use crate::revision::Revision;

pub struct NodeSql<'a> {
    revision: &'a Revision,
    id: NodeId,
    /// Both branches of an incremental model. Absent if it does not compile.
    compiled: Option<Vec<String>>,
    pub asks_database: bool,
    columns: OnceCell<Option<Columns>>,
    sketch: OnceCell<Option<Sketch>>,
    words: OnceCell<FxHashSet<String>>,
}

/// The SQL that a template gives when each of its queries finds nothing.
pub struct Sketch {
    pub columns: Columns,
    sql: String,
}

impl Sketch {
    pub fn has_word(&self, word: &str) -> bool {
        identifiers(&self.sql).any(|found| found.eq_ignore_ascii_case(word))
    }
}

struct EmptyDatabase;

impl Database for EmptyDatabase {
    fn query(&self, _sql: &str) -> Result<QueryResult> {
        Ok(QueryResult::default())
    }
}

impl<'a> NodeSql<'a> {
    pub fn new(revision: &'a Revision, id: NodeId) -> Self {
        let compiled = compile(revision, id, None);
        Self {
            revision,
            id,
            asks_database: compiled.as_ref().is_err_and(needs_database),
            compiled: compiled.ok(),
            columns: OnceCell::new(),
            sketch: OnceCell::new(),
            words: OnceCell::new(),
        }
    }

    pub fn columns(&self) -> Option<&Columns> {
        self.columns
            .get_or_init(|| self.trace(self.compiled.as_ref()?))
            .as_ref()
    }

    pub fn sketch(&self) -> Option<&Sketch> {
        let draw = || {
            let branches = compile(self.revision, self.id, Some(&EmptyDatabase)).ok()?;
            Some(Sketch {
                columns: self.trace(&branches)?,
                sql: branches.join("\n"),
            })
        };
        self.sketch.get_or_init(draw).as_ref()
    }

    fn trace(&self, branches: &[String]) -> Option<Columns> {
        let mut columns = Columns::default();
        for branch in branches {
            columns.append(&trace(
                branch,
                &self.revision.renderer.invocation().target.adapter,
            )?);
        }
        Some(columns)
    }

    /// Every word that the project wrote for the node, in lower case.
    pub fn words(&self) -> &FxHashSet<String> {
        self.words.get_or_init(|| {
            let node = &self.revision.project[self.id];
            let mut texts = vec![node.code.to_string(), node.name.clone()];
            texts.extend(node.relation.iter().map(ToString::to_string));
            texts.extend(node.columns.iter().map(|column| column.name.clone()));
            texts.extend(
                ["pre-hook", "post-hook"]
                    .into_iter()
                    .flat_map(|key| node.hooks(key))
                    .map(|hook| hook.sql),
            );
            texts.extend(node.config.text("where").map(str::to_owned));
            texts.extend(
                node.generic_test()
                    .iter()
                    .flat_map(|test| test.arguments.values())
                    .map(ToString::to_string),
            );
            match &self.compiled {
                Some(compiled) => texts.extend(compiled.iter().cloned()),
                None => texts.extend(
                    self.revision
                        .renderer
                        .reach(node)
                        .macros
                        .values()
                        .map(ToString::to_string),
                ),
            }
            texts
                .iter()
                .flat_map(|text| identifiers(text))
                .map(str::to_lowercase)
                .collect()
        })
    }

    /// Whether the name stands anywhere but where a column is plainly read: after a comma, an operator or a keyword.
    pub fn aliases(&self, column: &str) -> bool {
        const BEFORE_A_READ: &str = "select distinct where on and or by when then else not";
        let code = || self.revision.project[self.id].code.to_string();
        let sql = self
            .compiled
            .as_ref()
            .map_or_else(code, |compiled| compiled.join("\n"))
            .to_lowercase();
        let in_word = |c: char| c.is_alphanumeric() || c == '_';
        sql.match_indices(column).any(|(start, _)| {
            let (before, after) = (&sql[..start], &sql[start + column.len()..]);
            let previous = before.trim_end_matches(['"', '`']).trim_end();
            let is_read = previous
                .ends_with([',', '.', '(', '=', '<', '>', '+', '-', '*', '/', '|'])
                || lists(
                    BEFORE_A_READ,
                    previous.rsplit(|c| !in_word(c)).next().unwrap_or_default(),
                );
            !before.ends_with(in_word) && !after.starts_with(in_word) && !is_read
        })
    }
}

fn compile(
    revision: &Revision,
    id: NodeId,
    database: Option<&dyn Database>,
) -> Result<Vec<String>> {
    let node = &revision.project[id];
    let branches = if node.code.is_empty() && !node.is_data_test() {
        &[]
    } else {
        node.branches()
    };
    let sql = |&incremental: &bool| {
        revision.offline(|renderer, how| {
            Ok(renderer
                .compile(
                    id,
                    Compile {
                        incremental,
                        database,
                        ..how
                    },
                )?
                .sql)
        })
    };
    branches.iter().map(sql).collect()
}
