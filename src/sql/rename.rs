//! Gives relations other names in SQL text.

use super::dialect::Dialect;
use super::{Kind, Token};

/// `sql` with each whole mention of a relation replaced. Each pair is a name as SQL writes it, and what takes its place.
///
/// A longer name that only starts with one of them is left alone, and so are strings and comments.
pub fn rename_relations(
    dialect: &'static dyn Dialect,
    sql: &str,
    renames: &[(String, String)],
) -> String {
    let mentioned: Vec<_> = renames
        .iter()
        .filter(|(from, _)| !from.is_empty() && sql.contains(from))
        .collect();
    if mentioned.is_empty() {
        return sql.to_owned();
    }
    let tokens = dialect.tokens(sql).unwrap_or_default();
    let mut renamed = String::with_capacity(sql.len());
    let mut copied = 0;
    for (place, token) in tokens.iter().enumerate() {
        let follows_dot = place > 0 && tokens[place - 1].is(".");
        if token.start < copied
            || follows_dot
            || !matches!(token.kind, Kind::Word | Kind::QuotedName)
        {
            continue;
        }
        let found = mentioned
            .iter()
            .find(|(from, _)| starts_with_name(sql, &tokens[place..], from));
        if let Some((from, to)) = found {
            renamed += &sql[copied..token.start];
            renamed += to;
            copied = token.start + from.len();
        }
    }
    renamed + &sql[copied..]
}

fn starts_with_name(sql: &str, tokens: &[Token], name: &str) -> bool {
    let start = tokens[0].start;
    let end = start + name.len();
    sql[start..].starts_with(name)
        && tokens
            .iter()
            .take_while(|token| token.start < end)
            .any(|token| token.end() == end)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::dialect;

    #[test]
    fn only_whole_names_in_code_are_renamed() {
        let renames = [
            ("s.a".to_owned(), "s.b".to_owned()),
            ("s.b".to_owned(), "t".to_owned()),
        ];
        let sql = "select s.a.id, 's.a' from s.a, s.ab, x.s.a, s.b -- s.a";
        assert_eq!(
            rename_relations(dialect::of("snowflake"), sql, &renames),
            "select s.b.id, 's.a' from s.b, s.ab, x.s.a, t -- s.a"
        );
    }
}
