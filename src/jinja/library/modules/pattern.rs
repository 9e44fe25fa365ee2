//! Compiles Python's regular expressions, whose syntax differs a little from fancy-regex's.

use std::sync::{Arc, LazyLock};

use fancy_regex::Regex;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
use crate::jinja::limits;

/// Each flag's short and long name, and its bit.
pub const FLAGS: [(&str, &str, i64); 7] = [
    ("I", "IGNORECASE", 2),
    ("M", "MULTILINE", MULTILINE),
    ("S", "DOTALL", 16),
    ("X", "VERBOSE", VERBOSE),
    ("A", "ASCII", ASCII),
    ("U", "UNICODE", 32),
    ("NOFLAG", "NOFLAG", 0),
];
const MULTILINE: i64 = 8;
const VERBOSE: i64 = 64;
const ASCII: i64 = 256;

/// With `to_end`, a match must reach the end of the text.
pub fn compile(pattern: &str, flags: i64, to_end: bool) -> Result<Arc<Regex>> {
    // Every model may run the same macro, and compiling costs far more than matching.
    static COMPILED: LazyLock<Mutex<FxHashMap<String, Arc<Regex>>>> = LazyLock::new(Mutex::default);
    limits::spend(pattern.len())?;
    let translated = translate(pattern, flags, to_end);
    if let Some(regex) = COMPILED.lock().get(&translated) {
        return Ok(regex.clone());
    }
    limits::spend(1_000 + 10 * pattern.len())?;
    let regex =
        Arc::new(Regex::new(&translated).map_err(|cause| {
            Error::new(format!("invalid regular expression `{pattern}`: {cause}"))
        })?);
    let mut compiled = COMPILED.lock();
    if compiled.len() >= 256 {
        compiled.clear();
    }
    compiled.insert(translated, regex.clone());
    Ok(regex)
}

fn translate(pattern: &str, mut flags: i64, to_end: bool) -> String {
    let bit = |letter: char| {
        FLAGS
            .iter()
            .find(|(short, ..)| short.chars().eq(letter.to_uppercase()))
            .map(|flag| flag.2)
    };
    let mut rest = pattern;
    while let Some((letters, after)) = rest
        .strip_prefix("(?")
        .and_then(|rest| rest.split_once(')'))
        && let Some(bits) = letters
            .chars()
            .try_fold(0, |bits, letter| Some(bits | bit(letter)?))
    {
        (flags, rest) = (flags | bits, after);
    }
    let letters: String = "imsx"
        .chars()
        .filter(|letter| bit(*letter).is_some_and(|bit| flags & bit != 0))
        .collect();
    let mut out = format!("(?{letters}:");
    // Inside a class, how many of its characters have passed.
    let mut class: Option<usize> = None;
    let mut letters = rest.chars();
    while let Some(letter) = letters.next() {
        let rest = letters.as_str();
        let passed = class;
        class = class.map(|passed| passed + 1);
        match (letter, passed) {
            ('\\', _) => out.push_str(&escape(
                letters.next().unwrap_or('\0'),
                passed.is_some(),
                flags,
            )),
            ('[', None) => {
                class = Some(0);
                out.push('[');
                if let Some(rest) = rest.strip_prefix('^') {
                    out.push('^');
                    letters = rest.chars();
                }
            }
            (']', Some(1..)) => {
                class = None;
                out.push(']');
            }
            ('[' | ']' | '&' | '~' | ' ' | '#', Some(_)) => out.push_str(&literal(letter)),
            ('{', None) if rest.starts_with(',') && is_repetition(rest) => out.push_str("{0"),
            ('{', None) if !is_repetition(rest) => out.push_str(r"\{"),
            // Python's `$` also matches before a last newline.
            ('$', None) if flags & MULTILINE == 0 => out.push_str(r"(?=\n?\z)"),
            _ => out.push(letter),
        }
    }
    out.extend([
        if flags & VERBOSE == 0 { ")" } else { "\n)" },
        if to_end { r"\z" } else { "" },
    ]);
    out
}

/// Whether what follows a `{` is a count of repeats, as in `{2,3}`.
fn is_repetition(rest: &str) -> bool {
    let after = rest.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == ',');
    after.len() < rest.len() && after.starts_with('}')
}

fn escape(letter: char, in_class: bool, flags: i64) -> String {
    let ascii_class = match letter.to_ascii_lowercase() {
        'w' => Some("word"),
        'd' => Some("digit"),
        's' => Some("space"),
        _ => None,
    };
    match (letter, ascii_class.filter(|_| flags & ASCII != 0)) {
        (_, Some(name)) => format!(
            "[{}[:{name}:]]",
            if letter.is_uppercase() { "^" } else { "" }
        ),
        ('Z', _) => r"\z".into(),
        ('b', _) if in_class => literal('\x08'),
        _ if letter.is_ascii_alphanumeric() => format!("\\{letter}"),
        _ => literal(letter),
    }
}

fn literal(letter: char) -> String {
    format!("\\x{{{:x}}}", u32::from(letter))
}
