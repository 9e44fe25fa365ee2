//! Rewrites one tag from the Jinja that dbt accepts to the dialect that minijinja parses.

use std::borrow::Cow;
use std::ops::Range;

use minijinja::machinery::{Token, tokenize};

use super::tags::{Tag, end_of_string};

/// Goes before a name that minijinja reserves and Jinja2 does not. Lowering takes it off again.
pub const DISGUISE: &str = "__reserved_";

pub struct Shape {
    /// A bound on the depth of the tag's tree.
    pub depth: usize,
    /// Whether it has a `=` outside brackets, which tells `set x = 1` from a `set` block.
    pub assigns: bool,
}

struct Word<'a> {
    token: Token<'a>,
    span: Range<usize>,
    /// How many brackets are around it.
    level: usize,
}

struct Rewriter<'a> {
    text: &'a str,
    words: Vec<Word<'a>>,
    edits: Vec<(Range<usize>, Cow<'static, str>)>,
}

/// Appends the rewritten inside of the tag to `out`.
pub fn rewrite(tag: &Tag, out: &mut String) -> Result<Shape, String> {
    let text = with_plain_spaces(tag.inner);
    let mut rewriter = Rewriter { text: &text, words: words(&text)?, edits: Vec::new() };
    let keyword = tag.keyword().0;
    let assigns = rewriter.outermost(0, |token| matches!(token, Token::Assign)).is_some();
    let shape = Shape { depth: depth(&rewriter.words), assigns };
    rewriter.statement(keyword);
    rewriter.expressions(tag.is_statement);
    rewriter.apply(out);
    Ok(shape)
}

/// Jinja2 takes any space between tokens, such as the no-break spaces that come with pasted text.
fn with_plain_spaces(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let mut string_end = 0;
    let plain = |(index, letter): (usize, char)| {
        if index >= string_end && matches!(letter, '\'' | '"') {
            string_end = end_of_string(text.as_bytes(), index).unwrap_or(text.len()) + 1;
        }
        if index >= string_end && letter != '\n' && letter.is_whitespace() { ' ' } else { letter }
    };
    text.char_indices().map(plain).collect()
}

fn words(text: &str) -> Result<Vec<Word<'_>>, String> {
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
            level = level.checked_sub(1).ok_or_else(|| format!("unexpected {token}"))?;
        }
        let inside = level + usize::from(matches!(token, Token::ParenOpen | Token::BracketOpen | Token::BraceOpen));
        words.push(Word { token, span: span.start_offset as usize..span.end_offset as usize, level });
        level = inside;
    }
    if level > 0 { Err("a bracket is never closed".into()) } else { Ok(words) }
}

fn closes(token: &Token) -> bool {
    matches!(token, Token::ParenClose | Token::BracketClose | Token::BraceClose)
}

/// Each operator may nest what came before it, back to the last comma, one deeper.
fn depth(words: &[Word]) -> usize {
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
            Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => outer.push(std::mem::take(&mut level)),
            _ if closes(token) => {
                let inside = total(level);
                level = outer.pop().unwrap_or_default();
                level = Level { operators: level.operators + 1, brackets: level.brackets.max(inside), ..level };
            }
            Token::Comma => level = Level { earlier_items: total(level), ..Level::default() },
            _ if ends_operand(token) => {}
            _ => level.operators += 1,
        }
    }
    total(level)
}

fn ends_operand(token: &Token) -> bool {
    match token {
        Token::Ident(word) => !matches!(*word, "and" | "or" | "not" | "in" | "is" | "if" | "else"),
        Token::Str(_) | Token::String(_) | Token::Int(_) | Token::Int128(_) | Token::Float(_) => true,
        other => closes(other),
    }
}

impl Rewriter<'_> {
    fn statement(&mut self, keyword: &str) {
        if !keyword.is_empty()
            && let Some(colon) = self.words.pop_if(|word| matches!(word.token, Token::Colon))
        {
            self.edits.push((colon.span, "".into()));
        }
        let end = self.words.len();
        match keyword {
            "" => self.bare_tuple(0..end),
            "if" | "elif" => self.bare_tuple(1..end),
            "for" => {
                let start = self.outermost(1, |token| matches!(token, Token::Ident("in"))).map_or(end, |at| at + 1);
                let stop = self.outermost(start, |token| matches!(token, Token::Ident("if" | "recursive")));
                self.bare_tuple(start..stop.unwrap_or(end));
            }
            // minijinja's `do` takes only a call, so both become one, which lowering undoes.
            "do" if end > 1 => self.surround(1..end, " do(", ")"),
            "print" if end > 1 => {
                self.replace(0..1, "do");
                self.surround(1..end, " print(", ")");
            }
            "macro" | "test" | "call" if end > 0 => {
                self.replace(0..1, if keyword == "call" { "call" } else { "macro" });
                self.drop_annotations();
            }
            "materialization" | "docs" if end > 0 => self.replace(0..end, "macro block()"),
            "endtest" | "endmaterialization" | "enddocs" if end > 0 => self.replace(0..1, "endmacro"),
            _ => {}
        }
    }

    fn expressions(&mut self, is_statement: bool) {
        let first = usize::from(is_statement);
        for index in first..self.words.len() {
            let after_operand = index > first && ends_operand(&self.words[index - 1].token);
            let after_dot = index > first && matches!(self.words[index - 1].token, Token::Dot);
            let is_assigned = matches!(self.words.get(index + 1), Some(Word { token: Token::Assign, level: 1.., .. }));
            let Word { token, span, level } = &self.words[index];
            match token {
                Token::Plus if !after_operand && !after_dot => self.replace(index..index + 1, " - -"),
                Token::String(_) => self.edits.push((span.clone(), escapes(&self.text[span.clone()]).into())),
                Token::Ident("self" | "loop") if is_statement && !after_dot => self.disguise(index),
                Token::Ident("true" | "false" | "none" | "not") if is_assigned => self.disguise(index),
                Token::BracketOpen if after_operand && *level < crate::jinja::limits::NESTING => {
                    let length = self.words[index + 1..].iter().take_while(|word| word.level > *level).count();
                    self.bare_tuple(index + 1..index + 1 + length);
                }
                _ => {}
            }
        }
    }

    /// The first word from `start` on that is outside all brackets and is wanted.
    fn outermost(&self, start: usize, wanted: impl Fn(&Token) -> bool) -> Option<usize> {
        (start..self.words.len()).find(|&index| self.words[index].level == 0 && wanted(&self.words[index].token))
    }

    /// Puts `a, b` in parentheses.
    fn bare_tuple(&mut self, range: Range<usize>) {
        let words = self.words.get(range.clone()).unwrap_or_default();
        if words.iter().any(|word| word.level == words[0].level && matches!(word.token, Token::Comma)) {
            self.surround(range, " (", ")");
        }
    }

    /// Removes the types from `(name: str, items: list[str] = [])`.
    fn drop_annotations(&mut self) {
        for index in 0..self.words.len() {
            if matches!(
                self.words[index..],
                [Word { token: Token::Colon, level: 1, .. }, Word { token: Token::Ident(_), .. }, ..]
            ) {
                let is_type = |word: &&Word| {
                    word.level > 1 || matches!(word.token, Token::Ident(_) | Token::BracketOpen | Token::BracketClose)
                };
                let length = self.words[index + 1..].iter().take_while(is_type).count();
                self.replace(index..index + 1 + length, "");
            }
        }
    }

    fn disguise(&mut self, index: usize) {
        self.surround(index..index + 1, DISGUISE, "");
    }

    fn bytes(&self, words: Range<usize>) -> Range<usize> {
        self.words[words.start].span.start..self.words[words.end - 1].span.end
    }

    fn surround(&mut self, words: Range<usize>, before: &'static str, after: &'static str) {
        let Range { start, end } = self.bytes(words);
        self.edits.extend([(start..start, before.into()), (end..end, after.into())]);
    }

    fn replace(&mut self, words: Range<usize>, with: &str) {
        let bytes = self.bytes(words);
        let newlines = self.text[bytes.clone()].matches('\n');
        self.edits.push((bytes, [with].into_iter().chain(newlines).collect()));
    }

    fn apply(mut self, out: &mut String) {
        self.edits.sort_by_key(|(bytes, _)| (bytes.start, bytes.end));
        let mut copied = 0;
        for (bytes, with) in &self.edits {
            // An edit inside text that another has replaced is moot.
            if bytes.start >= copied {
                out.extend([&self.text[copied..bytes.start], with]);
                copied = bytes.end;
            }
        }
        out.push_str(&self.text[copied..]);
    }
}

/// Respells the escapes of a string literal that Python reads otherwise than minijinja.
fn escapes(literal: &str) -> String {
    let quote = &literal[..1];
    let mut out = String::with_capacity(literal.len());
    let mut letters = literal.chars();
    while let Some(letter) = letters.next() {
        if letter != '\\' {
            out.push(letter);
            continue;
        }
        let rest = letters.as_str();
        let wide = rest.get(1..9).and_then(|digits| char::from_u32(u32::from_str_radix(digits, 16).ok()?));
        match (letters.next(), wide) {
            (Some('/'), _) => out.push_str(r"\\/"),
            (Some('a'), _) => out.push_str(r"\x07"),
            (Some('v'), _) => out.push_str(r"\x0b"),
            (Some('\n'), _) => out.extend([quote, "\n", quote]),
            (Some('U'), Some(wide)) => {
                out.extend(wide.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
                letters = rest[9..].chars();
            }
            (other, _) => out.extend([Some('\\'), other].into_iter().flatten()),
        }
    }
    out
}
