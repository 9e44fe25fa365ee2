//! dbt's Jinja context: what a project's templates can call and see.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::data::{Data, Map};
use crate::error::{Location, Result};
use crate::project::{GenericTest, Invocation, MacroFile, Node, NodeId, Package, Project, Reference, Relation, Target};

/// Parsed templates, shared between revisions so that each text is parsed once.
#[derive(Clone, Default)]
pub struct Templates {}

/// Renders one revision's templates. Shared between threads.
pub struct Renderer {}

/// What a node's first render, without a database, asks for.
#[derive(Debug, Default)]
pub struct Inspection {
    pub references: Vec<(Reference, Location)>,
    /// The arguments of each `config()` call, in order.
    pub configs: Vec<Map>,
}

/// All that a template can learn from the database, or do to it.
pub trait Database {
    /// Runs the SQL, which may be several statements, and returns the last one's rows.
    fn query(&self, sql: &str) -> Result<QueryResult>;
}

#[derive(Debug, Default)]
pub struct QueryResult {
    /// Each column's name, and its type's name as `pg_type.typname` has it.
    pub columns: Vec<(String, String)>,
    /// Each value as the server prints it.
    pub rows: Vec<Vec<Option<String>>>,
    pub rows_affected: u64,
}

/// Where and how a node is compiled.
#[derive(Clone, Copy)]
pub struct Compile<'a> {
    pub project: &'a Project,
    /// Where each model, seed, snapshot and source is to be read or written, `this` included.
    pub relations: &'a dyn Fn(NodeId) -> Relation,
    /// Stands in for the loaded target.
    pub target: &'a Target,
    /// What `is_incremental()` gives in an incremental model.
    pub incremental: bool,
    /// In a microbatch model: the start and the end of the batch, to which inputs with an `event_time` are cut.
    pub batch: Option<(jiff::Timestamp, jiff::Timestamp)>,
    /// Without one, a template that asks the database fails with `needs_database` true of its error.
    pub database: Option<&'a dyn Database>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Compiled {
    /// With ephemeral parents inlined as CTEs.
    pub sql: String,
    /// The `sql_header` config or `set_sql_header` block, rendered.
    pub header: Option<String>,
}

/// Everything that a node's templates could use, whichever branches run.
#[derive(Debug, Default, PartialEq)]
pub struct Reach {
    /// `package.macro` to that macro's source.
    pub macros: BTreeMap<String, Arc<str>>,
    /// Each var that it names, with its value; every var if a name is computed.
    pub vars: BTreeMap<String, Option<Data>>,
    /// Context members that it names, of `graph`, `target` and `execute`.
    pub context: BTreeSet<&'static str>,
}

/// Whether a compile failed only because it had no database.
pub fn needs_database(_error: &crate::error::Error) -> bool {
    todo!()
}

/// Renders one string of profiles.yml, packages.yml (`target` absent, secrets readable) or dbt_project.yml, with dbt's `as_bool` and its kin.
pub fn render_setting(_text: &str, _at: &Location, _vars: &Map, _target: Option<&Target>) -> Result<Data> {
    todo!()
}

impl Renderer {
    /// `packages` has the root project first. dbt's own macros and the stand-in for dbt_utils' tests are added here.
    pub fn new(
        _invocation: Arc<Invocation>,
        _packages: &[Package],
        _macros: &[MacroFile],
        _templates: &Templates,
    ) -> Result<Self> {
        todo!()
    }

    pub fn invocation(&self) -> &Invocation {
        todo!()
    }

    /// Renders one string of a properties file or of selectors.yml.
    pub fn render_property(&self, _package: &str, _text: &str, _at: &Location) -> Result<Data> {
        todo!()
    }

    /// Renders a node as dbt does while parsing, with `execute` false: its code, or a generic test's macro and
    /// arguments. An unknown generic test is an error. The node has its project-level config and no parents yet.
    pub fn inspect(&self, _node: &Node) -> Result<Inspection> {
        todo!()
    }

    /// The same for other text that belongs to a node: a hook, or an exposure's `ref('orders')` in braces.
    pub fn inspect_text(&self, _node: &Node, _text: &str, _at: &Location) -> Result<Inspection> {
        todo!()
    }

    /// A model's, seed's, snapshot's or test's name under `target`, through the naming macros.
    pub fn relation_of(&self, _node: &Node, _target: &Target) -> Result<Relation> {
        todo!()
    }

    /// The SQL of a model, snapshot or data test, with `execute` true.
    pub fn compile(&self, _id: NodeId, _how: Compile) -> Result<Compiled> {
        todo!()
    }

    /// A generic test's SQL, with some of its arguments replaced.
    pub fn compile_with_arguments(&self, _id: NodeId, _replaced: &Map, _how: Compile) -> Result<Compiled> {
        todo!()
    }

    /// A unit test's model under the test's overrides, with each input (and `this`) read from a CTE of the given SQL.
    pub fn compile_unit_test(&self, _id: NodeId, _inputs: &[(NodeId, String)], _how: Compile) -> Result<Compiled> {
        todo!()
    }

    /// Renders a hook or `loaded_at_query` in its node's context, or a run hook in `package`'s.
    pub fn compile_text(
        &self,
        _node: Option<NodeId>,
        _package: &str,
        _text: &str,
        _at: &Location,
        _how: Compile,
    ) -> Result<String> {
        todo!()
    }

    /// Where a generic test declared in `package` gets its SQL from, once dispatch is followed.
    pub fn test_origin(&self, _test: &GenericTest, _package: &str) -> TestOrigin {
        todo!()
    }

    /// Whether the project replaces this built-in macro, such as `ref` or `get_where_subquery`, or this materialization
    /// (`materialization_table`).
    pub fn overrides(&self, _name: &str) -> bool {
        todo!()
    }

    pub fn test_arguments(&self, _id: NodeId, _how: Compile) -> Result<Map> {
        todo!()
    }

    pub fn reach(&self, _node: &Node) -> Reach {
        todo!()
    }

    /// Whether both have the same macros, vars and dispatch order, so that equal nodes render alike.
    pub fn same_context(&self, _other: &Self) -> bool {
        todo!()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TestOrigin {
    /// One of dbt's four, not overridden.
    Dbt,
    /// rowcall's stand-in for a package that is not installed.
    StandIn,
    /// The project or one of its packages.
    Project,
}
