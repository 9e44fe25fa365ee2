//! Builds one model, seed or snapshot in a scratch schema.

mod builder;
mod contract;
mod foreign_key;
mod incremental;
mod microbatch;
mod position;
mod schema_change;
mod seed;
mod snapshot;
mod store_failures;
mod support;

pub use store_failures::stores_failures;
pub use support::unsupported;

use super::scratch::Scratch;
use super::server::Connection;
use crate::error::Result;
use crate::jinja::{Compile, Database, QueryResult};
use crate::job::Options;
use crate::project::{Hook, NodeId, Relation, Target, quote_literal};
use crate::revision::Revision;
use crate::warehouse::scratch::ScratchRelation;
use builder::Builder;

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

pub struct Build<'a> {
    pub node: NodeId,
    pub into: &'a ScratchRelation,
    /// Make a view of a table or incremental model, which is enough to query it once or twice.
    /// Ignored where a view could hold other rows, as with hooks or a contract.
    pub lazily: bool,
    /// Whether it reads so little that the extra files of an unlogged table would cost more than its log.
    pub small: bool,
    /// For a changed incremental model: run its incremental branch on top of the full build.
    pub incremental_pass: bool,
    /// Its name in production. If a table stands there, an incremental model or a snapshot is held against its columns.
    pub production: Option<&'a Relation>,
}

/// Each column's name and `format_type`.
pub type Columns = Vec<(String, String)>;

#[derive(Debug, Default)]
pub struct Built {
    /// The compiled select of a model or snapshot.
    pub sql: Option<String>,
    /// Absent for a view.
    pub rows: Option<u64>,
    pub columns: Columns,
    /// Such as a hook that was rolled back.
    pub notes: Vec<String>,
}

impl<'a> Site<'a> {
    pub fn how(&'a self) -> Compile<'a> {
        Compile {
            database: Some(self),
            ..Compile::offline(&self.revision.project, self.relations, self.target)
        }
    }

    /// Compiles and builds a node, with its hooks. Errors name its file.
    pub fn build(&self, build: &Build) -> Result<Built> {
        if let Some(error) = unsupported(self.revision, build.node, build.incremental_pass) {
            return Err(error);
        }
        let location = &self.revision.project[build.node].location;
        self.connection
            .persisting(|| Builder::new(self, build).run())
            .map_err(|error| {
                if error.trace.iter().any(|place| place.file == location.file) {
                    error
                } else {
                    error.at(location)
                }
            })
    }

    /// Runs the `on-run-start` hooks, and returns notes on those that were rolled back.
    pub fn start_run(&self) -> Result<Vec<String>> {
        // dbt runs the packages' hooks by package name, and the root project's last.
        let project = &self.revision.project;
        let mut packages: Vec<_> = project
            .packages
            .iter()
            .filter(|package| !package.on_run_start.is_empty())
            .collect();
        if packages.is_empty() {
            return Ok(Vec::new());
        }
        packages.sort_by_key(|package| (*package.name == *project.name(), &package.name));
        self.connection.persisting(|| {
            let transaction = self.begin();
            for package in &packages {
                for hook in &package.on_run_start {
                    let database = transaction.hooks();
                    self.run_hook(hook, None, &package.name, &database, self.how())?;
                }
            }
            transaction.commit()
        })
    }

    fn run_hook(
        &self,
        hook: &Hook,
        node: Option<NodeId>,
        package: &str,
        database: &dyn Database,
        how: Compile,
    ) -> Result<()> {
        let how = Compile {
            database: Some(database),
            ..how
        };
        let sql =
            self.revision
                .renderer
                .compile_text(node, package, &hook.sql, &hook.location, how)?;
        if !sql.trim().is_empty() {
            database
                .query(&sql)
                .map_err(|error| error.during("a hook failed").at(&hook.location))?;
        }
        Ok(())
    }

    /// What stands for a node after `from`: its relation or, for an ephemeral model, its query.
    pub(super) fn source_of(&self, id: NodeId, how: Compile) -> Result<String> {
        if self.revision.project[id].is_ephemeral() {
            Ok(format!(
                "(\n{}\n) as ephemeral",
                self.revision.renderer.compile(id, how)?.sql
            ))
        } else {
            Ok((self.relations)(id).to_string())
        }
    }
}

/// The query whose result [`columns_in`] reads. It finds nothing if there is no such relation.
pub(super) fn columns_query(relation: &dyn std::fmt::Display) -> String {
    format!(
        "select attname, format_type(atttypid, atttypmod) from pg_attribute \
         where attrelid = to_regclass({}) and attnum > 0 and not attisdropped order by attnum",
        quote_literal(&relation.to_string())
    )
}

pub(super) fn columns_in(result: Option<QueryResult>) -> Columns {
    let rows = result.into_iter().flat_map(|result| result.rows);
    rows.filter_map(|mut row| Some((row.first_mut()?.take()?, row.pop()??)))
        .collect()
}
