//! What a statement's first words say that it will do.
//!
//! This is not the guard, which looks at what a statement did. It picks out the statements that cannot run in a
//! transaction, and spares production the locks of writes that would only be rolled back.

use std::borrow::Cow;

use crate::sql::{Kind, Token, tokens};

#[derive(Debug, PartialEq)]
pub enum Intent<'a> {
    /// It has no meaning in a throwaway build, as `commit` and `vacuum` have none.
    Nothing,
    /// It seems only to return rows.
    Query,
    Analyze,
    /// A change of privileges or ownership, and what it is on.
    Grant(String),
    Unsupported(&'static str),
    /// It acts on something that is in no schema, and that no rollback restores.
    Outside(&'static str),
    /// It writes to a relation whose schema it names.
    Write {
        schema: String,
        name: String,
        sql: Cow<'a, str>,
    },
    /// Anything else, in a form that runs in a transaction and does not outlast it.
    Other(Cow<'a, str>),
}

/// The words that can stand between a writing statement's verb and its target.
const BEFORE_TARGET: &[&str] = &[
    "into",
    "from",
    "only",
    "table",
    "view",
    "materialized",
    "sequence",
    "unlogged",
    "or",
    "replace",
    "if",
    "not",
    "exists",
    "concurrently",
];

pub fn of(sql: &str) -> Intent<'_> {
    let tokens = tokens(sql).unwrap_or_default();
    let lower: Vec<_> = tokens
        .iter()
        .map(|token| token.text.to_ascii_lowercase())
        .collect();
    let words: Vec<_> = lower.iter().map(String::as_str).collect();
    let spliced = |from: usize, to: usize, text: &str| {
        Cow::Owned(format!("{}{text}{}", &sql[..from], &sql[to..]))
    };
    match words[..] {
        ["rollback" | "abort", ..] => Intent::Unsupported("`rollback`"),
        ["commit", "prepared", ..] | ["prepare", "transaction", ..] => Intent::Unsupported("a two-phase commit"),
        ["begin" | "start" | "commit" | "end" | "savepoint" | "release", ..]
        | ["vacuum" | "checkpoint" | "reindex" | "listen" | "discard", ..]
        | ["set", "transaction", ..]
        | ["set", "session", "characteristics", ..]
        // These would lift the time-outs and the profile's role.
        | ["reset", "all" | "role" | "statement_timeout" | "lock_timeout"] => Intent::Nothing,
        // A longer wait for a lock could make a load lose a deadlock, and a logged table could be published.
        ["set", "lock_timeout", ..] | ["set", "local" | "session", "lock_timeout", ..] => Intent::Nothing,
        ["alter", "table", .., "set", "logged"] if !words.contains(&",") => Intent::Nothing,
        ["create" | "alter" | "drop", "publication" | "subscription", ..] => Intent::Outside("the database's replication"),
        ["analyze" | "analyse", ..] => Intent::Analyze,
        ["grant" | "revoke", ..] | ["alter", "default", "privileges", ..] => Intent::Grant(subject(sql, &tokens, "on")),
        ["alter", .., "owner", "to", _] if !words.contains(&",") => Intent::Grant(subject(sql, &tokens, "alter")),
        ["copy", ..] if words.contains(&"stdin") || words.contains(&"stdout") => {
            Intent::Unsupported("`copy` with `stdin` or `stdout`")
        }
        ["copy", ..] if words.contains(&"to") => Intent::Outside("a file on the server"),
        ["notify", ..] => Intent::Outside("a notification channel"),
        ["alter", "system", ..] => Intent::Outside("the server's settings"),
        ["create" | "drop", "database" | "tablespace", ..] => Intent::Outside("the server's databases"),
        ["set", "local" | "constraints", ..] => Intent::Other(sql.into()),
        ["set", "session", setting, ..] if setting != "authorization" => {
            Intent::Other(spliced(0, tokens[1].end(), "set local"))
        }
        ["set", ..] => Intent::Other(spliced(0, tokens[0].end(), "set local")),
        ["create" | "drop", "index", "concurrently", ..] | ["create", "unique", "index", "concurrently", ..] => {
            let word = tokens[if words[1] == "unique" { 3 } else { 2 }];
            writing(&tokens, spliced(word.start, word.end(), ""))
        }
        ["select" | "with" | "values" | "table" | "show" | "(", ..]
            if !words.contains(&"set_config") && !words.contains(&"setval") => Intent::Query,
        _ => writing(&tokens, sql.into()),
    }
}

fn writing<'a>(tokens: &[Token], sql: Cow<'a, str>) -> Intent<'a> {
    match target(tokens) {
        Some((schema, name)) => Intent::Write { schema, name, sql },
        None => Intent::Other(sql),
    }
}

fn target(tokens: &[Token]) -> Option<(String, String)> {
    let (verb, rest) = tokens.split_first()?;
    if verb.is("create") && rest.iter().take(2).any(|token| token.is("index")) {
        return target_after_keywords(&rest[rest.iter().position(|token| token.is("on"))? + 1..]);
    }
    if verb.is_any(&[
        "insert", "update", "delete", "merge", "truncate", "lock", "create", "alter", "drop",
        "refresh",
    ]) {
        return target_after_keywords(rest);
    }
    // No rollback undoes `setval`.
    let call = tokens
        .windows(3)
        .find(|call| call[0].is("setval") && call[1].is("(") && call[2].kind == Kind::Constant)?;
    target_after_keywords(&crate::sql::tokens(call[2].text.trim_matches('\''))?)
}

pub fn target_after_keywords(tokens: &[Token]) -> Option<(String, String)> {
    match &tokens[tokens
        .iter()
        .position(|token| !token.is_any(BEFORE_TARGET))?..]
    {
        [_, first, schema, second, name, ..] if first.is(".") && second.is(".") => {
            schema.name().zip(name.name())
        }
        [schema, dot, name, ..] if dot.is(".") => schema.name().zip(name.name()),
        _ => None,
    }
}

/// What a grant is on, as written after `keyword`.
fn subject(sql: &str, tokens: &[Token], keyword: &str) -> String {
    let rest = tokens
        .iter()
        .skip_while(|token| !token.is(keyword))
        .skip(1)
        .skip_while(|token| token.is_any(&["schema", "table"]));
    let words: Vec<_> = rest
        .take_while(|token| !token.is_any(&["to", "from", "owner"]))
        .collect();
    match words.first().zip(words.last()) {
        Some((first, last)) => {
            format!(
                "`{}`",
                sql[first.start..last.end()]
                    .split_whitespace()
                    .collect::<Vec<_>>()
                    .join(" ")
            )
        }
        None => "a role".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_target_of_a_write() {
        for sql in [
            "INSERT INTO Raw.audit select * from other.t",
            r#"delete from only "db"."raw"."audit" where a.b"#,
            "create unlogged table if not exists raw.audit (a int)",
            "create unique index i on raw.audit (a)",
            "select setval('raw.audit', 1)",
        ] {
            assert_eq!(
                of(sql),
                Intent::Write {
                    schema: "raw".into(),
                    name: "audit".into(),
                    sql: sql.into()
                }
            );
        }
        for sql in [
            "update t set a = raw.f()",
            "call raw.f()",
            "create function raw.f()",
            "create temp table t as table raw.t",
        ] {
            assert_eq!(of(sql), Intent::Other(sql.into()));
        }
    }

    #[test]
    fn statements_are_fitted_to_the_transaction() {
        assert_eq!(
            of("SET work_mem = '1GB'"),
            Intent::Other("set local work_mem = '1GB'".into())
        );
        assert_eq!(
            of("set session time zone 'UTC'"),
            Intent::Other("set local time zone 'UTC'".into())
        );
        assert_eq!(
            of("create index concurrently on t (a)"),
            Intent::Other("create index  on t (a)".into())
        );
        assert_eq!(of("Commit"), Intent::Nothing);
        assert_eq!(
            of("grant select on raw.t to reader"),
            Intent::Grant("`raw.t`".into())
        );
    }
}
