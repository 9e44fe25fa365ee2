//! Finds a text's tags, passing over comments and raw blocks, without reading what is in them.

use std::ops::Range;

use super::{invalid, locate};
use crate::error::{Error, Location, Result};

pub struct Tag<'a> {
    /// `{% %}`, as opposed to `{{ }}`.
    pub is_statement: bool,
    /// With its delimiters.
    pub span: Range<usize>,
    /// Without its delimiters and their whitespace control.
    pub inner: &'a str,
    pub inner_start: usize,
    pub line: u32,
}

impl<'a> Tag<'a> {
    /// A statement's first word, and what follows it.
    pub fn keyword(&self) -> (&'a str, &'a str) {
        if self.is_statement {
            first_word(self.inner)
        } else {
            ("", self.inner)
        }
    }
}

pub fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_at(
        text.find(|letter: char| !letter.is_alphanumeric() && letter != '_')
            .unwrap_or(text.len()),
    )
}

pub struct Tags<'a, 'start> {
    text: &'a str,
    start: &'start Location,
    position: usize,
    /// The last offset whose line is known, and that line.
    counted: (usize, u32),
}

impl<'a, 'start> Tags<'a, 'start> {
    pub fn new(text: &'a str, start: &'start Location) -> Self {
        Self {
            text,
            start,
            position: 0,
            counted: (0, 1),
        }
    }

    pub fn next_tag(&mut self) -> Result<Option<Tag<'a>>> {
        while let Some(found) = self.text[self.position..].find('{') {
            let start = self.position + found;
            self.position = start + 1;
            match self.text.as_bytes().get(start + 1) {
                Some(b'#') => {
                    let length = self.text[start + 2..]
                        .find("#}")
                        .ok_or_else(|| self.unclosed(start, "{#", "#}"))?;
                    self.position = start + length + 4;
                }
                Some(b'{') => return self.tag(start, "{{", "}}").map(Some),
                Some(b'%') => {
                    let tag = self.tag(start, "{%", "%}")?;
                    if tag.inner.trim() != "raw" {
                        return Ok(Some(tag));
                    }
                    let end = end_of_raw(self.text, self.position);
                    self.position =
                        end.ok_or_else(|| self.unclosed(start, "{% raw %}", "{% endraw %}"))?;
                }
                _ => {}
            }
        }
        Ok(None)
    }

    fn tag(&mut self, start: usize, opener: &str, closer: &str) -> Result<Tag<'a>> {
        let close = end_of_tag(self.text.as_bytes(), start + 2, closer.as_bytes())
            .ok_or_else(|| self.unclosed(start, opener, closer))?;
        self.position = close + 2;
        let marked = &self.text[start + 2..close];
        let inner = marked.strip_prefix(['-', '+']).unwrap_or(marked);
        Ok(Tag {
            is_statement: opener == "{%",
            span: start..self.position,
            inner: inner.strip_suffix(['-', '+']).unwrap_or(inner),
            inner_start: close - inner.len(),
            line: self.line_at(start),
        })
    }

    fn line_at(&mut self, offset: usize) -> u32 {
        let (from, line) = self.counted;
        self.counted = (
            offset,
            line.saturating_add(newlines(&self.text[from..offset])),
        );
        self.counted.1
    }

    fn unclosed(&mut self, offset: usize, opener: &str, closer: &str) -> Error {
        never_closed(opener, closer, &locate(self.start, self.line_at(offset)))
    }
}

pub fn never_closed(opener: &str, closer: &str, at: &Location) -> Error {
    invalid(
        format_args!("this `{opener}` is never closed by `{closer}`"),
        at,
    )
}

pub fn newlines(text: &str) -> u32 {
    text.bytes()
        .filter(|byte| *byte == b'\n')
        .count()
        .try_into()
        .unwrap_or(u32::MAX)
}

/// Where the tag's closing delimiter is. Those in strings, and the braces of a dict, do not count.
fn end_of_tag(bytes: &[u8], mut index: usize, closer: &[u8]) -> Option<usize> {
    let mut braces = 0_usize;
    loop {
        match bytes.get(index)? {
            b'\'' | b'"' => index = end_of_string(bytes, index)?,
            b'{' => braces += 1,
            b'}' if braces > 0 => braces -= 1,
            b'}' | b'%' if bytes[index..].starts_with(closer) => return Some(index),
            _ => {}
        }
        index += 1;
    }
}

/// Where the quote that opens at `start` closes.
pub fn end_of_string(bytes: &[u8], start: usize) -> Option<usize> {
    let mut index = start + 1;
    while *bytes.get(index)? != bytes[start] {
        index += if bytes[index] == b'\\' { 2 } else { 1 };
    }
    Some(index)
}

fn end_of_raw(text: &str, from: usize) -> Option<usize> {
    fn unmarked(text: &str) -> &str {
        text.strip_prefix(['-', '+']).unwrap_or(text)
    }
    text[from..].match_indices("{%").find_map(|(index, _)| {
        let rest = unmarked(&text[from + index + 2..])
            .trim_ascii_start()
            .strip_prefix("endraw")?;
        Some(text.len() - unmarked(rest.trim_ascii_start()).strip_prefix("%}")?.len())
    })
}
