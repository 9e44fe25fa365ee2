//! Rewrites one tag from the Jinja that dbt accepts to the dialect that minijinja parses.

use std::borrow::Cow;
use std::ops::Range;

use minijinja::machinery::Token;

use super::tags::Tag;
use super::words::{
    Word, depth, ends_operand, with_large_integers_quoted, with_plain_spaces, words,
};
use crate::jinja::limits;

/// Goes before a name that minijinja reserves and Jinja2 does not. Lowering takes it off again.
pub const DISGUISE: &str = "__reserved_";

/// A call of a filter's result, as in `x | attr('f')(1)`, is passed through minijinja as a filter of this name.
pub const CALL: &str = "__call";

pub struct Shape {
    /// A bound on the depth of the tag's tree.
    pub depth: usize,
    /// Whether it has a `=` outside brackets, which tells `set x = 1` from a `set` block.
    pub assigns: bool,
}

struct Rewriter<'a> {
    text: &'a str,
    words: Vec<Word<'a>>,
    edits: Vec<(Range<usize>, Cow<'static, str>)>,
}

/// Appends the rewritten inside of the tag to `out`, unless it nests too deep.
pub fn rewrite(tag: &Tag, out: &mut String) -> Result<Shape, String> {
    let text = with_plain_spaces(tag.inner);
    let text = with_large_integers_quoted(&text);
    let mut rewriter = Rewriter {
        text: &text,
        words: words(&text)?,
        edits: Vec::new(),
    };
    let keyword = tag.keyword().0;
    if rewriter.has_comma_after_last_parameter(keyword) {
        return Err("a comma follows the last parameter".into());
    }
    let assigns = rewriter
        .outermost(0, |token| matches!(token, Token::Assign))
        .is_some();
    let shape = Shape {
        depth: depth(&rewriter.words),
        assigns,
    };
    if shape.depth <= limits::NESTING {
        rewriter.statement(keyword);
        rewriter.expressions(tag.is_statement);
        rewriter.apply(out);
    }
    Ok(shape)
}

impl Rewriter<'_> {
    /// Jinja2 takes one in a call, but not in a definition. minijinja takes both.
    fn has_comma_after_last_parameter(&self, keyword: &str) -> bool {
        let opening = match keyword {
            "macro" | "test" => 2,
            "call" => 1,
            _ => return false,
        };
        self.opens_call(opening)
            && matches!(self.words[self.partner(opening) - 1].token, Token::Comma)
    }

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
                let start = self
                    .outermost(1, |token| matches!(token, Token::Ident("in")))
                    .map_or(end, |at| at + 1);
                let stop = self.outermost(start, |token| {
                    matches!(token, Token::Ident("if" | "recursive"))
                });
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
            "endtest" | "endmaterialization" | "enddocs" if end > 0 => {
                self.replace(0..1, "endmacro")
            }
            _ => {}
        }
    }

    fn expressions(&mut self, is_statement: bool) {
        let first = usize::from(is_statement);
        for index in first..self.words.len() {
            let after_operand = index > first && ends_operand(&self.words[index - 1].token);
            let after_dot = index > first && matches!(self.words[index - 1].token, Token::Dot);
            let is_assigned = matches!(
                self.words.get(index + 1),
                Some(Word {
                    token: Token::Assign,
                    level: 1..,
                    ..
                })
            );
            let Word { token, span, .. } = &self.words[index];
            match token {
                Token::Plus if !after_operand && !after_dot => {
                    self.replace(index..index + 1, " - -")
                }
                Token::String(_) => self
                    .edits
                    .push((span.clone(), escapes(&self.text[span.clone()]).into())),
                Token::Ident("self" | "loop") if is_statement && !after_dot => self.disguise(index),
                Token::Ident("true" | "false" | "none" | "not") if is_assigned => {
                    self.disguise(index)
                }
                Token::BracketOpen if after_operand => {
                    self.bare_tuple(index + 1..self.partner(index))
                }
                Token::Pipe if self.opens_call(index + 2) => {
                    let mut next = self.partner(index + 2) + 1;
                    while self.opens_call(next) {
                        self.replace(next..next + 1, &format!("|{CALL}("));
                        next = self.partner(next) + 1;
                    }
                }
                _ => {}
            }
        }
    }

    fn opens_call(&self, index: usize) -> bool {
        matches!(
            self.words.get(index),
            Some(Word {
                token: Token::ParenOpen,
                ..
            })
        )
    }

    /// Where the bracket that opens at `index` closes.
    fn partner(&self, index: usize) -> usize {
        index
            + 1
            + self.words[index + 1..]
                .iter()
                .take_while(|word| word.level > self.words[index].level)
                .count()
    }

    /// The first word from `start` on that is outside all brackets and is wanted.
    fn outermost(&self, start: usize, wanted: impl Fn(&Token) -> bool) -> Option<usize> {
        (start..self.words.len())
            .find(|&index| self.words[index].level == 0 && wanted(&self.words[index].token))
    }

    /// Puts `a, b` in parentheses.
    fn bare_tuple(&mut self, range: Range<usize>) {
        let words = self.words.get(range.clone()).unwrap_or_default();
        if words
            .iter()
            .any(|word| word.level == words[0].level && matches!(word.token, Token::Comma))
        {
            self.surround(range, " (", ")");
        }
    }

    /// Removes the types from `(name: str, items: list[str] = [])`.
    fn drop_annotations(&mut self) {
        for index in 0..self.words.len() {
            if matches!(
                self.words[index..],
                [
                    Word {
                        token: Token::Colon,
                        level: 1,
                        ..
                    },
                    Word {
                        token: Token::Ident(_),
                        ..
                    },
                    ..
                ]
            ) {
                let is_type = |word: &&Word| {
                    word.level > 1
                        || matches!(
                            word.token,
                            Token::Ident(_) | Token::BracketOpen | Token::BracketClose
                        )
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
        self.edits
            .extend([(start..start, before.into()), (end..end, after.into())]);
    }

    fn replace(&mut self, words: Range<usize>, with: &str) {
        let bytes = self.bytes(words);
        let newlines = self.text[bytes.clone()].matches('\n');
        self.edits
            .push((bytes, [with].into_iter().chain(newlines).collect()));
    }

    fn apply(mut self, out: &mut String) {
        self.edits
            .sort_by_key(|(bytes, _)| (bytes.start, bytes.end));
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
        let wide = rest
            .get(1..9)
            .and_then(|digits| char::from_u32(u32::from_str_radix(digits, 16).ok()?));
        match (letters.next(), wide) {
            (Some('/'), _) => out.push_str(r"\\/"),
            (Some('a'), _) => out.push_str(r"\x07"),
            (Some('v'), _) => out.push_str(r"\x0b"),
            (Some('\n'), _) => out.extend([quote, "\n", quote]),
            (Some('U'), Some(wide)) => {
                out.extend(
                    wide.encode_utf16(&mut [0; 2])
                        .iter()
                        .map(|unit| format!("\\u{unit:04x}")),
                );
                letters = rest[9..].chars();
            }
            (other, _) => out.extend([Some('\\'), other].into_iter().flatten()),
        }
    }
    out
}
