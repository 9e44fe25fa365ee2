//! Whether a text can render differently under another target. In doubt, it can.

use crate::jinja::blocks;
use crate::project::MacroFile;

const NAMING_MACROS: [&str; 3] = [
    "generate_schema_name",
    "generate_database_name",
    "generate_alias_name",
];

/// Whether the word `target` stands in a Jinja tag, other than as `target.type`, which all targets share.
pub fn in_text(text: &str) -> bool {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut in_tag = false;
    let mut scanned = 0;
    text.match_indices("target").any(|(at, word)| {
        let (before, after) = (&text[scanned..at], &text[at + word.len()..]);
        let last = |marks: [&str; 2]| marks.iter().filter_map(|mark| before.rfind(mark)).max();
        let (opened, closed) = (last(["{{", "{%"]), last(["}}", "%}"]));
        in_tag = if opened == closed {
            in_tag
        } else {
            opened > closed
        };
        scanned = at;
        // A nested dict's `}}` looks like the end of a tag, so the usual attributes count wherever they stand.
        let is_read = [".name", ".schema", ".database", ".dbname", "["]
            .iter()
            .any(|use_| after.starts_with(use_));
        let is_whole = !before.ends_with(is_word) && !after.starts_with(is_word);
        is_whole && (is_read || in_tag) && !after.starts_with(".type")
    })
}

pub fn in_macros(file: &MacroFile) -> bool {
    let names_relations = |name: &str| NAMING_MACROS.iter().any(|naming| name.ends_with(naming));
    in_text(&file.text)
        && blocks(&file.text, &file.path).map_or(true, |blocks| {
            blocks
                .iter()
                .any(|block| !names_relations(block.name) && in_text(block.source))
        })
}

#[cfg(test)]
mod tests {
    use super::in_text;

    #[test]
    fn only_jinja_that_reads_the_target_counts() {
        for text in [
            "{{ target.name }}",
            "{% set t = target %}",
            "{{ f({'a': {'b': 1}}, target.name) }}",
        ] {
            assert!(in_text(text), "{text}");
        }
        for text in [
            "select target from {{ x }} target",
            "{{ target.type }}",
            "{{ config(target_schema='a') }}",
        ] {
            assert!(!in_text(text), "{text}");
        }
    }
}
