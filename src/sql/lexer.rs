//! SQL text as tokens, for the places that must tell code from comments and strings.
//!
//! What is sent as one statement must be one to the server too, so these are PostgreSQL's own rules. sqlparser's
//! tokenizer only comes close: it takes a comment that touches an operator for part of that operator.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A keyword or an unquoted name.
    Word,
    QuotedName,
    /// A number or a string.
    Constant,
    /// Punctuation or an operator.
    Symbol,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    /// Exactly as written.
    pub text: &'a str,
    /// Its first byte in the SQL.
    pub start: usize,
}

impl Token<'_> {
    /// Whether it is this keyword, in any case, or this symbol.
    pub fn is(&self, text: &str) -> bool {
        matches!(self.kind, Kind::Word | Kind::Symbol) && self.text.eq_ignore_ascii_case(text)
    }

    pub fn is_any(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.is(text))
    }

    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// The name that it spells, after PostgreSQL's case folding.
    pub fn name(&self) -> Option<String> {
        column_name(self.text).filter(|_| matches!(self.kind, Kind::Word | Kind::QuotedName))
    }
}

/// The tokens of `sql` without its comments and white space, or `None` if a string or comment is left open.
pub fn tokens(sql: &str) -> Option<Vec<Token<'_>>> {
    let (mut tokens, mut start) = (Vec::with_capacity(sql.len() / 4), 0);
    loop {
        let rest = &sql.as_bytes()[start..];
        let (kind, length) = match rest {
            [] => return Some(tokens),
            [b' ' | b'\t'..=b'\r', ..] => (None, 1),
            [b'-', b'-', ..] => (None, run_of(rest, |byte| !matches!(byte, b'\n' | b'\r'))),
            [b'/', b'*', ..] => (None, comment(rest)?),
            [b'"', ..] => (Some(Kind::QuotedName), quoted(rest, 0, false)?),
            [b'\'', ..] => (Some(Kind::Constant), quoted(rest, 0, false)?),
            [b'e' | b'E', b'\'', ..] => (Some(Kind::Constant), quoted(rest, 1, true)?),
            [b'b' | b'B' | b'n' | b'N' | b'x' | b'X', b'\'', ..] => {
                (Some(Kind::Constant), quoted(rest, 1, false)?)
            }
            [b'u' | b'U', b'&', b'\'', ..] => (Some(Kind::Constant), quoted(rest, 2, false)?),
            [b'$', ..] if let Some(tag) = dollar_tag(&sql[start..]) => (
                Some(Kind::Constant),
                sql[start + tag.len()..].find(tag)? + 2 * tag.len(),
            ),
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Some(Kind::Constant), number(rest)),
            [first, ..] if in_word(*first) => (
                Some(Kind::Word),
                run_of(rest, |byte| in_word(byte) || byte == b'$'),
            ),
            [b':', b':', ..] => (Some(Kind::Symbol), 2),
            _ => (Some(Kind::Symbol), operator(rest)),
        };
        tokens.extend(kind.map(|kind| Token {
            kind,
            start,
            text: &sql[start..start + length],
        }));
        start += length;
    }
}

fn in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

fn run_of(text: &[u8], belongs: impl Fn(u8) -> bool) -> usize {
    text.iter()
        .position(|byte| !belongs(*byte))
        .unwrap_or(text.len())
}

/// Comments nest.
fn comment(text: &[u8]) -> Option<usize> {
    let (mut depth, mut at) = (1, 2);
    while depth > 0 {
        match text.get(at..at + 2)? {
            b"/*" => (depth, at) = (depth + 1, at + 2),
            b"*/" => (depth, at) = (depth - 1, at + 2),
            _ => at += 1,
        }
    }
    Some(at)
}

/// Where the quote that opens at `opening` ends.
fn quoted(text: &[u8], opening: usize, backslash_escapes: bool) -> Option<usize> {
    let (quote, mut at) = (text[opening], opening + 1);
    loop {
        match *text.get(at)? {
            b'\\' if backslash_escapes => at += 2,
            byte if byte != quote => at += 1,
            _ => {
                // It goes on at a doubled quote and, under the same rules, at one that starts a later line.
                let gap =
                    &text[at + 1..][..run_of(&text[at + 1..], |byte| byte.is_ascii_whitespace())];
                let joins = gap.is_empty() || (backslash_escapes && gap.contains(&b'\n'));
                if !joins || text.get(at + 1 + gap.len()) != Some(&quote) {
                    return Some(at + 1);
                }
                at += gap.len() + 2;
            }
        }
    }
}

fn dollar_tag(text: &str) -> Option<&str> {
    let tag = text.get(..run_of(&text.as_bytes()[1..], in_word) + 2)?;
    (tag.ends_with('$') && !tag.as_bytes()[1].is_ascii_digit()).then_some(tag)
}

fn number(text: &[u8]) -> usize {
    let digits = run_of(text, |byte| {
        byte.is_ascii_digit() || matches!(byte, b'.' | b'_')
    });
    let exponent = match &text[digits..] {
        [b'e' | b'E', b'0'..=b'9', ..] => digits + 1,
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => digits + 2,
        _ => return digits,
    };
    exponent + run_of(&text[exponent..], |byte| byte.is_ascii_digit())
}

/// An operator ends where a comment starts, and `<-` is two. Any other symbol is one character.
fn operator(text: &[u8]) -> usize {
    const UNUSUAL: &[u8] = b"~!@#%^&|`?";
    let goes_on = |at: &usize| {
        (b"+-*/<>=".contains(&text[*at]) || UNUSUAL.contains(&text[*at]))
            && !matches!(&text[*at..], [b'-', b'-', ..] | [b'/', b'*', ..])
    };
    // No operator's name is longer than this, and without a bound a row of signs would take quadratic time.
    let mut length = (0..text.len().min(63)).take_while(goes_on).count();
    if !text[..length].iter().any(|byte| UNUSUAL.contains(byte)) {
        length -= text[..length]
            .iter()
            .rev()
            .take_while(|byte| matches!(byte, b'+' | b'-'))
            .count();
    }
    length.max(1)
}

/// A query without its closing semicolons, so that it can stand in parentheses.
pub fn without_terminator(sql: &str) -> &str {
    let tokens = sql
        .contains(';')
        .then(|| tokens(sql))
        .flatten()
        .unwrap_or_default();
    let terminator = tokens.iter().rev().take_while(|token| token.is(";")).last();
    terminator.map_or(sql, |semicolon| &sql[..semicolon.start])
}

/// The column that `text` names, after PostgreSQL's case folding, unless it is some other expression.
pub fn column_name(text: &str) -> Option<String> {
    let text = text.trim();
    if let Some(quoted) = text
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
    {
        return (!quoted.replace("\"\"", "").contains('"')).then(|| quoted.replace("\"\"", "\""));
    }
    let starts_name =
        |letter: char| letter.is_ascii_alphabetic() || letter == '_' || !letter.is_ascii();
    let bare = text.starts_with(starts_name)
        && text
            .chars()
            .all(|letter| starts_name(letter) || letter.is_ascii_digit() || letter == '$');
    bare.then(|| text.to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_keep_their_text() {
        let sql = "select 'é;''', E'\\'' -- a; b\r\n, \"x\"\"y\" /* /* ; */ */ >= $q$;$q$";
        let texts: Vec<_> = tokens(sql)
            .unwrap()
            .iter()
            .map(|token| token.text)
            .collect();
        assert_eq!(
            texts,
            [
                "select",
                "'é;'''",
                ",",
                "E'\\''",
                ",",
                "\"x\"\"y\"",
                ">=",
                "$q$;$q$"
            ]
        );
    }

    #[test]
    fn operators_and_numbers_end_as_in_postgresql() {
        let sql = "a||/* it's */b<-1.5e-3::int!=-- it's\n$1 E'a'\n '\\''";
        let texts: Vec<_> = tokens(sql)
            .unwrap()
            .iter()
            .map(|token| token.text)
            .collect();
        assert_eq!(
            texts,
            [
                "a",
                "||",
                "b",
                "<",
                "-",
                "1.5e-3",
                "::",
                "int",
                "!=",
                "$",
                "1",
                "E'a'\n '\\''"
            ]
        );
    }

    proptest::proptest! {
        #[test]
        fn each_token_is_one_by_itself(sql in r#"([;'"$.\\eué&1<+ \n]|--|/\*|\*/){0,30}"#) {
            for token in tokens(&sql).unwrap_or_default() {
                proptest::prop_assert_eq!(tokens(token.text).map(|tokens| tokens.len()), Some(1));
            }
        }
    }

    #[test]
    fn only_closing_semicolons_are_dropped() {
        assert_eq!(without_terminator("select 1 ; ; -- done"), "select 1 ");
        assert_eq!(
            without_terminator("select ';' -- one; two"),
            "select ';' -- one; two"
        );
        assert_eq!(
            without_terminator("select 1; select 2"),
            "select 1; select 2"
        );
    }

    #[test]
    fn names_fold_as_in_postgresql() {
        assert_eq!(column_name("OrderÉ_1").as_deref(), Some("orderÉ_1"));
        assert_eq!(
            column_name("\"Order \"\"Id\"").as_deref(),
            Some("Order \"Id")
        );
        assert_eq!(column_name("\"a\" || \"b\""), None);
        assert_eq!(column_name("lower(a)"), None);
    }
}
