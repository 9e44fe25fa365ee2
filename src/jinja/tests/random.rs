//! Seeded random templates: none may panic, and every failure must name a line. `PROPTEST_CASES` runs more.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::{render, render_native, render_while_parsing};
use crate::jinja::Macro;

const TABLES: [&str; 7] = [
    include_str!("tables/syntax.txt"),
    include_str!("tables/statements.txt"),
    include_str!("tables/macros.txt"),
    include_str!("tables/values.txt"),
    include_str!("tables/methods.txt"),
    include_str!("tables/filters.txt"),
    include_str!("tables/modules.txt"),
];

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "{{", "}}", "{%", "%}", "{#", "#}", "-", "+", "(", ")", "[", "]", "{", "}", ",", ":", "=", "'", "\"", "\\", "\n",
    "\r", "\u{a0}", "é", " ", ".", "|", "%", "*", "do", "print", "raw", "endraw", "macro", "test", "docs", "loop", "",
];

#[rustfmt::skip]
const AWKWARD: &[&str] = &[
    "0", "(-1)", "2", "9223372036854775807", "(-9223372036854775807 - 1)", "1e308", "('nan' | float)", "0.5", "''",
    "'é\\n😀'", "'%é'", "'{:é}'", "'\\\\'", "[]", "[[], 'a']", "{}", "()", "none", "missing", "true", "set([1])",
    "range(3)", "decimal('0')", "decimal('-79228162514264337593543950335')", "modules.datetime.datetime.max",
    "modules.datetime.date.min", "modules.datetime.timedelta(-999999999)", "pair", "([1] | select)",
];

/// The tables' templates, each cut into strings, numbers, words and single characters.
fn templates() -> impl Strategy<Value = Vec<&'static str>> {
    let token = regex::Regex::new(r"'[^']*'|[\w.]+|.").unwrap();
    let templates = TABLES
        .iter()
        .flat_map(|table| table.split("\n\n"))
        .filter_map(|case| case.lines().next());
    select(
        templates
            .map(|text| token.find_iter(text).map(|found| found.as_str()).collect())
            .collect::<Vec<_>>(),
    )
}

/// A template in which a few of the tokens that pass `is_open` are replaced.
fn mutated(with: &'static [&str], is_open: fn(&str) -> bool) -> impl Strategy<Value = String> {
    let changes = prop::collection::vec((any::<prop::sample::Index>(), select(with)), 1..4);
    (templates(), changes).prop_map(move |(mut tokens, changes)| {
        let open: Vec<_> = (0..tokens.len())
            .filter(|index| is_open(tokens[*index]))
            .collect();
        for (place, replacement) in changes.into_iter().filter(|_| !open.is_empty()) {
            tokens[*place.get(&open)] = replacement;
        }
        tokens.concat()
    })
}

fn survives(text: &str) -> Result<(), TestCaseError> {
    let macros = Macro::all_in(
        &format!("{{% macro m() %}}{text}{{% endmacro %}}"),
        &"m.sql".into(),
        &"shop".into(),
    );
    let checked = macros.and_then(|macros| macros.iter().try_for_each(|found| found.check()));
    let renders = [render, render_native, render_while_parsing].map(|render| render(text).err());
    for error in renders.into_iter().chain([checked.err()]).flatten() {
        prop_assert!(
            !error.message.is_empty() && !error.trace.is_empty(),
            "{error:?}"
        );
    }
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn broken_syntax(text in mutated(PIECES, |_| true)) {
        survives(&text)?;
    }

    #[test]
    fn scattered_pieces(pieces in prop::collection::vec(select(PIECES), 0..12), opener in select(&["{{", "{% ", ""][..])) {
        survives(&format!("{opener}{} %}} }}}}", pieces.concat()))?;
    }

    #[test]
    fn awkward_values(text in mutated(AWKWARD, |token| token.starts_with(|first: char| first == '\'' || first.is_ascii_digit()))) {
        survives(&text)?;
    }
}
