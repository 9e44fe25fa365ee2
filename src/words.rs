//! Numbers, names and lists as a sentence holds them.

use std::fmt::Display;

/// 1260 as "1,260".
pub fn number(n: u64) -> String {
    match n {
        0..1000 => n.to_string(),
        _ => format!("{},{:03}", number(n / 1000), n % 1000),
    }
}

/// "1 row", "2 rows".
pub fn count(n: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(n), if n == 1 { "" } else { "s" })
}

/// A percentage that is never rounded to none or to all.
pub fn share(part: u64, whole: u64) -> String {
    match 100.0 * part as f64 / whole.max(1) as f64 {
        _ if part == 0 => "0%".into(),
        _ if part >= whole => "100%".into(),
        ..0.1 => "under 0.1%".into(),
        percent @ ..0.95 => format!("{percent:.1}%"),
        99.5.. => "over 99%".into(),
        percent => format!("{percent:.0}%"),
    }
}

/// "45 minutes", "30 hours", "3 days".
pub fn age(seconds: f64) -> String {
    let (unit, noun) = match seconds {
        ..120.0 => (1.0, "second"),
        ..3600.0 => (60.0, "minute"),
        ..172_800.0 => (3600.0, "hour"),
        _ => (86_400.0, "day"),
    };
    count((seconds / unit).round() as u64, noun)
}

/// Marks a name within a sentence.
pub fn name(text: &str) -> String {
    format!(
        "`{}`",
        shortened(&text.split_whitespace().collect::<Vec<_>>().join(" "), 200).replace('`', "'")
    )
}

/// "`a`, `b` and `c`", or past `most`, "`a`, `b` and 7 more".
pub fn names(all: &[impl AsRef<str>], most: usize) -> String {
    let mut parts: Vec<String> = all
        .iter()
        .take(most)
        .map(|text| name(text.as_ref()))
        .collect();
    if all.len() > most {
        parts.push(format!("{} more", number((all.len() - most) as u64)));
    }
    match parts.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => parts.concat(),
    }
}

/// "column `a`", "columns `a` and `b`".
pub fn named(noun: &str, all: &[impl AsRef<str>], most: usize) -> String {
    format!(
        "{noun}{} {}",
        if all.len() == 1 { "" } else { "s" },
        names(all, most)
    )
}

/// "a, b, c", or past `most`, "a, b and 7 more". Unlike [`names`], it leaves each item exactly as it is.
pub fn list(all: &[String], most: usize) -> String {
    let shown = all[..all.len().min(most)].join(", ");
    if all.len() > most {
        format!("{shown} and {} more", all.len() - most)
    } else {
        shown
    }
}

/// "`a`, `b`, `c`", with none left out.
pub fn listed(names: impl IntoIterator<Item: Display>) -> String {
    list(&marked(names), usize::MAX)
}

/// A few names behind their kind: "var `a`", "vars `a`, `b`, `c` and 2 more".
pub fn a_few(kind: &str, names: &[impl Display]) -> String {
    format!(
        "{kind}{} {}",
        if names.len() > 1 { "s" } else { "" },
        list(&marked(names), 3)
    )
}

fn marked(names: impl IntoIterator<Item: Display>) -> Vec<String> {
    names.into_iter().map(|name| format!("`{name}`")).collect()
}

/// At most `most` characters, with an ellipsis if there were more.
pub fn shortened(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_is_never_rounded_to_none_or_all() {
        let shares = [
            (1260, 5040),
            (1, 10_000),
            (3, 1000),
            (9999, 10_000),
            (7, 7),
            (0, 0),
        ]
        .map(|(a, b)| share(a, b));
        assert_eq!(
            shares,
            ["25%", "under 0.1%", "0.3%", "over 99%", "100%", "0%"]
        );
    }

    #[test]
    fn numbers_ages_and_lists_read_as_english() {
        assert_eq!(number(10_002_030), "10,002,030");
        assert_eq!(
            [age(3600.0), age(86_400.0), age(300_000.0)],
            ["1 hour", "24 hours", "3 days"]
        );
        assert_eq!(names(&["a", "b", "c"], 3), "`a`, `b` and `c`");
        assert_eq!(
            named("column", &["a", "b`", "c", "d"], 2),
            "columns `a`, `b'` and 2 more"
        );
        assert_eq!(
            [a_few("var", &["a"]), a_few("var", &["a", "b", "c", "d"])],
            ["var `a`", "vars `a`, `b`, `c` and 1 more"]
        );
    }
}
