//! Traces a database error in compiled SQL back to a line of the template.

use crate::error::{Error, Location};
use crate::project::Node;

/// Places an error in a statement that is `before`, a line break, then the node's compiled `sql`.
pub fn locate(mut error: Error, node: &Node, before: &str, sql: &str) -> Error {
    let position = error
        .position
        .and_then(|position| (position as usize).checked_sub(before.chars().count() + 2));
    let Some((offset, character)) = position.and_then(|position| sql.char_indices().nth(position))
    else {
        return error;
    };
    if character == ';' {
        error = error.help("remove the semicolon: dbt puts a model's SQL in parentheses");
    }
    match source_line(&node.code, sql, offset) {
        Some(line) => error.at(&Location::new(
            node.location.file.clone(),
            node.location.line.max(1) + line as u32,
        )),
        None => error,
    }
}

/// The line of `template`, from 0, that gave the text at `offset` in `compiled`.
///
/// Rendering keeps no map, so this looks for the whole line, and then for the word. Text that stands equally often in
/// both is taken to stand in the same order; text that stands once in the template came from there, as in a loop.
fn source_line(template: &str, compiled: &str, offset: usize) -> Option<usize> {
    let (before, after) = compiled.split_at(offset);
    let line_start = before.rfind('\n').map_or(0, |end| end + 1);
    let line = compiled[line_start..].lines().next()?;
    let indent = line.len() - line.trim_start().len();
    let word = &after[..after.find(|c| !is_word(c)).unwrap_or(after.len())];

    [(line.trim(), line_start + indent), (word, offset)]
        .into_iter()
        .find_map(|(text, start)| {
            let (written, rendered) = (places(template, text), places(compiled, text));
            let place = match written.as_slice() {
                [only] => *only,
                _ if written.len() == rendered.len() => {
                    written[rendered.iter().position(|place| *place == start)?]
                }
                _ => return None,
            };
            Some(template[..place].matches('\n').count())
        })
}

/// Where `text` stands, other than as part of a longer word.
fn places(within: &str, text: &str) -> Vec<usize> {
    let stands_alone = |at: &usize| {
        let joins_before = text.starts_with(is_word) && within[..*at].ends_with(is_word);
        let joins_after = text.ends_with(is_word) && within[at + text.len()..].starts_with(is_word);
        !(text.is_empty() || joins_before || joins_after)
    };
    within
        .match_indices(text)
        .map(|(at, _)| at)
        .filter(stands_alone)
        .collect()
}

fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_found_although_rendering_moved_it() {
        let template = "{{ config(\n  a=1) }}\nselect\n  id,\n  oops from {{ ref('a') }}\nunion select\n  id,\n  2";
        let compiled = "\nselect\n  id,\n  oops from \"s\".\"t\"\nunion select\n  id,\n  2";
        assert_eq!(
            source_line(template, compiled, compiled.find("oops").unwrap()),
            Some(4)
        );
        assert_eq!(
            source_line(template, compiled, compiled.rfind("id").unwrap()),
            Some(6)
        );
    }

    #[test]
    fn text_from_a_macro_has_no_line() {
        assert_eq!(
            source_line("select\n{{ total() }}", "select\nsum(oops)", 11),
            None
        );
    }
}
