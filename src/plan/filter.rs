//! Recognises a test's SQL as a filter on one relation, whoever wrote it.
//!
//! It follows a chain of plain selects, through CTEs and subqueries, down to one named relation, and gives up on
//! anything else. Expressions are carried over as text and never interpreted: if one does not belong in a `where`
//! clause, the warehouse refuses the shared scan and the test runs alone.

use crate::jinja::EPHEMERAL_PREFIX;
use crate::query::shape::ROW;
use crate::sql::dialect::Dialect;
use crate::sql::{Kind, Token};

/// A query as conditions on the rows of one relation, which they call [`ROW`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    /// As the SQL names it.
    pub relation: String,
    /// The test's `where` config.
    pub within: Option<String>,
    pub conditions: Vec<String>,
    /// If the query gives one row for each value of an expression, that expression.
    pub grouped_by: Option<String>,
    /// What the query selects. It decides nothing, but must be valid.
    pub selected: Vec<String>,
    /// The columns that an outer select can name, and what each stands for; `None` for the relation's own.
    visible: Option<Vec<(String, String)>>,
}

type Tokens<'a> = &'a [Token<'a>];

/// Words that make a query more than a filter, or would only get the shared scan refused.
const NOT_A_FILTER: &[&str] = &[
    "join",
    "union",
    "intersect",
    "except",
    "having",
    "order",
    "limit",
    "offset",
    "fetch",
    "window",
    "qualify",
    "top",
    "over",
    "for",
    "into",
    "lateral",
    "recursive",
    ";",
];
const AGGREGATES: &[&str] = &[
    "count",
    "sum",
    "min",
    "max",
    "avg",
    "stddev",
    "percentile_cont",
    "bool_and",
    "bool_or",
];
/// The words that cannot be columns in a condition on selected names.
const LOGIC: &[&str] = &[
    "not", "and", "or", "is", "null", "true", "false", "in", "between",
];

pub fn recognise(dialect: &'static dyn Dialect, sql: &str) -> Option<Filter> {
    let tokens = without_inlined_models(dialect.tokens(sql)?)?;
    if tokens.iter().any(|token| token.is_any(NOT_A_FILTER)) {
        return None;
    }
    Reader { sql }
        .query(&tokens, None, 0)
        .filter(|filter| !filter.conditions.is_empty())
}

/// Drops the CTEs of ephemeral models, whose names are then read as those of relations.
fn without_inlined_models(mut tokens: Vec<Token>) -> Option<Vec<Token>> {
    while let [with, name, keyword, rest @ ..] = &tokens[..]
        && with.is("with")
        && name.text.starts_with(EPHEMERAL_PREFIX)
        && keyword.is("as")
    {
        let rest = parenthesised(rest)?.1;
        let end = tokens.len() - rest.len();
        let inlined = if after(rest, ",").is_some() {
            1..end + 1
        } else {
            0..end
        };
        tokens.drain(inlined);
    }
    Some(tokens)
}

struct Reader<'a> {
    sql: &'a str,
}

/// The CTE just before a select, which that select must read: one left unread could hide an error.
type Previous = Option<(String, Filter)>;

impl Reader<'_> {
    fn query(&self, mut tokens: Tokens, mut previous: Previous, depth: usize) -> Option<Filter> {
        const DEEPEST: usize = 16;
        if depth > DEEPEST {
            return None;
        }
        let mut opener = "with";
        while let [first, name, keyword, rest @ ..] = tokens
            && first.is(opener)
            && keyword.is("as")
        {
            let (body, rest) = parenthesised(rest)?;
            previous = Some((name.name()?, self.query(body, previous, depth + 1)?));
            (tokens, opener) = (rest, ",");
        }
        self.select(tokens, previous, depth)
    }

    fn select(&self, tokens: Tokens, previous: Previous, depth: usize) -> Option<Filter> {
        let tokens = after(tokens, "select")?;
        let (distinct, tokens) =
            after(tokens, "distinct").map_or((false, tokens), |rest| (true, rest));
        let (items, rest) = split_at(tokens, "from");
        let (rest, group) = split_at(rest?, "group");
        let (source, condition) = split_at(rest, "where");
        let (mut filter, alias) = self.source(source, previous, depth)?;

        if let Some(condition) = condition {
            filter
                .conditions
                .push(self.expression(condition, &alias, &filter)?);
        }
        let mut items = split_list(items);
        if distinct || group.is_some() {
            // Only `select X, count(*) … group by X` and `select distinct X`.
            let first = without_alias(items.first()?).0;
            if let Some(group) = group {
                let group = after(group, "by")?;
                items.pop_if(|last| spells(without_alias(last).0, &["count", "(", "*", ")"]));
                let same = group
                    .iter()
                    .map(|token| token.text)
                    .eq(first.iter().map(|token| token.text));
                (same || matches!(group, [only] if only.text == "1")).then_some(())?;
            }
            (items.len() == 1 && filter.grouped_by.is_none() && !is_star(first, &alias))
                .then_some(())?;
            filter.grouped_by = Some(self.expression(first, &alias, &filter)?);
        }
        self.project(&items, &alias, filter)
    }

    /// What a `from` clause reads, and its name there.
    fn source(&self, tokens: Tokens, previous: Previous, depth: usize) -> Option<(Filter, String)> {
        let (mut filter, own_name, rest) = if let Some((body, rest)) = parenthesised(tokens) {
            (self.query(body, previous, depth + 1)?, None, rest)
        } else {
            let dots = tokens
                .iter()
                .skip(1)
                .step_by(2)
                .take_while(|token| token.is("."))
                .count();
            let (path, rest) = tokens.split_at_checked(2 * dots + 1)?;
            let name = path.last()?.name()?;
            let filter = match previous {
                Some((cte, filter)) => (dots == 0 && cte == name).then_some(filter)?,
                None => Filter {
                    relation: self.text(path).to_owned(),
                    ..Filter::default()
                },
            };
            (filter, Some(name), rest)
        };
        let alias = match after(rest, "as").unwrap_or(rest) {
            [] => own_name?,
            [alias] => alias.name()?,
            _ => return None,
        };
        if alias.eq_ignore_ascii_case("dbt_subquery")
            && filter.conditions.len() == 1
            && filter.within.is_none()
        {
            filter.within = filter.conditions.pop();
        }
        Some((filter, alias))
    }

    /// Applies a select list.
    fn project(&self, items: &[Tokens], alias: &str, mut filter: Filter) -> Option<Filter> {
        if matches!(items, [only] if is_star(only, alias)) {
            return Some(filter);
        }
        let mut visible = Vec::new();
        for item in items.iter().filter(|item| !is_star(item, alias)) {
            let (expression, name) = without_alias(item);
            let text = self.expression(expression, alias, &filter)?;
            visible.extend(name.map(|name| (name, text.clone())));
            filter.selected.push(text);
        }
        // Beside a star, a name might be ambiguous.
        if items.iter().any(|item| is_star(item, alias)) {
            visible.clear();
        }
        Some(Filter {
            visible: Some(visible),
            ..filter
        })
    }

    /// An expression of a select on `source`, in terms of the relation's row.
    fn expression(&self, tokens: Tokens, alias: &str, source: &Filter) -> Option<String> {
        let mut text = String::new();
        let mut copied = tokens.first()?.start;
        for (index, token) in tokens.iter().enumerate() {
            let next_is = |symbol| tokens.get(index + 1).is_some_and(|next| next.is(symbol));
            if token.is("select") || token.is_any(AGGREGATES) && next_is("(") {
                return None;
            }
            if !matches!(token.kind, Kind::Word | Kind::QuotedName) || token.is_any(LOGIC) {
                continue;
            }
            let replacement = match &source.visible {
                None if next_is(".") && token.name()? == alias && !follows_dot(tokens, index) => {
                    ROW.to_owned()
                }
                None => continue,
                Some(_) if next_is(".") || next_is("(") => return None,
                Some(visible) => {
                    let name = token.name()?;
                    let mut meanings = visible.iter().filter(|(column, _)| *column == name);
                    let (meaning, other) = (meanings.next()?, meanings.next());
                    other.is_none().then(|| format!("({})", meaning.1))?
                }
            };
            text += &self.sql[copied..token.start];
            text += &replacement;
            copied = token.end();
        }
        Some(text + &self.sql[copied..tokens.last()?.end()])
    }

    fn text(&self, tokens: Tokens) -> &str {
        tokens
            .first()
            .zip(tokens.last())
            .map_or("", |(first, last)| &self.sql[first.start..last.end()])
    }
}

fn follows_dot(tokens: Tokens, index: usize) -> bool {
    tokens[..index].last().is_some_and(|before| before.is("."))
}

fn after<'a>(tokens: Tokens<'a>, word: &str) -> Option<Tokens<'a>> {
    tokens
        .split_first()
        .filter(|(first, _)| first.is(word))
        .map(|(_, rest)| rest)
}

fn spells(tokens: Tokens, words: &[&str]) -> bool {
    tokens.len() == words.len() && tokens.iter().zip(words).all(|(token, word)| token.is(word))
}

/// The first place outside any brackets that `wanted` accepts. A closing bracket counts as outside.
fn find_outside(tokens: Tokens, wanted: impl Fn(usize) -> bool) -> Option<usize> {
    let mut depth = 0;
    (0..tokens.len()).find(|&index| {
        depth += i32::from(tokens[index].is_any(&["(", "["]))
            - i32::from(tokens[index].is_any(&[")", "]"]));
        depth == 0 && wanted(index)
    })
}

/// What stands before a keyword or comma, and after it if it is there.
fn split_at<'a>(tokens: Tokens<'a>, word: &str) -> (Tokens<'a>, Option<Tokens<'a>>) {
    let is_operator = |index: usize| {
        tokens[..index]
            .last()
            .is_some_and(|before| before.is("distinct"))
    };
    match find_outside(tokens, |index| {
        tokens[index].is(word) && !is_operator(index)
    }) {
        Some(index) => (&tokens[..index], Some(&tokens[index + 1..])),
        None => (tokens, None),
    }
}

fn split_list<'a>(tokens: Tokens<'a>) -> Vec<Tokens<'a>> {
    let items = std::iter::successors(Some(split_at(tokens, ",")), |(_, rest)| {
        Some(split_at((*rest)?, ","))
    });
    items.map(|(item, _)| item).collect()
}

/// What the leading parentheses hold, and what follows them.
fn parenthesised<'a>(tokens: Tokens<'a>) -> Option<(Tokens<'a>, Tokens<'a>)> {
    after(tokens, "(")?;
    let close = find_outside(tokens, |_| true)?;
    Some((&tokens[1..close], &tokens[close + 1..]))
}

fn is_star(item: Tokens, alias: &str) -> bool {
    match item {
        [table, rest @ ..] if spells(rest, &[".", "*"]) => {
            table.name().is_some_and(|table| table == alias)
        }
        _ => spells(item, &["*"]),
    }
}

/// A select item's expression, and the name of its column where that is plain.
fn without_alias<'a>(item: Tokens<'a>) -> (Tokens<'a>, Option<String>) {
    match item {
        [expression @ .., keyword, alias] if keyword.is("as") => (expression, alias.name()),
        [column] => (item, column.name()),
        [_, dot, column] if dot.is(".") => (item, column.name()),
        _ => (item, None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::dialect::Postgres;

    fn conditions(sql: &str) -> Option<Vec<String>> {
        recognise(&Postgres, sql).map(|filter| filter.conditions)
    }

    #[test]
    fn follows_ctes_subqueries_and_aliases() {
        let sql = "with a as (select * from (select * from s.t where live) dbt_subquery), \
                   b as (select x.* from a as x where x.n > 1 -- why\n) select id, 1 from b where not (n < 9)";
        let filter = recognise(&Postgres, sql).unwrap();
        assert_eq!(
            (filter.relation.as_str(), filter.within.as_deref()),
            ("s.t", Some("live"))
        );
        assert_eq!(filter.conditions, ["rowcall.n > 1", "not (n < 9)"]);
        assert_eq!(filter.selected, ["id", "1"]);
    }

    #[test]
    fn substitutes_selected_expressions() {
        let sql = "with e as (select a is distinct from b as ok from s.t) select * from e where not(ok = true)";
        assert_eq!(
            conditions(sql).unwrap(),
            ["not((a is distinct from b) = true)"]
        );
    }

    #[test]
    fn knows_when_values_are_counted() {
        for sql in [
            "select c as value_field, count(*) as n from s.t where c not in (1) group by c",
            "with v as (select distinct c as f from s.t) select f from v where f in (1)",
        ] {
            assert_eq!(
                recognise(&Postgres, sql).unwrap().grouped_by.as_deref(),
                Some("c"),
                "{sql}"
            );
        }
    }

    #[test]
    fn gives_up_on_anything_else() {
        for sql in [
            "select * from s.t",
            "select * from s.t, s.u where a",
            "select * from s.t where a in (select 1)",
            "select * from s.t where a limit 1",
            "select max(a) from s.t where a",
            "select distinct * from s.t where a",
            "select distinct on (a) b, c from s.t where a",
            "select a, b from s.t where a group by a, b",
            "select * from f(1) where a",
            "with unread as (select broken from s.u) select * from s.t where a",
            "with n as (select a from s.t) select * from n where b",
            "with n as (select a, count(*) as c from s.t group by a) select * from n where c > 1",
        ] {
            assert_eq!(conditions(sql), None, "{sql}");
        }
    }
}
