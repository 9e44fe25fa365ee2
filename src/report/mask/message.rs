//! Error text without the values that it quotes.
//!
//! No error is trusted for its code, since any function can raise any code. A line is kept if it has one of the forms
//! in `safe_errors.txt`. Any other line keeps only the words in `error_words.txt` and those that the project wrote.

use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::FxHashSet;

use super::names::{identifiers, lists};

pub const HIDDEN: &str = "<hidden>";

/// The words in which databases and rowcall complain. Any other word of an error may be a value.
static ERROR_WORDS: LazyLock<FxHashSet<&str>> =
    LazyLock::new(|| include_str!("error_words.txt").split_whitespace().collect());

/// In a form, `{name}` is a name that a row may have supplied, as one does to a cast to `regclass`. `{catalog}` is a
/// name that the database looked up, and `{types}` is a run of such names without quotes.
const SAFE_FORMS: &str = include_str!("safe_errors.txt");

/// After one of these, a quoted text is a name.
const BEFORE_A_NAME: &str = "column relation table constraint index schema type view function identifier name named \
    object database alias near unexpected";

/// After one of these and a colon, some warehouses print a value without quotes.
const BEFORE_A_VALUE: &str = "value string input range date time timestamp literal";

/// What is known to be no value in the errors of one node.
#[derive(Clone, Copy)]
pub struct KnownWords<'a> {
    /// Whether the project wrote a word, which is given in lower case.
    pub is_written: &'a dyn Fn(&str) -> bool,
    /// Whether a query may have named its columns after values, as a pivot does.
    pub names_may_be_values: bool,
}

impl KnownWords<'_> {
    /// Whether the project or rowcall wrote the word, or each part of it.
    pub fn has(&self, word: &str) -> bool {
        let word = word.to_lowercase();
        let is_written = |part: &str| {
            (self.is_written)(part)
                || (self.is_written)(&format!("_{part}"))
                || (self.is_written)(&format!("{part}_"))
        };
        let stem = word.split("__dbt").next().unwrap_or_default();
        is_written(&word)
            || word.starts_with("rowcall_")
            || (stem != word && is_written(stem))
            || word
                .split('_')
                .all(|part| part.is_empty() || is_written(part))
    }

    fn has_name(&self, text: &str) -> bool {
        identifiers(text).all(|word| self.has(word) && !word.starts_with(char::is_numeric))
    }
}

/// Whether the word belongs to SQL or to the language of errors.
pub fn is_common_word(word: &str) -> bool {
    is_error_word(word)
        || sqlparser::keywords::RESERVED_FOR_TABLE_ALIAS
            .iter()
            .any(|keyword| format!("{keyword:?}").eq_ignore_ascii_case(word))
        || lists("then else sum count min max avg coalesce true false", word)
}

/// Spark's error classes, such as `CAST_INVALID_INPUT`, are such words too.
fn is_error_word(word: &str) -> bool {
    let word = word.to_lowercase();
    ERROR_WORDS.contains(&*word) || word.split('_').all(|part| ERROR_WORDS.contains(part))
}

/// The words of an error that may be values.
pub fn quoted_values<'m>(message: &'m str, written: &FxHashSet<String>) -> Vec<&'m str> {
    let known = KnownWords {
        is_written: &|word| written.contains(word),
        names_may_be_values: true,
    };
    let masked = without_values(message, known);
    let kept: FxHashSet<&str> = identifiers(&masked).collect();
    identifiers(message)
        .filter(|word| !kept.contains(word))
        .collect()
}

/// PostgreSQL adds the whole row to a broken constraint, and no name in the query tells what that holds.
pub fn without_whole_rows(message: &str) -> String {
    match message.split_once("Failing row contains") {
        Some((before, _)) => format!("{before}Failing row contains {HIDDEN}"),
        None => message.to_owned(),
    }
}

/// Hides each quoted text that has a word which the project did not write.
pub fn without_foreign_quotes(message: &str, wrote: &dyn Fn(&str) -> bool) -> String {
    let is_written = |quoted: &str| identifiers(quoted).all(|word| wrote(&word.to_lowercase()));
    with_quotes_hidden(message, |_, quoted| is_written(quoted))
}

/// Keeps only what is known to be no value.
pub fn without_values(message: &str, known: KnownWords) -> String {
    let mut masked = String::new();
    // A quoted value may span lines, so those of no known form are masked together.
    let mut unknown = String::new();
    let mut follows_syntax_error = false;
    for line in message.split_inclusive('\n') {
        let text = line.trim_end();
        let safe = if follows_syntax_error && identifiers(text).all(|word| known.has(word)) {
            Some((0, text.to_owned()))
        } else {
            in_safe_form(text, known)
        };
        follows_syntax_error = text.contains("syntax error at ");
        let Some((start, safe)) = safe else {
            unknown += line;
            continue;
        };
        unknown += &text[..start];
        masked += &only_known_words(&std::mem::take(&mut unknown), known);
        masked += &safe;
        masked += &line[text.len()..];
    }
    masked + &only_known_words(&unknown, known)
}

/// The words of those lines that have a safe form, in lower case.
pub fn words_in_safe_forms(message: &str) -> FxHashSet<String> {
    let known = KnownWords {
        is_written: &|_| false,
        names_may_be_values: false,
    };
    let safe_lines = message
        .lines()
        .filter(|line| in_safe_form(line, known).is_some());
    safe_lines
        .flat_map(identifiers)
        .map(str::to_lowercase)
        .collect()
}

/// Where a safe form starts in the line, and that form with its doubtful names hidden.
fn in_safe_form(line: &str, known: KnownWords) -> Option<(usize, String)> {
    // A phrase such as "a hook failed: " may stand before it.
    let later_starts = line.match_indices(": ").map(|(at, _)| at + 2).take(3);
    let starts = std::iter::once(0).chain(later_starts);
    starts
        .filter(|start| !line[..*start].contains(['"', '\'']))
        .find_map(|start| {
            let mut forms = SAFE_FORMS.lines();
            let filled = forms.find_map(|form| fill_form(form, &line[start..], known))?;
            Some((start, filled))
        })
}

fn fill_form(form: &str, text: &str, known: KnownWords) -> Option<String> {
    let Some((opening, rest)) = form.split_once('{') else {
        return (text == form).then(|| text.to_owned());
    };
    let (slot, rest) = rest.split_once('}')?;
    let text = text.strip_prefix(opening)?;
    let end = match rest.split_once('{') {
        Some((next, _)) => text.find(next)?,
        None => text.strip_suffix(rest)?.len(),
    };
    let name = &text[..end];
    let is_safe = match slot {
        "types" if name.contains(['"', '\'']) => return None,
        "types" => true,
        "catalog" => !known.names_may_be_values || known.has_name(name),
        _ => known.has_name(name),
    };
    let shown = match is_safe {
        true => name.to_owned(),
        false if name.starts_with('"') => format!("\"{HIDDEN}\""),
        false => HIDDEN.to_owned(),
    };
    let tail = fill_form(rest, &text[end..], known)?;
    Some(format!("{opening}{shown}{tail}"))
}

/// Places in a statement, and the codes that Snowflake and Spark give.
static PLACES_AND_CODES: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?-u)\b(line|LINE|position|pos) \d{1,4}\b|at \[\d+:\d+\]|^\d{6} \(\w{5}\):|SQLSTATE: \w{5}\b";
    Regex::new(pattern).expect("the pattern is valid")
});

fn only_known_words(message: &str, known: KnownWords) -> String {
    let message = with_quotes_hidden(message, |before, quoted| {
        let introduced = identifiers(before)
            .last()
            .is_some_and(|word| lists(BEFORE_A_NAME, word));
        introduced && !before.trim_end().ends_with(':') && known.has_name(quoted)
    });
    // `Key (id)=(7) already exists`
    let message = match (message.find(")=("), message.rfind(')')) {
        (Some(start), Some(end)) if start < end => {
            format!("{})=({HIDDEN}{}", &message[..start], &message[end..])
        }
        _ => message,
    };
    let message = with_bare_values_hidden(&message);
    let mut kept = String::new();
    let mut copied = 0;
    let mut places = Vec::new();
    if message.contains(|c: char| c.is_ascii_digit()) {
        places.extend(PLACES_AND_CODES.find_iter(&message).map(|it| it.range()));
    }
    for word in identifiers(&message) {
        let start = word.as_ptr().addr() - message.as_ptr().addr();
        let between = &message[copied..start];
        copied = start + word.len();
        let is_known = word == "hidden"
            || is_error_word(word)
            || known.has_name(word)
            || places.iter().any(|place| place.contains(&start));
        if is_known {
            kept += between;
            kept += word;
        } else if !kept.ends_with(HIDDEN) || between.contains('\n') {
            kept += between;
            kept += HIDDEN;
        }
    }
    kept + &message[copied..]
}

/// Hides the rest of a line after `value: `, since a value may be made of harmless words.
fn with_bare_values_hidden(message: &str) -> String {
    let mut masked = String::new();
    for line in message.split_inclusive('\n') {
        let opening = line.match_indices(": ").find(|(at, _)| {
            let last_word = identifiers(&line[..*at]).last().unwrap_or_default();
            lists(BEFORE_A_VALUE, last_word) && !line[at + 2..].starts_with(['"', '\''])
        });
        match opening {
            Some((at, _)) => {
                let line_break = &line[line.trim_end_matches('\n').len()..];
                masked += &format!("{}: {HIDDEN}{line_break}", &line[..at]);
            }
            None => masked += line,
        }
    }
    masked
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

    fn written() -> FxHashSet<String> {
        identifiers("select amonut orders shop status id held 7 from lower")
            .map(String::from)
            .collect()
    }

    #[test]
    fn errors_that_quote_no_value_stay_whole() {
        let written = written();
        let known = KnownWords {
            is_written: &|word| written.contains(word),
            names_may_be_values: false,
        };
        for message in [
            "column \"amonut\" does not exist\nPerhaps you meant to reference the column \"o.amount\".",
            "a hook failed: relation \"rowcall_ab12.orders__dbt_tmp\" does not exist",
            "syntax error at or near \"from\"\nselect 7, 'held', from orders",
            "function lower(bytea, money) does not exist\nNo function matches the given name and argument types.",
            "operator does not exist: citext = integer",
            "permission denied for schema payroll",
            "canceling statement due to statement timeout",
            "new row for relation \"orders\" violates check constraint \"orders_qty_check\"",
            // Snowflake
            "000904 (42000): SQL compilation error: error line 3 at position 7\ninvalid identifier 'AMONUT'",
            "Object 'SHOP.ORDERS' does not exist or not authorized.",
            // BigQuery
            "Unrecognized name: amonut at [3:8]",
            // DuckDB
            "Binder Error: Referenced column \"amonut\" not found in FROM clause!\nCandidate bindings: \"amount\"",
            "Catalog Error: Table with name orders does not exist!\nDid you mean \"order_lines\"?",
            // Spark
            "[UNRESOLVED_COLUMN.WITH_SUGGESTION] A column with name `amonut` cannot be resolved.; line 1 pos 7",
        ] {
            assert_eq!(without_values(message, known), message);
        }
    }

    #[test]
    fn no_form_lets_a_value_through() {
        let written = written();
        let known = KnownWords {
            is_written: &|word| written.contains(word),
            names_may_be_values: true,
        };
        for message in [
            r#"syntax error in tsquery: "Ada Quorvane""#,
            r#"relation "quorvane" does not exist"#,
            r#"syntax error at or near "Quorvane""#,
            r#"function "Quorvane" does not exist"#,
            "requested character too large for encoding: 70417",
            "no such customer Quorvane",
            r#"column "id_quorvane" specified more than once"#,
            r#"Perhaps you meant to reference the column "orders.Quorvane"."#,
            "invalid input syntax for type integer: \"x\npermission denied for Quorvane\"",
            "100038 (22018): Numeric value 'Quorvane' is not recognized",
            "Duplicate row detected during DML action\nRow Values: [70417, \"Quorvane\"]",
            "[CAST_INVALID_INPUT] The value 'Quorvane' of the type \"STRING\" cannot be cast to \"INT\"",
            "Constraint Error: Duplicate key \"id: 70417\" violates primary key constraint",
        ] {
            let masked = without_values(message, known).to_lowercase();
            assert!(
                !masked.contains("quorvane") && !masked.contains("70417"),
                "{masked}"
            );
        }
    }

    #[test]
    fn names_stay_and_values_go() {
        let written = written();
        let known = KnownWords {
            is_written: &|word| written.contains(word),
            names_may_be_values: false,
        };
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
            ("Bad int64 value: Long held", "Bad int64 value: <hidden>"),
            ("Bad int64 value: Ada Quorvane", "Bad int64 value: <hidden>"),
            (
                "Could not convert string 'O'Hara' to INT32",
                "Could not convert string '<hidden>' to INT32",
            ),
        ] {
            assert_eq!(without_values(message, known), masked);
        }
    }
}
