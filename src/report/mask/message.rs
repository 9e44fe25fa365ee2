//! Error text without the values that it quotes.

use rustc_hash::FxHashSet;

use super::names::{identifiers, lists};

pub const HIDDEN: &str = "<hidden>";

/// The words in which databases complain. Any other word of an error may be a value.
const DATABASE_WORDS: &str = "\
    a aborted administrator affect after all allowed already ambiguous an and any are argument array as at attribute \
    bad be because been before between bigint binder bool boolean built but by byte calculation callable can cannot \
    cast catalog cause changed char character check closed column columns command compilation conflict conflicts \
    connection constraint contains context conversion convert could create data database date datestyle datetime \
    decimal deferred delete deleted denied detail dict did different division do does double due duplicate \
    duplicated element encoding end enum error exceeded exclusion execution exist exists expected expression failed \
    failing field float for foreign format found from function has have hint hook identifier in incremental index \
    input insert int int32 int64 integer interval invalid is it item json key large length line list literal \
    logarithm long lost macro malformed match mean method missing model more must name near need negative new no not \
    null number numeric object of on one only operator or out overflow parse parser partition peer perhaps \
    permission precision present query quoted range real recognized referenced relation requires reset returned root \
    row rows run runtime scalar scale schema second select sequence server setting smallint source specified sql \
    square statement still string subquery such syntax table take takes terminating test text than that the this \
    time timeout timestamp to token too type undefined unexpected unique unknown unrecognized unterminated update \
    use used uuid valid value values varchar varying view violates was when where while with you zero zone";

/// After one of these, a quoted text is a name.
const BEFORE_A_NAME: &str =
    "column relation table constraint index schema type view function identifier name";

/// Whether PostgreSQL's errors of this SQLSTATE are about statements, connections or resources, and so quote no rows.
pub fn quotes_no_rows(sqlstate: &str) -> bool {
    sqlstate
        .get(..2)
        .is_some_and(|class| lists("08 0A 25 28 2B 2D 3D 3F 40 42 53 54 55 57 58", class))
}

/// PostgreSQL adds the whole row to a broken constraint, and no name in the query tells what that holds.
pub fn without_whole_rows(message: &str) -> String {
    match message.split_once("Failing row contains") {
        Some((before, _)) => format!("{before}Failing row contains {HIDDEN}"),
        None => message.to_owned(),
    }
}

/// Hides each quoted text that has a word which the project did not write.
pub fn without_foreign_quotes(message: &str, written: &FxHashSet<String>) -> String {
    let is_written =
        |quoted: &str| identifiers(quoted).all(|word| written.contains(&word.to_lowercase()));
    with_quotes_hidden(message, |_, quoted| is_written(quoted))
}

/// Keeps only names that the project wrote, and words that databases use.
pub fn without_values(message: &str, written: &FxHashSet<String>) -> String {
    let is_written = |word: &str| {
        written.contains(&word.to_lowercase()) && !word.starts_with(|c: char| c.is_numeric())
    };
    let message = with_quotes_hidden(message, |before, quoted| {
        let introduced = identifiers(before)
            .last()
            .is_some_and(|word| lists(BEFORE_A_NAME, word));
        introduced && !before.trim_end().ends_with(':') && identifiers(quoted).all(is_written)
    });
    // `Key (id)=(7) already exists`
    let message = match (message.find(")=("), message.rfind(')')) {
        (Some(start), Some(end)) if start < end => {
            format!("{})=({HIDDEN}{}", &message[..start], &message[end..])
        }
        _ => message,
    };
    let mut kept = String::new();
    let mut copied = 0;
    for word in identifiers(&message) {
        let start = word.as_ptr().addr() - message.as_ptr().addr();
        let between = &message[copied..start];
        copied = start + word.len();
        if word == "hidden" || lists(DATABASE_WORDS, word) || is_written(word) {
            kept += between;
            kept += word;
        } else if !kept.ends_with(HIDDEN) {
            kept += between;
            kept += HIDDEN;
        }
    }
    kept + &message[copied..]
}

/// A value may hold quotes itself, so whatever is not kept is hidden up to the message's last quote of that kind.
fn with_quotes_hidden(message: &str, keep: impl Fn(&str, &str) -> bool) -> String {
    let mut result = String::new();
    let mut rest = message;
    let opens = |text: &str, at: usize| !text[..at].ends_with(char::is_alphanumeric);
    while let Some((start, quote)) = rest
        .match_indices(['"', '\''])
        .find(|(at, _)| opens(rest, *at))
    {
        let inside = &rest[start + 1..];
        result += &rest[..start];
        let kept = inside
            .find(quote)
            .filter(|end| keep(&result, &inside[..*end]));
        result += &format!(
            "{quote}{}{quote}",
            kept.map_or(HIDDEN, |end| &inside[..end])
        );
        rest = kept
            .or_else(|| inside.rfind(quote))
            .map_or("", |end| &inside[end + 1..]);
    }
    result + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_and_values_go() {
        let written = ["orders", "status", "id", "held", "7"]
            .map(String::from)
            .into_iter()
            .collect();
        for (message, masked) in [
            (
                r#"invalid input syntax for type integer: "held""#,
                r#"invalid input syntax for type integer: "<hidden>""#,
            ),
            (
                r#"malformed array literal: "a "b" c""#,
                r#"malformed array literal: "<hidden>""#,
            ),
            (
                r#"null value in column "status" of relation "orders""#,
                r#"null value in column "status" of relation "orders""#,
            ),
            (
                "Key (id)=(held, 7) already exists.",
                "Key (id)=(<hidden>) already exists.",
            ),
            (
                "date field value out of range: 1984-13-07",
                "date field value out of range: <hidden>",
            ),
            ("Bad int64 value: Ada Quorvane", "Bad int64 value: <hidden>"),
            (
                "Could not convert string 'O'Hara' to INT32",
                "Could not convert string '<hidden>' to INT32",
            ),
        ] {
            assert_eq!(without_values(message, &written), masked);
        }
    }
}
