//! Builds one model, seed or snapshot in a scratch schema.

use super::scratch::{Scratch, ScratchRelation};
use super::server::Connection;
use crate::engine::Options;
use crate::error::Result;
use crate::jinja::{Compile, Database, QueryResult};
use crate::project::{NodeId, Relation, Target};
use crate::revision::Revision;

/// One connection's view of one revision: where its nodes are, and where it may write.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub connection: &'a Connection,
    pub revision: &'a Revision,
    pub relations: &'a dyn Fn(NodeId) -> Relation,
    pub target: &'a Target,
    /// Absent when the run builds nothing.
    pub scratch: Option<&'a Scratch>,
    pub options: &'a Options,
}

/// Templates' queries, which can change nothing outside scratch.
impl Database for Site<'_> {
    fn query(&self, _sql: &str) -> Result<QueryResult> {
        todo!()
    }
}

pub struct Build<'a> {
    pub node: NodeId,
    pub into: &'a ScratchRelation,
    /// Make a view of a table or incremental model, which is enough to query it once or twice. Ignored where hooks could change its rows.
    pub lazily: bool,
    /// For a changed incremental model: run its incremental branch on top of the full build.
    pub incremental_pass: bool,
    /// Its table in production, if that exists: `on_schema_change` is held against its columns.
    pub production: Option<&'a Relation>,
}

#[derive(Debug, Default)]
pub struct Built {
    /// The compiled select of a model or snapshot.
    pub sql: Option<String>,
    /// Absent for a view.
    pub rows: Option<u64>,
    /// Each column's name and `format_type`.
    pub columns: Vec<(String, String)>,
    /// Such as a hook that was rolled back.
    pub notes: Vec<String>,
}

impl<'a> Site<'a> {
    pub fn how(&'a self) -> Compile<'a> {
        Compile {
            project: &self.revision.project,
            relations: self.relations,
            target: self.target,
            incremental: false,
            database: Some(self),
        }
    }

    /// Compiles and builds a node, with its hooks. Errors name its file.
    pub fn build(&self, _build: &Build) -> Result<Built> {
        todo!()
    }

    /// Runs the `on-run-start` hooks, and returns notes on those that were rolled back.
    pub fn start_run(&self) -> Result<Vec<String>> {
        todo!()
    }

    /// For `rowcall test`: stores a test's failing rows in its audit table or view, as `store_failures` asks.
    pub fn store_failures(&self, _test: NodeId, _sql: &str) -> Result<()> {
        todo!()
    }
}
