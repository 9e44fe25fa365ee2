//! Which hooks may run where nothing can guard them: those that plainly write only to their own relation.

use md5::{Digest, Md5};

use crate::project::Node;
use crate::sql;

/// How a statement on `{{ this }}` may start. A `*` stands for any one word.
const CONFINED: &[&str] = &[
    "analyze this",
    "analyze table this",
    "optimize this",
    "delete from this",
    "update this",
    "insert into this",
    "comment on * this",
    "create index on this",
    "create index * on this",
    "create index if not exists * on this",
    "create unique index on this",
    "create unique index * on this",
    "create unique index if not exists * on this",
    "alter table this add primary key",
    "alter table this add constraint * primary key",
    "alter table this cluster by",
];

fn is_confined(hook: &str) -> bool {
    const THIS: &str = "rowcall_this";
    let mut text = String::new();
    for (index, piece) in hook.split("{{").enumerate() {
        let (name, rest) = match piece
            .split_once("}}")
            .map(|(call, rest)| (call.trim(), rest))
        {
            _ if index == 0 => ("", piece),
            Some(("this", rest)) => (THIS, rest),
            Some(("this.name" | "this.table" | "this.identifier", rest)) => ("name", rest),
            _ => return false,
        };
        text.extend([name, rest]);
    }
    // Other warehouses end strings and comments by other rules, so a semicolon counts wherever it stands.
    let statements = text
        .split(';')
        .filter(|statement| !statement.trim().is_empty());
    let starts_as = |statement: &str, pattern: &str| {
        let mut tokens = sql::tokens(statement).unwrap_or_default().into_iter();
        let spelt = |word: &str| {
            tokens
                .next()
                .is_some_and(|token| word == "*" || token.is(&word.replace("this", THIS)))
        };
        pattern.split(' ').all(spelt) && !tokens.next().is_some_and(|token| token.is("."))
    };
    !text.contains("{%")
        && statements
            .into_iter()
            .all(|statement| CONFINED.iter().any(|pattern| starts_as(statement, pattern)))
}

/// The digests, as hooks.sql works them out, of the node's hooks that may run.
pub fn allowed(node: &Node, run_all: bool) -> impl Iterator<Item = String> {
    node.all_hooks()
        .filter(move |hook| run_all || is_confined(&hook.sql))
        .map(|hook| hex::encode(Md5::digest(hook.sql)))
}

pub fn note(node: &Node, run_all: bool) -> Option<String> {
    let skipped = !run_all && node.all_hooks().any(|hook| !is_confined(&hook.sql));
    skipped.then(|| {
        "A hook was not run, since it could write outside the scratch schema; `--run-hooks` runs it.".to_owned()
    })
}

#[cfg(test)]
mod tests {
    use super::is_confined;

    #[test]
    fn only_statements_on_this_are_confined() {
        for hook in [
            "analyze {{ this }}",
            "create index {{ this.name }}_id on {{this}} (id); DELETE FROM {{ this }} where a;",
        ] {
            assert!(is_confined(hook), "{hook}");
        }
        for hook in [
            "delete from raw.events where id in (select id from {{ this }})",
            "analyze {{ this }}; drop table raw.events",
            "delete from {{ this }}_archive",
            "delete from {{ this.name }}",
            "alter table {{ this }} swap with analytics.orders",
            "update {{ this }} set a = {{ purge() }}",
            "analyze {{ this }} {% do run_query('drop table t') %}",
            "grant select on {{ this }} to public",
        ] {
            assert!(!is_confined(hook), "{hook}");
        }
    }
}
