//! What a data test asks of the rows of one relation, where that can be told.

use super::filter;
use crate::data::{Data, Map};
use crate::error::Result;
use crate::jinja::{Compile, Renderer, TestOrigin, inlined_name};
use crate::project::{GenericTest, Node, NodeId, quote_identifier};
use crate::sql;

/// The tested relation's alias. It also keeps a missing column from being read as the whole row of a table of that name.
pub const ROW: &str = "rowcall";

#[derive(Clone, Debug)]
pub struct Shape {
    pub node: NodeId,
    /// As SQL names it or, for an ephemeral model, its query in parentheses.
    pub relation: String,
    /// The test's `where` config.
    pub within: Option<String>,
    pub fault: Fault,
}

/// What is wrong with a failing row. Each field is SQL.
#[derive(Clone, Debug)]
pub enum Fault {
    Matches {
        condition: String,
        grouped_by: Option<String>,
        selected: Vec<String>,
    },
    /// Another row has the same value, which is not null.
    Repeats(String),
    /// Another row has the same values, nulls included.
    RepeatsCombination(Vec<String>),
    Orphaned {
        column: String,
        parent: String,
        field: String,
    },
}

/// Unquoted, these are values and never columns, so dbt would test the value.
const VALUE_KEYWORDS: &[&str] = &[
    "user",
    "current_user",
    "session_user",
    "system_user",
    "current_role",
    "current_schema",
    "current_catalog",
    "current_date",
    "current_time",
    "current_timestamp",
    "localtime",
    "localtimestamp",
    "true",
    "false",
    "null",
];

fn as_column(name: &str) -> String {
    match VALUE_KEYWORDS
        .iter()
        .find(|keyword| keyword.eq_ignore_ascii_case(name))
    {
        Some(keyword) => quote_identifier(keyword),
        None => name.to_owned(),
    }
}

/// One data test in one place.
#[derive(Clone, Copy)]
pub struct DataTest<'a> {
    pub id: NodeId,
    pub renderer: &'a Renderer,
    pub how: Compile<'a>,
}

impl<'a> DataTest<'a> {
    fn node(&self) -> &'a Node {
        &self.how.project[self.id]
    }

    /// The test's query, fit to stand in parentheses.
    pub fn sql(&self) -> Result<String> {
        let mut compiled = self.renderer.compile(self.id, self.how)?;
        let arguments = self.node().generic_test().map(|test| &test.arguments);
        let mut quoted = Map::default();
        for key in ["column_name", "field"] {
            let Some(name) = arguments.and_then(|arguments| arguments.get(key)?.as_str()) else {
                continue;
            };
            let written_bare = || {
                sql::tokens(&compiled.sql)
                    .unwrap_or_default()
                    .iter()
                    .any(|token| token.is(name))
            };
            if as_column(name) != name && written_bare() {
                quoted.insert(key.to_owned(), as_column(name).into());
            }
        }
        if !quoted.is_empty() {
            compiled = self
                .renderer
                .compile_with_arguments(self.id, &quoted, self.how)?;
        }
        Ok(format!(
            "{}\n",
            sql::without_terminator(&compiled.sql).trim()
        ))
    }

    /// The shape of `not_null`, `unique` or `relationships`, which needs no rendering of the test's macro.
    pub fn built_in_shape(&self) -> Option<Shape> {
        let test = self.built_in()?;
        let column = as_column(test.column_name().filter(|column| is_literal(column))?);
        let fault = match (test.test.as_str(), test.arguments.len()) {
            ("not_null", 2) => Fault::Matches {
                condition: format!("{column} is null"),
                grouped_by: None,
                selected: Vec::new(),
            },
            ("unique", 2) => Fault::Repeats(column),
            ("relationships", 4)
                if self
                    .node()
                    .parents
                    .iter()
                    .all(|id| !self.how.project[*id].is_ephemeral()) =>
            {
                let arguments = self.renderer.test_arguments(self.id, self.how).ok()?;
                let text = |key| arguments.get(key).and_then(Data::as_str);
                Fault::Orphaned {
                    column,
                    parent: text("to")?.to_owned(),
                    field: as_column(text("field")?),
                }
            }
            _ => return None,
        };
        self.on_attached(test, fault)
    }

    /// The shape of any other test, from its query.
    pub fn shape_of(&self, sql: &str) -> Option<Shape> {
        let Some(filter) = filter::recognise(sql) else {
            return self.combination_shape();
        };
        let is_read = |id: &NodeId| match &self.how.project[*id] {
            node if node.is_ephemeral() => inlined_name(node) == filter.relation,
            _ => (self.how.relations)(*id).to_string() == filter.relation,
        };
        let node = self.node().parents.iter().copied().find(is_read)?;
        let condition = match filter.conditions.as_slice() {
            [only] => only.clone(),
            several => format!("({})", several.join(") and (")),
        };
        let fault = Fault::Matches {
            condition,
            grouped_by: filter.grouped_by,
            selected: filter.selected,
        };
        Some(Shape {
            node,
            relation: self.relation(node)?,
            within: filter.within,
            fault,
        })
    }

    /// A query that fails unless the test's bare column name is a column. dbt's own SQL could take it for the whole row.
    pub fn column_check(&self) -> Option<String> {
        let test = self.built_in()?;
        let column = quote_identifier(&sql::column_name(test.column_name()?)?);
        let attached = test
            .attached
            .filter(|id| !self.how.project[*id].is_ephemeral())?;
        Some(format!(
            "select {column} from {} as {ROW} limit 0",
            (self.how.relations)(attached)
        ))
    }

    fn combination_shape(&self) -> Option<Shape> {
        let test = self
            .node()
            .generic_test()
            .filter(|test| test.test == "unique_combination_of_columns")?;
        let arguments = self.renderer.test_arguments(self.id, self.how).ok()?;
        let quote = arguments.get("quote_columns").is_some_and(Data::is_true);
        let columns = arguments
            .get("combination_of_columns")?
            .items()
            .iter()
            .map(Data::to_string);
        let columns = columns.map(|column| {
            if quote {
                quote_identifier(&column)
            } else {
                column
            }
        });
        self.on_attached(test, Fault::RepeatsCombination(columns.collect()))
    }

    /// The test, if it is one of dbt's four and nothing in the project alters what it reads.
    fn built_in(&self) -> Option<&'a GenericTest> {
        let test = self.node().generic_test()?;
        let altered = ["ref", "source", "get_where_subquery"]
            .iter()
            .any(|name| self.renderer.overrides(name));
        (!altered && self.renderer.test_origin(test, &self.node().package) == TestOrigin::Dbt)
            .then_some(test)
    }

    fn on_attached(&self, test: &GenericTest, fault: Fault) -> Option<Shape> {
        let node = test.attached?;
        let within = self
            .node()
            .config
            .get("where")
            .map(Data::to_string)
            .filter(|condition| !condition.is_empty());
        // A condition that ends in a comment must not swallow what follows it.
        let within = within.map(|condition| {
            if condition.contains("--") {
                condition + "\n"
            } else {
                condition
            }
        });
        Some(Shape {
            node,
            relation: self.relation(node)?,
            within,
            fault,
        })
    }

    fn relation(&self, node: NodeId) -> Option<String> {
        Some(match self.how.project[node].is_ephemeral() {
            true => format!("(\n{}\n)", self.renderer.compile(node, self.how).ok()?.sql),
            false => (self.how.relations)(node).to_string(),
        })
    }
}

/// Whether an argument is SQL as it stands: dbt renders those that hold Jinja or look like a call of its own.
fn is_literal(argument: &str) -> bool {
    let calls = ["env_var", "ref", "var", "source", "doc"];
    !argument.contains('{')
        && !argument
            .split_once('(')
            .is_some_and(|(name, _)| calls.contains(&name.trim()))
}

impl Shape {
    /// The last column of a repeated row, which is not the relation's.
    pub const COPIES: &str = "rowcall_copies";

    /// The shape of a test that is known to find nothing. Its scan still fails unless its columns can be read.
    #[must_use]
    pub fn proved(self) -> Self {
        let selected = self.expressions().to_vec();
        Self {
            fault: Fault::Matches {
                condition: "false".to_owned(),
                grouped_by: None,
                selected,
            },
            ..self
        }
    }

    /// Whether the rows at fault stand for the test's own, which holds for a generic test on this relation.
    pub fn is_of_subject(&self, test: &Node) -> bool {
        test.generic_test().is_some() && test.subject() == Some(self.node)
    }

    /// The names in the SQL that decides whether a row is at fault.
    pub fn mentioned(&self) -> Vec<String> {
        let tokens = self
            .expressions()
            .iter()
            .filter_map(|sql| sql::tokens(sql))
            .flatten();
        tokens.filter_map(|token| token.name()).collect()
    }

    /// `from … where …` for the rows that the test looks at.
    pub fn tested_rows(&self) -> String {
        let within = self
            .within
            .as_ref()
            .map(|within| format!(" where {within}"))
            .unwrap_or_default();
        format!("from {} as {ROW}{within}", self.relation)
    }

    /// `condition`, for a row that the test looks at.
    pub fn guarded(&self, condition: &str) -> String {
        match &self.within {
            Some(within) => format!("({within}) and ({condition})"),
            None => condition.to_owned(),
        }
    }

    /// `from … where …` for the rows at fault.
    pub fn failing_rows(&self) -> String {
        let (relation, copies) = (&self.relation, Self::COPIES);
        let repeated = |columns: &str, condition: &str| {
            format!(
                "from (\n  select *, count(*) over (partition by {columns}) as {copies}\n  \
                 from {relation} as {ROW}\n  where {}\n) as {ROW}\nwhere {copies} > 1",
                self.guarded(condition)
            )
        };
        match &self.fault {
            Fault::Matches { condition, .. } => format!(
                "from {relation} as {ROW}\nwhere {}",
                self.guarded(condition)
            ),
            Fault::Repeats(column) => repeated(column, &format!("{column} is not null")),
            Fault::RepeatsCombination(columns) => repeated(&columns.join(", "), "true"),
            // A join, because in a subquery a missing `field` would be taken for the child's column of that name.
            Fault::Orphaned {
                column,
                parent,
                field,
            } => format!(
                "from {relation} as {ROW}\nleft join (select {field} as rowcall_key from {parent} as rowcall_parent) \
                 as rowcall_parent on rowcall_key = ({column})\nwhere rowcall_key is null and {}",
                self.guarded(&format!("{column} is not null"))
            ),
        }
    }

    /// The SQL that decides whether a row is at fault.
    pub fn expressions(&self) -> &[String] {
        match &self.fault {
            Fault::Matches {
                condition: only, ..
            }
            | Fault::Repeats(only)
            | Fault::Orphaned { column: only, .. } => std::slice::from_ref(only),
            Fault::RepeatsCombination(columns) => columns,
        }
    }
}
