//! Moves a view's query into a SQL function, so that the view no longer depends on what the query reads.
//!
//! The server keeps a function's body as text, and records no dependencies for it. The planner puts the body of a
//! stable function in place of the call, so indexes and parallel scans serve as they did.

use super::footprint::cells;
use super::ties::{RelationKind, Touched};
use crate::jinja::QueryResult;
use crate::project::quote_literal;
use crate::warehouse::postgres::server::VIEW_FUNCTION;

/// Whether the query of the view `c`, or of one that it reads, must not run in a parallel plan. The planner decides
/// that from the function's label, before it looks inside. A table's row policies could call anything.
const IS_PARALLEL_UNSAFE: &str = "exists ( \
    with recursive used (id) as (select c.oid union select refobjid from used, lateral ( \
      select refobjid from pg_depend where classid = 'pg_rewrite'::regclass and refclassid = c.tableoid \
        and objid = (select oid from pg_rewrite where ev_class = id and rulename = '_RETURN') offset 0) link) \
    select from used where (select relrowsecurity from pg_class where oid = id) or exists ( \
      select from unnest(string_to_array(replace( \
        (select ev_action::text from pg_rewrite where ev_class = id and rulename = '_RETURN'), \
        'fnoid ', 'funcid '), 'funcid ')) call \
      where (select proparallel = 'u' from pg_proc where oid = substring(left(call, 10) from '^[0-9]+')::oid)))";

/// A column as it is to stand, in SQL.
pub struct Column {
    pub name: String,
    /// With its length or precision.
    pub sql_type: String,
    /// The `collate` clause, or nothing.
    pub collation: String,
    /// Whether `sql_type` is a copy of the type that the column has now.
    pub is_retyped: bool,
    pub is_inherited: bool,
}

impl Column {
    pub fn definition(&self) -> String {
        format!("{} {}{}", self.name, self.sql_type, self.collation)
    }

    pub fn value(&self) -> String {
        if self.is_retyped {
            format!("{}::text::{}", self.name, self.sql_type)
        } else {
            self.name.clone()
        }
    }
}

pub struct View {
    oid: u32,
    is_materialized: bool,
    /// Both in SQL.
    schema: String,
    pub name: String,
    /// With every name qualified, and every `*` spelt out.
    query: String,
    options: String,
    is_populated: bool,
    is_parallel_unsafe: bool,
    /// The statements that make its indexes.
    indexes: String,
    columns: Vec<Column>,
    /// Where a write to the view goes, if it takes any.
    pub written_table: Option<String>,
}

/// The statements that detach views, in the order in which they must run.
#[derive(Default)]
pub struct Steps {
    replace: Vec<String>,
    drop_old: Vec<String>,
    index: Vec<String>,
}

impl Steps {
    pub fn in_order(self) -> impl Iterator<Item = String> {
        // Whatever was made later may depend on what was made earlier.
        let drop_old = self.drop_old.into_iter().rev();
        self.replace.into_iter().chain(drop_old).chain(self.index)
    }
}

impl View {
    /// The query for [`View::read`], which must run with an empty `search_path`.
    pub fn query(oid: u32) -> String {
        format!(
            "select relnamespace::regnamespace, quote_ident(relname), pg_get_viewdef(oid), \
               array_to_string(array(select o from unnest(reloptions) o where o !~ '^check_option'), ', '), \
               relispopulated, {IS_PARALLEL_UNSAFE}, \
               array_to_string(array(select pg_get_indexdef(indexrelid) from pg_index where indrelid = c.oid), ';'), \
               case when pg_relation_is_updatable(oid, false) > 0 then ( \
                 select min(refobjid)::regclass from pg_depend where classid = 'pg_rewrite'::regclass \
                   and objid = (select oid from pg_rewrite where ev_class = c.oid and rulename = '_RETURN') \
                   and refclassid = c.tableoid and refobjid <> c.oid) end \
             from pg_class c where oid = {oid}"
        )
    }

    pub fn read(relation: &Touched, mut answer: QueryResult, columns: Vec<Column>) -> Self {
        let [
            schema,
            name,
            query,
            options,
            populated,
            parallel_unsafe,
            indexes,
            written,
        ] = cells(answer.rows.pop().unwrap_or_default());
        Self {
            oid: relation.oid,
            is_materialized: relation.kind == RelationKind::MaterializedView,
            schema,
            name,
            query: query.trim_end_matches(';').to_owned(),
            options,
            is_populated: populated == "t",
            is_parallel_unsafe: parallel_unsafe == "t",
            indexes,
            written_table: Some(written).filter(|table| !table.is_empty()),
            columns,
        }
    }

    pub fn detach(&self, steps: &mut Steps) {
        let Self { schema, name, .. } = self;
        let options = match self.options.as_str() {
            "" => String::new(),
            options => format!("with ({options})"),
        };
        let definition = format!("{schema}.{name} {options} as {}", self.call());
        let function = self.function_of(&self.query);
        if !self.is_materialized && !self.is_retyped() {
            let view = format!("create or replace view {definition}");
            steps.replace.extend([function, view]);
            return;
        }

        // Neither a materialized view's query nor a view's types can be changed in place.
        let kind = if self.is_materialized {
            "materialized view"
        } else {
            "view"
        };
        let old = format!("rowcall_old_{}", self.oid);
        let rename = format!("alter {kind} {schema}.{name} rename to {old}");
        let mut create = format!("create {kind} {definition}");
        if !self.is_populated {
            create += " with no data";
        }
        // The rows are copied, and not computed a second time.
        let copy = self.function_of(&format!("select * from {schema}.{old}"));
        steps.replace.extend([rename, copy, create, function]);
        steps.drop_old.push(format!("drop {kind} {schema}.{old}"));
        steps.index.push(self.indexes.clone());
    }

    fn is_retyped(&self) -> bool {
        self.columns.iter().any(|column| column.is_retyped)
    }

    /// A function's only column would be taken for its whole row if it had a composite type, and it cannot have none.
    fn needs_filler(&self) -> bool {
        self.columns.len() < 2
    }

    fn function_name(&self) -> String {
        format!("{}.{VIEW_FUNCTION}{}", self.schema, self.oid)
    }

    fn function_of(&self, query: &str) -> String {
        let mut body = query.to_owned();
        if self.is_retyped() || self.needs_filler() {
            let mut values: Vec<_> = self.columns.iter().map(Column::value).collect();
            if self.needs_filler() {
                values.push("0".to_owned());
            }
            body = format!("select {} from ({query}) as query", values.join(", "));
        }
        // `restricted` has the planner judge each expression of the body, where `safe` would vouch for them all.
        let parallel = if self.is_parallel_unsafe {
            "unsafe"
        } else {
            "restricted"
        };
        format!(
            "create or replace function {}() returns setof record language sql stable parallel {parallel} as {}",
            self.function_name(),
            quote_literal(&body)
        )
    }

    fn call(&self) -> String {
        let names: Vec<_> = self.columns.iter().map(|it| it.name.as_str()).collect();
        let mut definitions: Vec<_> = self.columns.iter().map(Column::definition).collect();
        if self.needs_filler() {
            definitions.push("rowcall_filler integer".to_owned());
        }
        format!(
            "select {} from {}() as query ({})",
            names.join(", "),
            self.function_name(),
            definitions.join(", ")
        )
    }
}
