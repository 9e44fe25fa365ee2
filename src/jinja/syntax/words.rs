//! The tokens inside one tag, and how deep they nest.

use std::borrow::Cow;
use std::ops::Range;

use minijinja::machinery::{Token, tokenize};

use super::tags::end_of_string;

pub struct Word<'a> {
    pub token: Token<'a>,
    pub span: Range<usize>,
    /// How many brackets are around it.
    pub level: usize,
}

/// Jinja2 takes any space between tokens, such as the no-break spaces that come with pasted text.
pub fn with_plain_spaces(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let mut string_end = 0;
    let plain = |(index, letter): (usize, char)| {
        if index >= string_end && matches!(letter, '\'' | '"') {
            string_end = end_of_string(text.as_bytes(), index).unwrap_or(text.len()) + 1;
        }
        if index >= string_end && letter != '\n' && letter.is_whitespace() {
            ' '
        } else {
            letter
        }
    };
    text.char_indices().map(plain).collect()
}

/// minijinja's integers have a limit and Jinja2's have none, so one beyond 64 bits is converted from a string.
pub fn with_large_integers_quoted(text: &str) -> Cow<'_, str> {
    let bytes = text.as_bytes();
    let (mut result, mut copied, mut index) = (String::new(), 0, 0);
    while index < bytes.len() {
        if matches!(bytes[index], b'\'' | b'"') {
            index = end_of_string(bytes, index).unwrap_or(bytes.len()) + 1;
            continue;
        }
        let is_in_word =
            |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | 0x80..);
        let length = bytes[index..].iter().take_while(is_in_word).count();
        if length > 16 && is_large_integer(&text[index..index + length]) {
            result += &format!(
                "{}('{}'|int(base=0))",
                &text[copied..index],
                &text[index..index + length]
            );
            copied = index + length;
        }
        index += length.max(1);
    }
    if copied == 0 {
        text.into()
    } else {
        (result + &text[copied..]).into()
    }
}

fn is_large_integer(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    let (digits, base) = match word.split_at_checked(2) {
        Some(("0x", digits)) => (digits, 16),
        Some(("0o", digits)) => (digits, 8),
        Some(("0b", digits)) => (digits, 2),
        _ if word.starts_with('_') => return false,
        _ => (word.as_str(), 10),
    };
    let digits = digits.replace('_', "");
    digits.chars().all(|digit| digit.is_digit(base)) && i64::from_str_radix(&digits, base).is_err()
}

pub fn words(text: &str) -> Result<Vec<Word<'_>>, String> {
    let mut words: Vec<Word> = Vec::new();
    let mut level = 0_usize;
    for next in tokenize(text, true, Default::default()) {
        let (token, span) = next.map_err(|error| match error.detail() {
            Some("unexpected character") => {
                let rest = text[words.last().map_or(0, |word| word.span.end)..].trim_start();
                format!("unexpected `{}`", rest.chars().next().unwrap_or(' '))
            }
            other => other.unwrap_or("a bad escape in a string").to_owned(),
        })?;
        if closes(&token) {
            level = level
                .checked_sub(1)
                .ok_or_else(|| format!("unexpected {token}"))?;
        }
        let inside = level
            + usize::from(matches!(
                token,
                Token::ParenOpen | Token::BracketOpen | Token::BraceOpen
            ));
        words.push(Word {
            token,
            span: span.start_offset as usize..span.end_offset as usize,
            level,
        });
        level = inside;
    }
    if level > 0 {
        Err("a bracket is never closed".into())
    } else {
        Ok(words)
    }
}

fn closes(token: &Token) -> bool {
    matches!(
        token,
        Token::ParenClose | Token::BracketClose | Token::BraceClose
    )
}

/// Each operator may nest what came before it, back to the last comma, one deeper.
pub fn depth(words: &[Word]) -> usize {
    #[derive(Clone, Copy, Default)]
    struct Level {
        operators: usize,
        brackets: usize,
        earlier_items: usize,
    }
    let total = |level: Level| level.earlier_items.max(level.operators + level.brackets);
    let mut outer = Vec::new();
    let mut level = Level::default();
    for Word { token, .. } in words {
        match token {
            Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => {
                outer.push(std::mem::take(&mut level))
            }
            _ if closes(token) => {
                let inside = total(level);
                level = outer.pop().unwrap_or_default();
                level = Level {
                    operators: level.operators + 1,
                    brackets: level.brackets.max(inside),
                    ..level
                };
            }
            Token::Comma => {
                level = Level {
                    earlier_items: total(level),
                    ..Level::default()
                }
            }
            _ if ends_operand(token) => {}
            _ => level.operators += 1,
        }
    }
    total(level)
}

pub fn ends_operand(token: &Token) -> bool {
    match token {
        Token::Ident(word) => !matches!(*word, "and" | "or" | "not" | "in" | "is" | "if" | "else"),
        Token::Str(_) | Token::String(_) | Token::Int(_) | Token::Int128(_) | Token::Float(_) => {
            true
        }
        other => closes(other),
    }
}
