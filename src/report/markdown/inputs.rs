//! Advice names command-line flags. A team that runs the GitHub Action has inputs instead, so this names those.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::report::About;

/// `--full-refresh` and `--select` are left alone, since advice means dbt's flags by them.
const WITH_VALUE: [&str; 12] = [
    "base",
    "database",
    "dbt",
    "deployed",
    "engine",
    "exclude",
    "fail-on",
    "production-target",
    "profiles-dir",
    "project-dir",
    "target",
    "vars",
];
const SWITCHES: [&str; 4] = ["all", "diff", "no-totals", "show-values"];
/// These have no input of their own.
const THROUGH_ARGS: [&str; 5] = [
    "allow-writes",
    "lock-timeout",
    "profile",
    "run-hooks",
    "statement-timeout",
];

/// A flag that opens a code span, any other code span, or a bare flag.
static FLAG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"`--([a-z-]+)(?: ([^`]+))?`|`[^`]*`|\B--([a-z-]+)").expect("a valid pattern")
});

/// The sentence as its reader can act on it.
pub fn for_reader(about: &About, sentence: &str) -> String {
    if !about.in_action {
        return sentence.to_owned();
    }
    let replaced = FLAG.replace_all(sentence, |found: &Captures| {
        let flag = found.get(1).or(found.get(3)).map_or("", |it| it.as_str());
        let value = found.get(2).map(|it| it.as_str());
        input(flag, value).unwrap_or_else(|| found[0].to_owned())
    });
    replaced.into_owned()
}

fn input(flag: &str, value: Option<&str>) -> Option<String> {
    if SWITCHES.contains(&flag) {
        return Some(format!("`{flag}: true`"));
    }
    if THROUGH_ARGS.contains(&flag) {
        let value = value.map(|value| format!(" {value}")).unwrap_or_default();
        return Some(format!("`--{flag}{value}` in `args`"));
    }
    if !WITH_VALUE.contains(&flag) {
        return None;
    }
    Some(match value {
        Some(value) => format!("`{flag}: {value}`"),
        None => format!("the input `{flag}`"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_action_s_reader_is_told_its_inputs() {
        let about = About {
            in_action: true,
            ..About::default()
        };
        for (advice, expected) in [
            (
                "`--show-values` shows them",
                "`show-values: true` shows them",
            ),
            ("`--fail-on new` lets", "`fail-on: new` lets"),
            (
                "name it with --project-dir.",
                "name it with the input `project-dir`.",
            ),
            ("raise --lock-timeout", "raise `--lock-timeout` in `args`"),
            (
                "`dbt run --target x` or `--full-refresh`",
                "`dbt run --target x` or `--full-refresh`",
            ),
        ] {
            assert_eq!(for_reader(&about, advice), expected);
            assert_eq!(for_reader(&About::default(), advice), advice);
        }
    }

    #[test]
    fn each_named_input_exists() {
        let action = include_str!("../../../action.yml");
        for input in WITH_VALUE.iter().chain(&SWITCHES) {
            assert!(action.contains(&format!("\n  {input}:\n")), "{input}");
        }
    }
}
