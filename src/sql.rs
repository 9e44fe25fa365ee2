//! SQL text as tokens, for the places that must tell code from comments and strings.

use std::ops::Range;

use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::tokenizer::{Location, Token as Lexeme, Tokenizer};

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
    let lexemes = Tokenizer::new(&PostgreSqlDialect {}, sql).with_unescape(false).tokenize_with_location().ok()?;
    let mut cursor = Cursor { rest: sql.chars(), length: sql.len(), at: Location::new(1, 1) };
    let mut tokens = Vec::with_capacity(lexemes.len() / 2);
    for lexeme in lexemes {
        let range = cursor.advance_to(lexeme.span.end);
        let kind = match lexeme.token {
            Lexeme::Whitespace(_) => continue,
            Lexeme::Word(word) if word.quote_style.is_some() => Kind::QuotedName,
            Lexeme::Word(_) => Kind::Word,
            Lexeme::Number(..) | Lexeme::DollarQuotedString(_) => Kind::Constant,
            _ if sql[range.clone()].ends_with('\'') => Kind::Constant,
            _ => Kind::Symbol,
        };
        tokens.push(Token { kind, start: range.start, text: &sql[range] });
    }
    Some(tokens)
}

/// Turns the tokenizer's lines and columns into byte ranges.
struct Cursor<'a> {
    rest: std::str::Chars<'a>,
    length: usize,
    at: Location,
}

impl Cursor<'_> {
    fn advance_to(&mut self, end: Location) -> Range<usize> {
        let start = self.length - self.rest.as_str().len();
        while self.at < end {
            self.at = match self.rest.next() {
                Some('\n') => Location::new(self.at.line + 1, 1),
                Some(_) => Location::new(self.at.line, self.at.column + 1),
                None => break,
            };
        }
        start..self.length - self.rest.as_str().len()
    }
}

/// A query without its closing semicolons, so that it can stand in parentheses.
pub fn without_terminator(sql: &str) -> &str {
    let tokens = sql.contains(';').then(|| tokens(sql)).flatten().unwrap_or_default();
    let terminator = tokens.iter().rev().take_while(|token| token.is(";")).last();
    terminator.map_or(sql, |semicolon| &sql[..semicolon.start])
}

/// The column that `text` names, after PostgreSQL's case folding, unless it is some other expression.
pub fn column_name(text: &str) -> Option<String> {
    let text = text.trim();
    if let Some(quoted) = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        return (!quoted.replace("\"\"", "").contains('"')).then(|| quoted.replace("\"\"", "\""));
    }
    let starts_name = |letter: char| letter.is_ascii_alphabetic() || letter == '_' || !letter.is_ascii();
    let bare = text.starts_with(starts_name)
        && text.chars().all(|letter| starts_name(letter) || letter.is_ascii_digit() || letter == '$');
    bare.then(|| text.to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_keep_their_text() {
        let sql = "select 'é;''', E'\\'' -- a; b\r\n, \"x\"\"y\" /* /* ; */ */ >= $q$;$q$";
        let texts: Vec<_> = tokens(sql).unwrap().iter().map(|token| token.text).collect();
        assert_eq!(texts, ["select", "'é;'''", ",", "E'\\''", ",", "\"x\"\"y\"", ">=", "$q$;$q$"]);
    }

    #[test]
    fn only_closing_semicolons_are_dropped() {
        assert_eq!(without_terminator("select 1 ; ; -- done"), "select 1 ");
        assert_eq!(without_terminator("select ';' -- one; two"), "select ';' -- one; two");
        assert_eq!(without_terminator("select 1; select 2"), "select 1; select 2");
    }

    #[test]
    fn names_fold_as_in_postgresql() {
        assert_eq!(column_name("OrderÉ_1").as_deref(), Some("orderÉ_1"));
        assert_eq!(column_name("\"Order \"\"Id\"").as_deref(), Some("Order \"Id"));
        assert_eq!(column_name("\"a\" || \"b\""), None);
        assert_eq!(column_name("lower(a)"), None);
    }
}
