//! The top-level blocks of a macro, snapshot or documentation file.

use std::sync::Arc;

use super::tags::{Tag, Tags, first_word, never_closed, newlines};
use super::{invalid, locate};
use crate::error::{Location, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockKind {
    Macro,
    Test,
    Materialization,
    Snapshot,
    Docs,
}

impl BlockKind {
    fn opened_by(keyword: &str) -> Option<Self> {
        Some(match keyword {
            "macro" => Self::Macro,
            "test" => Self::Test,
            "materialization" => Self::Materialization,
            "snapshot" => Self::Snapshot,
            "docs" => Self::Docs,
            _ => return None,
        })
    }
}

/// A top-level block of a file.
#[derive(Clone, Debug, PartialEq)]
pub struct Block<'a> {
    pub kind: BlockKind,
    pub name: &'a str,
    /// The line of its opening tag.
    pub line: u32,
    /// From its opening tag to its closing one.
    pub source: &'a str,
    /// Between its tags.
    pub body: &'a str,
    pub body_line: u32,
    /// What follows the name in the opening tag.
    options: &'a str,
}

impl Block<'_> {
    /// The name of the macro that it defines, if it defines one.
    pub(super) fn macro_name(&self) -> Option<String> {
        match self.kind {
            BlockKind::Macro => Some(self.name.to_owned()),
            BlockKind::Test => Some(format!("test_{}", self.name)),
            BlockKind::Materialization => {
                let adapter = self
                    .options
                    .split(',')
                    .map(first_word)
                    .find(|(option, _)| *option == "adapter");
                let adapter = adapter.and_then(|(_, value)| value.split(['\'', '"']).nth(1));
                Some(format!(
                    "materialization_{}_{}",
                    self.name,
                    adapter.unwrap_or("default")
                ))
            }
            BlockKind::Snapshot | BlockKind::Docs => None,
        }
    }
}

/// Lists a file's blocks without parsing them.
pub fn blocks<'a>(text: &'a str, file: &Arc<str>) -> Result<Vec<Block<'a>>> {
    blocks_of(text, file, None)
}

/// Lists a Markdown file's docs blocks. Any other block there is only text.
pub fn docs_blocks<'a>(text: &'a str, file: &Arc<str>) -> Result<Vec<Block<'a>>> {
    blocks_of(text, file, Some(BlockKind::Docs))
}

fn blocks_of<'a>(
    text: &'a str,
    file: &Arc<str>,
    only: Option<BlockKind>,
) -> Result<Vec<Block<'a>>> {
    let start = Location::new(file.clone(), 1);
    let mut tags = Tags::new(text, &start);
    let mut blocks = Vec::new();
    let mut open_branches = 0_usize;
    while let Some(opening) = tags.next_tag()? {
        let (keyword, rest) = opening.keyword();
        match keyword {
            "if" | "for" => open_branches += 1,
            "endif" | "endfor" => open_branches = open_branches.saturating_sub(1),
            _ => {}
        }
        let Some(kind) =
            BlockKind::opened_by(keyword).filter(|kind| only.is_none_or(|only| only == *kind))
        else {
            continue;
        };
        let at = locate(&start, opening.line);
        let (name, options) = first_word(rest);
        if name.is_empty() {
            return Err(invalid(format_args!("this `{keyword}` has no name"), &at));
        }
        if open_branches > 0 {
            return Err(invalid(
                format_args!("`{keyword} {name}` is inside an `if` or a `for`"),
                &at,
            )
            .help("dbt allows such blocks only at the top level of a file"));
        }
        let closing = closing_tag(&mut tags, keyword)?.ok_or_else(|| {
            never_closed(
                &format!("{{% {keyword} {name} %}}"),
                &format!("{{% end{keyword} %}}"),
                &at,
            )
        })?;
        let source = &text[opening.span.start..closing.span.end];
        let mut body = &text[opening.span.end..closing.span.start];
        if text[opening.span.clone()].ends_with("-%}") {
            body = body.trim_start();
        }
        let body_line =
            opening.line + newlines(&text[opening.span.start..closing.span.start - body.len()]);
        if text[closing.span].starts_with("{%-") {
            body = body.trim_end();
        }
        blocks.push(Block {
            kind,
            name,
            line: opening.line,
            source,
            body,
            body_line,
            options,
        });
    }
    Ok(blocks)
}

/// The tag that ends a block, unless the file ends or another such block starts first.
fn closing_tag<'a>(tags: &mut Tags<'a, '_>, keyword: &str) -> Result<Option<Tag<'a>>> {
    while let Some(tag) = tags.next_tag()? {
        match tag.keyword().0 {
            word if word == keyword => break,
            word if word.strip_prefix("end") == Some(keyword) => return Ok(Some(tag)),
            _ => {}
        }
    }
    Ok(None)
}
