//! Ephemeral models and unit tests' inputs, inlined as common table expressions.

use crate::sql::tokens;

/// A name and its query.
pub type Cte = (String, String);

/// What the name of an inlined model starts with.
pub const EPHEMERAL_PREFIX: &str = "__dbt__cte__";

pub fn cte_name(identifier: &str) -> String {
    format!("{EPHEMERAL_PREFIX}{identifier}")
}

/// Puts `ctes` ahead of the query's own, or opens a `with` clause for them.
pub fn inject(sql: String, ctes: &[Cte]) -> String {
    if ctes.is_empty() {
        return sql;
    }
    let list = ctes
        .iter()
        .map(|(name, query)| format!("{name} as (\n{query}\n)"))
        .collect::<Vec<_>>()
        .join(", ");
    let tokens = tokens(&sql).unwrap_or_default();
    let opening = tokens
        .iter()
        .zip(["with", "recursive"])
        .take_while(|(token, keyword)| token.is(keyword))
        .last();
    match opening.map(|(token, _)| sql.split_at(token.end())) {
        Some((opening, rest)) => format!("{opening} {list},{rest}"),
        None => format!("with {list}\n{sql}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn injected(sql: &str) -> String {
        inject(
            sql.to_owned(),
            &[("a".to_owned(), "select 1 -- one".to_owned())],
        )
    }

    #[test]
    fn opens_a_with_clause() {
        assert_eq!(
            injected("select * from within"),
            "with a as (\nselect 1 -- one\n)\nselect * from within"
        );
    }

    #[test]
    fn joins_a_with_clause_behind_comments() {
        assert_eq!(
            injected("-- with x\n/* a /* with */ é */ WITH b as (table a) table b"),
            "-- with x\n/* a /* with */ é */ WITH a as (\nselect 1 -- one\n), b as (table a) table b"
        );
    }

    #[test]
    fn keeps_recursive_first() {
        assert!(
            injected("with /* */ recursive b as ()").starts_with("with /* */ recursive a as (")
        );
        assert!(injected("with recursive_b as ()").starts_with("with a as ("));
    }
}
