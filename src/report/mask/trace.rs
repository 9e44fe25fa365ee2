//! Where the columns of one query come from. Names are in lower case, and every doubt adds an origin.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::rc::Rc;

use sqlparser::ast::{
    BinaryOperator, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, ObjectName,
    Query, Select, SelectItem, SelectItemQualifiedWildcardKind, SetExpr, SetOperator, Statement,
    TableAlias, TableFactor, TableWithJoins, Visit, Visitor,
};
use sqlparser::dialect::{Dialect, GenericDialect, dialect_from_str};
use sqlparser::parser::Parser;

use super::columns::{Columns, Origin, Origins};
use super::names::identifiers;
use crate::jinja::EPHEMERAL_PREFIX;

/// Longer SQL counts as untraceable, as does SQL that takes more steps.
const LONGEST_SQL: usize = 200_000;
const MOST_STEPS: usize = 5_000;

/// The columns of a query, or nothing if it has a form that is not understood.
pub fn trace(sql: &str, adapter: &str) -> Option<Columns> {
    let parse = |dialect: &dyn Dialect| {
        Parser::parse_sql(dialect, Some(sql).filter(|sql| sql.len() <= LONGEST_SQL)?).ok()
    };
    let statements = dialect_from_str(adapter)
        .and_then(|dialect| parse(&*dialect))
        .or_else(|| parse(&GenericDialect))?;
    let [Statement::Query(query)] = statements.as_slice() else {
        return None;
    };
    Tracer::default().query(query)
}

/// What is in scope, innermost last.
#[derive(Default)]
struct Tracer {
    ctes: Vec<(String, Rc<Columns>)>,
    sources: Vec<(String, Rc<Columns>)>,
    /// Where the sources of each open `select` start.
    levels: Vec<usize>,
    steps: usize,
}

impl Tracer {
    fn query(&mut self, query: &Query) -> Option<Columns> {
        self.steps += 1;
        if self.steps > MOST_STEPS || !query.pipe_operators.is_empty() {
            return None;
        }
        let outer = self.ctes.len();
        for (with, cte) in query
            .with
            .iter()
            .flat_map(|with| with.cte_tables.iter().map(move |cte| (with, cte)))
        {
            let mut columns = Columns::default();
            // A recursive one reads itself, so it is traced until nothing more flows in.
            loop {
                self.ctes.extend(
                    with.recursive
                        .then(|| (lower(&cte.alias.name), Rc::new(columns.clone()))),
                );
                let next = renamed(self.query(&cte.query)?, Some(&cte.alias));
                self.ctes
                    .truncate(self.ctes.len() - usize::from(with.recursive));
                let settled = !with.recursive || next == columns;
                columns = next;
                if settled {
                    break;
                }
            }
            let name = lower(&cte.alias.name);
            if name.starts_with(EPHEMERAL_PREFIX) {
                columns.pass_through(name.as_str().into());
            }
            self.ctes.push((name, Rc::new(columns)));
        }
        let columns = self.body(&query.body);
        self.ctes.truncate(outer);
        columns
    }

    fn body(&mut self, mut body: &SetExpr) -> Option<Columns> {
        let mut later = Vec::new();
        while let SetExpr::SetOperation {
            left, op, right, ..
        } = body
        {
            later
                .extend((!matches!(op, SetOperator::Except | SetOperator::Minus)).then_some(right));
            body = left;
        }
        let mut columns = match body {
            SetExpr::Select(select) => self.select(select)?,
            SetExpr::Query(query) => self.query(query)?,
            SetExpr::Values(values) => Columns::computed(self.origins(&values.rows)?),
            _ => return None,
        };
        for branch in later {
            columns.union(&self.body(branch)?);
        }
        Some(columns)
    }

    fn select(&mut self, select: &Select) -> Option<Columns> {
        if !select.lateral_views.is_empty() || select.projection.is_empty() {
            return None;
        }
        let start = self.sources.len();
        self.levels.push(start);
        select
            .from
            .iter()
            .try_for_each(|from| self.add_sources(from))?;
        let end = self.sources.len();
        let mut columns = Columns::default();
        for item in &select.projection {
            match item {
                SelectItem::UnnamedExpr(expr) => columns
                    .named
                    .push((implied_name(expr), self.origins(expr)?)),
                SelectItem::ExprWithAlias { expr, alias } => {
                    let mut origins = self.origins(expr)?;
                    origins.insert(Origin::Name(alias.value.clone()));
                    columns.named.push((lower(alias), origins));
                    // Some warehouses let later items read this alias.
                    let alias = Columns {
                        named: columns.named.last().cloned().into_iter().collect(),
                        ..Columns::default()
                    };
                    self.sources.push((String::new(), Rc::new(alias)));
                }
                SelectItem::Wildcard(options) | SelectItem::QualifiedWildcard(_, options)
                    if options.opt_rename.is_some() || options.opt_replace.is_some() =>
                {
                    return None;
                }
                SelectItem::Wildcard(_) => self.sources[start..end]
                    .iter()
                    .for_each(|(_, it)| columns.append(it)),
                SelectItem::QualifiedWildcard(
                    SelectItemQualifiedWildcardKind::ObjectName(name),
                    _,
                ) => {
                    columns.append(self.source(parts(name).last()?)?);
                }
                _ => return None,
            }
        }
        self.sources.truncate(start);
        self.levels.pop();
        Some(columns)
    }

    fn add_sources(&mut self, from: &TableWithJoins) -> Option<()> {
        for factor in
            std::iter::once(&from.relation).chain(from.joins.iter().map(|join| &join.relation))
        {
            let (own_name, alias, columns) = match factor {
                TableFactor::Table {
                    name,
                    alias,
                    args: None,
                    ..
                } => {
                    let parts = parts(name);
                    let cte = self
                        .ctes
                        .iter()
                        .rev()
                        .find(|(cte, _)| parts == [cte.as_str()]);
                    let columns = cte.map_or_else(
                        || Columns::of_table(&parts),
                        |(_, columns)| (**columns).clone(),
                    );
                    (parts.last().cloned(), alias, columns)
                }
                TableFactor::Table {
                    name,
                    alias,
                    args: Some(call),
                    ..
                } => (
                    parts(name).pop(),
                    alias,
                    Columns::computed(self.origins(&call.args)?),
                ),
                TableFactor::Function {
                    name, args, alias, ..
                } => (
                    parts(name).pop(),
                    alias,
                    Columns::computed(self.origins(args)?),
                ),
                TableFactor::TableFunction { expr, alias } => {
                    (None, alias, Columns::computed(self.origins(expr)?))
                }
                TableFactor::UNNEST {
                    array_exprs, alias, ..
                } => (None, alias, Columns::computed(self.origins(array_exprs)?)),
                TableFactor::Derived {
                    subquery, alias, ..
                } => (None, alias, self.query(subquery)?),
                TableFactor::NestedJoin {
                    table_with_joins,
                    alias: None,
                } => {
                    self.add_sources(table_with_joins)?;
                    continue;
                }
                _ => return None,
            };
            let name = alias
                .as_ref()
                .map(|alias| lower(&alias.name))
                .or(own_name)
                .unwrap_or_default();
            self.sources
                .push((name, Rc::new(renamed(columns, alias.as_ref()))));
        }
        Some(())
    }

    fn source(&self, name: &str) -> Option<&Columns> {
        self.sources
            .iter()
            .rev()
            .find(|(alias, _)| alias == name)
            .map(|(_, columns)| &**columns)
    }

    /// What a name such as `email`, `c.email`, `c` or `payload.email` reads.
    fn resolve(&self, path: &[String]) -> Origins {
        let qualified = path
            .windows(2)
            .enumerate()
            .find_map(|(at, pair)| Some((at + 2, self.source(&pair[0])?.read(&pair[1]))));
        let (used, mut origins) = qualified.unwrap_or_else(|| {
            (
                1,
                path.first()
                    .map(|name| self.unqualified(name))
                    .unwrap_or_default(),
            )
        });
        origins.extend(path.iter().skip(used).cloned().map(Origin::Name));
        origins
    }

    fn unqualified(&self, name: &str) -> Origins {
        let mut origins = BTreeSet::new();
        let mut end = self.sources.len();
        for start in self.levels.iter().rev() {
            let level = &self.sources[*start..end];
            origins.extend(level.iter().flat_map(|(_, columns)| columns.read(name)));
            if level
                .iter()
                .any(|(alias, columns)| !alias.is_empty() && columns.names(name))
            {
                return origins;
            }
            end = *start;
        }
        origins.extend(
            self.source(name)
                .map(Columns::whole_row)
                .unwrap_or_default(),
        );
        origins
    }

    /// Everything whose value can show in the value of an expression.
    fn origins(&mut self, part: &impl Visit) -> Option<Origins> {
        let mut reader = Reader {
            tracer: self,
            origins: Origins::new(),
            passed_over: 0,
        };
        part.visit(&mut reader)
            .is_continue()
            .then_some(reader.origins)
    }
}

struct Reader<'a> {
    tracer: &'a mut Tracer,
    origins: Origins,
    /// The depth within something that has been dealt with as a whole.
    passed_over: usize,
}

impl Reader<'_> {
    fn read(&mut self, expr: &Expr) -> Option<()> {
        let keys = |text: String| {
            identifiers(&text)
                .map(|key| Origin::Name(key.into()))
                .collect::<Origins>()
        };
        self.origins.extend(match expr {
            Expr::Identifier(name) => self.tracer.resolve(&[lower(name)]),
            Expr::CompoundIdentifier(path) => self
                .tracer
                .resolve(&path.iter().map(lower).collect::<Vec<_>>()),
            Expr::QualifiedWildcard(name, _) => {
                self.tracer.source(parts(name).last()?)?.whole_row()
            }
            Expr::JsonAccess { path, .. } => keys(path.to_string()),
            Expr::BinaryOp { op, right, .. } if reads_json(op) => keys(right.to_string()),
            // A count tells nothing of a value, nor does a window's order or a filter.
            Expr::Function(function) if parts(&function.name) == ["count"] => Origins::new(),
            Expr::Function(function) => {
                let mut origins = self.tracer.origins(&function.args)?;
                origins.extend(self.tracer.origins(&function.within_group)?);
                let arguments = if let FunctionArguments::List(list) = &function.args {
                    &list.args[..]
                } else {
                    &[]
                };
                let reads_json = parts(&function.name).concat().contains("json");
                for argument in arguments {
                    let (FunctionArg::Unnamed(arg)
                    | FunctionArg::Named { arg, .. }
                    | FunctionArg::ExprNamed { arg, .. }) = argument;
                    match arg {
                        FunctionArgExpr::Expr(Expr::Value(key)) if reads_json => {
                            origins.extend(keys(key.to_string()))
                        }
                        FunctionArgExpr::Expr(_) => {}
                        _ => origins.extend(
                            self.tracer
                                .sources
                                .iter()
                                .flat_map(|(_, columns)| columns.whole_row()),
                        ),
                    }
                }
                origins
            }
            _ => Origins::new(),
        });
        Some(())
    }
}

impl Visitor for Reader<'_> {
    type Break = ();

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        let understood = self.passed_over > 0 || self.read(expr).is_some();
        self.passed_over += usize::from(is_whole(expr));
        if understood {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    }

    fn post_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        self.passed_over -= usize::from(is_whole(expr));
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        if self.passed_over == 0 {
            let Some(columns) = self.tracer.query(query) else {
                return ControlFlow::Break(());
            };
            self.origins.extend(columns.whole_row());
        }
        self.passed_over += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.passed_over -= 1;
        ControlFlow::Continue(())
    }
}

/// Whether the parts of an expression need no visit: they were read with it, or only their presence shows.
fn is_whole(expr: &Expr) -> bool {
    matches!(
        expr,
        Expr::Function(_) | Expr::IsNull(_) | Expr::IsNotNull(_) | Expr::Exists { .. }
    )
}

fn reads_json(operator: &BinaryOperator) -> bool {
    use BinaryOperator::{Arrow, HashArrow, HashLongArrow, LongArrow};
    matches!(operator, Arrow | LongArrow | HashArrow | HashLongArrow)
}

/// Empty where the warehouse makes one up.
fn implied_name(expr: &Expr) -> String {
    match expr {
        Expr::Identifier(name) => lower(name),
        Expr::CompoundIdentifier(path) => path.last().map(lower).unwrap_or_default(),
        Expr::Cast { expr, .. } | Expr::Nested(expr) => implied_name(expr),
        _ => String::new(),
    }
}

fn renamed(columns: Columns, alias: Option<&TableAlias>) -> Columns {
    columns.renamed(
        alias
            .iter()
            .flat_map(|alias| &alias.columns)
            .map(|column| lower(&column.name))
            .collect(),
    )
}

fn lower(name: &Ident) -> String {
    name.value.to_lowercase()
}

fn parts(name: &ObjectName) -> Vec<String> {
    name.0
        .iter()
        .filter_map(|part| part.as_ident())
        .map(lower)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether `out` can show `people.x`.
    fn leaks(sql: &str) -> bool {
        trace(sql, "postgres")
            .expect(sql)
            .read("out")
            .iter()
            .any(|origin| match origin {
                Origin::Column(table, column) => &**table == "people" && column == "x",
                Origin::Row(table) | Origin::Somewhere(table) => &**table == "people",
                Origin::Name(name) => name == "x",
            })
    }

    #[test]
    fn a_value_is_followed_through_every_form() {
        for sql in [
            "select x as out from people",
            r#"select upper(p."X") || '!' as "Out" from people p join orders o using (id)"#,
            "with a as (select x as y from people), b as (select * from a) select b.y::text as out from b",
            "select out from (select id, x from people) t (id, out)",
            "select out from people t (id, out)",
            "select id, note as out from orders union all select id, x from people",
            "select id, note as out from orders union all select * from people",
            "select * from orders union all select 1, x from people",
            "select (select max(x) from people) as out",
            "select (select x) as out from people",
            "select to_jsonb(p) as out from people p",
            "select row_to_json(p.*) as out from people p",
            "select people::text as out from people",
            "select v as out from people, unnest(string_to_array(x, ',')) v",
            "select out from people, lateral (values (x)) v (out)",
            "select payload ->> 'x' as out from events",
            "select json_extract_path_text(payload, 'a', 'x') as out from events",
            "select lag(x) over (order by id) as out from people",
            "select mode() within group (order by x) as out from people",
            "with recursive r (a, b, out) as (select x, '', '' from people union select out, a, b from r) select * from r",
        ] {
            assert!(leaks(sql), "{sql}");
        }
    }

    #[test]
    fn its_neighbours_and_its_counts_are_not_affected() {
        for sql in [
            "select id as out, x from people where x <> ''",
            "select * from people",
            "select o.note as out from orders o join people p on p.x = o.x",
            "select count(distinct x) as out from people",
            "select x is null as out from people",
            "select row_number() over (partition by x) as out from people",
            "select x, id as out from people union all select x, id from people",
            "with people as (select 1 as out) select out from people",
        ] {
            assert!(!leaks(sql), "{sql}");
        }
    }
}
