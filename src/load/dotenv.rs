//! The `.env` file, in which dbt 1.12 finds the variables that the environment lacks.
//!
//! Its values reach only `env_var`, never rowcall's own settings or another program. The syntax is python-dotenv's.
//! The crates for such files expand `$NAME` from the whole environment, which would let a pull request read CI tokens.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::data::{Data, Map};
use crate::files::Files;
use crate::{git, secrets};

/// The variables of the nearest `.env`, in the project's folder or above it within the repository.
pub fn read(files: &Files) -> Map {
    nearest(files)
        .map(|(_, variables)| variables)
        .unwrap_or_default()
}

/// The same unless the file is in git, so that no pull request can point a profile's password at another host.
pub fn read_for_profile(files: &Files) -> Map {
    let Some((path, variables)) = nearest(files) else {
        return Map::default();
    };
    let is_in_git =
        git::top_of(files.root()).is_some() && git::tracks(&files.root().join(path)) != Ok(false);
    if is_in_git { Map::default() } else { variables }
}

fn nearest(files: &Files) -> Option<(String, Map)> {
    let folders = files
        .root()
        .ancestors()
        .take_while(|folder| files.encloses(folder));
    for depth in 0..folders.count() {
        let path = format!("{}.env", "../".repeat(depth));
        match files.text(&path) {
            Ok(Some(text)) => return Some((path, parse(&text))),
            Ok(None) => {}
            // It may well be another program's, or encrypted.
            Err(error) => tracing::debug!(%error, "passing over {path}"),
        }
    }
    None
}

/// A line that is no assignment is passed over, as dbt does.
fn parse(text: &str) -> Map {
    static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
        let value =
            r#"'(?<single>(?:\\'|[^'])*)'|"(?<double>(?:\\"|[^"])*)"|(?<bare>[^'"\s][^\n]*?)?"#;
        let comment = r"(?:[^\S\n]+#[^\n]*|[^\S\n]*)$";
        let pattern = format!(
            r"(?m)^[^\S\n]*(?:export[^\S\n]+)?(?<name>[^=#\s]+)[^\S\n]*=[^\S\n]*(?:{value}){comment}"
        );
        Regex::new(&pattern).expect("the pattern is valid")
    });
    let mut variables = Map::default();
    for assignment in ASSIGNMENT.captures_iter(&text.replace('\r', "\n")) {
        let value = match (
            assignment.name("single"),
            assignment.name("double"),
            assignment.name("bare"),
        ) {
            (Some(quoted), ..) => unescape(quoted.as_str(), "\\'"),
            (_, Some(quoted), _) => unescape(quoted.as_str(), "\\'\"nrt"),
            (_, _, bare) => bare.map_or("", |bare| bare.as_str()).to_owned(),
        };
        let (name, value) = (&assignment["name"], expand(&value, &variables));
        if name.starts_with("DBT_ENV_SECRET") && !value.trim().is_empty() {
            secrets::register(&[value.trim().to_owned()]);
        }
        variables.insert(name.to_owned(), value.into());
    }
    variables
}

/// Reads a backslash before one of `escapable` as an escape.
fn unescape(text: &str, escapable: &str) -> String {
    let mut plain = String::new();
    let mut letters = text.chars().peekable();
    while let Some(letter) = letters.next() {
        let escaped = letters.next_if(|next| letter == '\\' && escapable.contains(*next));
        plain.push(match escaped {
            Some('n') => '\n',
            Some('r') => '\r',
            Some('t') => '\t',
            other => other.unwrap_or(letter),
        });
    }
    plain
}

/// Replaces `${NAME}` and `${NAME:-default}`. Secrets count as unset, or a model could read them under another name.
fn expand(text: &str, earlier: &Map) -> String {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\$\{([^}:]*)(?::-([^}]*))?\}").expect("the pattern is valid")
    });
    /// Values that double on each line would otherwise fill the memory.
    const LONGEST: usize = 1 << 16;
    let mut room = LONGEST;
    let replace = |found: &Captures| {
        let name = &found[1];
        let mut value = None;
        if !name.starts_with("DBT_ENV_SECRET") && !secrets::is_ci_token(name) {
            value = std::env::var(name)
                .ok()
                .or_else(|| earlier.get(name).map(Data::to_string));
        }
        let value = value.unwrap_or_else(|| {
            found
                .get(2)
                .map_or("", |default| default.as_str())
                .to_owned()
        });
        room = room.saturating_sub(value.len());
        if room == 0 {
            found[0].to_owned()
        } else {
            value
        }
    };
    VARIABLE.replace_all(text, replace).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_as_python_dotenv_reads_them() {
        for (text, expected) in [
            ("A=one two  # note", "one two"),
            ("  export A = pa$s#word", "pa$s#word"),
            ("# A=1\nnot an assignment\nA=\nB=2", ""),
            ("A='it\\'s \\n' # note", "it's \\n"),
            ("A=\"two\nB=lines\\t\\\"\"", "two\nB=lines\t\""),
            ("ROWCALL_B=b\nA=${ROWCALL_B}-${ROWCALL_UNSET:-c}", "b-c"),
            ("GITHUB_TOKEN=t\nA=${GITHUB_TOKEN}", ""),
        ] {
            assert_eq!(parse(text)["A"], Data::from(expected), "{text}");
        }
    }
}
