//! Readies a text for minijinja's parser: rewrites each tag, pairs the blocks up, and bounds the nesting.
//! Every line keeps its number.

use std::borrow::Cow;

use super::rewrite::rewrite;
use super::tags::{Tag, Tags, never_closed};
use super::{invalid, locate};
use crate::error::{Location, Result};
use crate::jinja::limits;

pub struct Prepared {
    pub text: String,
    /// A bound on the depth of its tree.
    pub depth: usize,
}

/// A block whose end has not come yet.
struct Open<'a> {
    keyword: &'a str,
    line: u32,
    /// Each `elif` nests one deeper.
    depth: usize,
}

pub fn prepare(text: &str, at: &Location) -> Result<Prepared> {
    let text = if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n").into()
    } else {
        Cow::from(text)
    };
    let mut prepared = Prepared {
        text: String::with_capacity(text.len()),
        depth: 0,
    };
    let mut tags = Tags::new(&text, at);
    let mut open = Vec::new();
    let mut copied = 0;
    while let Some(tag) = tags.next_tag()? {
        let fail = |problem: String| invalid(problem, &locate(at, tag.line));
        prepared.text.push_str(&text[copied..tag.inner_start]);
        copied = tag.inner_start + tag.inner.len();
        let shape = rewrite(&tag, &mut prepared.text).map_err(fail)?;
        pair_up(&tag, shape.assigns, &mut open).map_err(fail)?;
        prepared.depth = prepared
            .depth
            .max(shape.depth + open.last().map_or(0, |block| block.depth));
        if prepared.depth > limits::NESTING {
            return Err(fail(format!(
                "tags, brackets and operators nest more than {} deep",
                limits::NESTING
            ))
            .help("split the expression up with `set`"));
        }
    }
    if let Some(Open { keyword, line, .. }) = open.pop() {
        return Err(never_closed(
            &format!("{{% {keyword} %}}"),
            &format!("{{% end{keyword} %}}"),
            &locate(at, line),
        ));
    }
    prepared.text.push_str(&text[copied..]);
    Ok(prepared)
}

fn pair_up<'a>(tag: &Tag<'a>, assigns: bool, open: &mut Vec<Open<'a>>) -> Result<(), String> {
    match (tag.keyword().0, open.last_mut()) {
        ("set", _) if assigns => {}
        (
            keyword @ ("if" | "for" | "set" | "call" | "filter" | "with" | "block" | "autoescape"
            | "macro" | "test" | "materialization" | "docs"),
            outer,
        ) => {
            let depth = outer.map_or(0, |outer| outer.depth) + 1;
            open.push(Open {
                keyword,
                line: tag.line,
                depth,
            });
        }
        ("elif", Some(block @ Open { keyword: "if", .. })) => block.depth += 1,
        (
            "else",
            Some(Open {
                keyword: "if" | "for",
                ..
            }),
        ) => {}
        (word, Some(block)) if word.strip_prefix("end") == Some(block.keyword) => drop(open.pop()),
        (word, block) if word.starts_with("end") || matches!(word, "elif" | "else") => {
            return Err(match block {
                Some(Open { keyword, .. }) => {
                    format!("expected `{{% end{keyword} %}}`, but found `{{% {word} %}}`")
                }
                None => format!("this `{{% {word} %}}` belongs to no block"),
            });
        }
        _ => {}
    }
    Ok(())
}
