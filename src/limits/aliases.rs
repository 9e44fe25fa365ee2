//! Makes SQL that is right for whole relations right for limited ones too.
//!
//! A limited `ref` is a subquery with an alias of dbt's making. That breaks `from {{ ref('orders') }} as o`, which then
//! has two aliases, and `orders.id`, which names a relation that is no longer there.

use crate::sql::dialect::Dialect;
use crate::sql::{Kind, Token};

const PREFIXES: [&str; 2] = ["_dbt_limit_subq_", "_dbt_et_filter_subq_"];

/// The words that can follow a relation in `from`, and are not its alias.
const NO_ALIAS: &str = "anti asof cluster connect cross distribute except fetch for full global group having inner \
    intersect join lateral left limit match_recognize minus natural offset on option order outer pivot positional \
    prewhere qualify returning right sample semi settings sort start tablesample union unpivot using when where window with";

/// Drops each such alias where the SQL gives its own, and turns it into the relation's name where the SQL uses that.
pub fn fit_aliases(dialect: &'static dyn Dialect, sql: String) -> String {
    if !PREFIXES.iter().any(|prefix| sql.contains(prefix)) {
        return sql;
    }
    let tokens = dialect.tokens(&sql).unwrap_or_default();
    let mut fitted = String::with_capacity(sql.len());
    let mut copied = 0;
    for (place, token) in tokens.iter().enumerate() {
        let Some(name) = PREFIXES.iter().find_map(|it| token.text.strip_prefix(it)) else {
            continue;
        };
        fitted += &sql[copied..token.start];
        if !tokens.get(place + 1).is_some_and(starts_alias) {
            fitted += as_qualifier(&tokens, name).unwrap_or(token.text);
        }
        copied = token.end();
    }
    fitted + &sql[copied..]
}

fn starts_alias(token: &Token) -> bool {
    match token.kind {
        Kind::Word => !NO_ALIAS.split(' ').any(|word| token.is(word)),
        Kind::QuotedName => true,
        Kind::Constant | Kind::Symbol => false,
    }
}

/// The relation's name as the SQL spells it before a column, if it does.
fn as_qualifier<'a>(tokens: &[Token<'a>], name: &str) -> Option<&'a str> {
    let found = tokens.windows(3).find(|run| {
        let is_named = run[1]
            .name()
            .is_some_and(|it| it.eq_ignore_ascii_case(name));
        !run[0].is(".") && is_named && run[2].is(".")
    });
    found.map(|run| run[1].text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limited_relation_keeps_the_name_that_the_sql_gives_it() {
        for (before, after) in [
            ("select 1 from (x) @", "select 1 from (x) @"),
            (
                "select 1 from (x) @ LEFT join b",
                "select 1 from (x) @ LEFT join b",
            ),
            ("select 1 from (x) @ as o", "select 1 from (x)  as o"),
            (
                "select 1 from (x) @ /* c */ o, b",
                "select 1 from (x)  /* c */ o, b",
            ),
            (
                "select 1 from (x) @ \"left\"",
                "select 1 from (x)  \"left\"",
            ),
            (
                "select Orders.id from (x) @ where a",
                "select Orders.id from (x) Orders where a",
            ),
            ("select '@ o' from t -- @ o", "select '@ o' from t -- @ o"),
        ] {
            let [before, after] =
                [before, after].map(|sql| sql.replace('@', "_dbt_limit_subq_orders"));
            assert_eq!(
                fit_aliases(crate::sql::dialect::of("postgres"), before),
                after
            );
        }
    }
}
