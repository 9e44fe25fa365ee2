//! The names and ids that dbt gives a generic test.

use md5::{Digest, Md5};

use crate::data::{Data, Map};
use crate::project::{GenericTest, Reference};

/// Names of this length do not fit a table, so the test gets a shorter alias.
const TOO_LONG: usize = 64;

/// The name of a test that has none of its own, and its alias if it needs one.
pub fn generated(test: &GenericTest, tested: &Reference) -> (String, Option<String>) {
    let namespace = test
        .namespace
        .as_ref()
        .map(|namespace| format!("{namespace}_"))
        .unwrap_or_default();
    let kind = &test.test;
    let start = match tested {
        Reference::Source { source, table } => format!("{namespace}source_{kind}_{source}_{table}"),
        Reference::Ref {
            name,
            version: Some(version),
            ..
        } => format!("{namespace}{kind}_{name}_v{version}"),
        Reference::Ref { name, .. } | Reference::Function { name, .. } => {
            format!("{namespace}{kind}_{name}")
        }
    };
    let mut parts = Vec::new();
    for (_, value) in sorted(&test.arguments)
        .into_iter()
        .filter(|(key, _)| *key != "model")
    {
        match value {
            Data::Map(map) => parts.extend(map.values().map(name_part)),
            Data::List(items) => parts.extend(items.iter().map(name_part)),
            one => parts.push(name_part(one)),
        }
    }
    let name = format!("{start}_{}", parts.join("__"));
    let alias = (name.chars().count() >= TOO_LONG).then(|| format!("{start:.30}_{}", md5(&name)));
    (name, alias)
}

/// The value with an underscore for each run of other characters than ASCII letters, digits and underscores.
fn name_part(value: &Data) -> String {
    let is_kept = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let mut part = String::new();
    let mut after_kept = true;
    for letter in value.to_string().chars() {
        if is_kept(letter) || after_kept {
            part.push(if is_kept(letter) { letter } else { '_' });
        }
        after_kept = is_kept(letter);
    }
    part
}

/// The end of the test's unique id: a digest of its name and of what it calls, as Python would print that.
pub fn hash(name: &str, test: &GenericTest) -> String {
    let mut printed = format!("{name}{{'kwargs': ");
    print_map(&test.arguments, &mut printed);
    let namespace = test.namespace.as_deref().unwrap_or("None");
    printed.extend([
        ", 'name': '",
        &test.test,
        "', 'namespace': '",
        namespace,
        "'}",
    ]);
    md5(&printed).split_off(22)
}

/// Keys sorted, and every scalar as text.
fn print(value: &Data, out: &mut String) {
    match value {
        Data::Map(map) => print_map(map, out),
        Data::List(items) => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                out.push_str(if index == 0 { "" } else { ", " });
                print(item, out);
            }
            out.push(']');
        }
        Data::Str(_) => out.push_str(&value.repr()),
        other => out.push_str(&Data::Str(other.to_string()).repr()),
    }
}

fn print_map(map: &Map, out: &mut String) {
    out.push('{');
    for (index, (key, value)) in sorted(map).into_iter().enumerate() {
        out.extend([
            if index == 0 { "" } else { ", " },
            &Data::from(key).repr(),
            ": ",
        ]);
        print(value, out);
    }
    out.push('}');
}

fn sorted(map: &Map) -> Vec<(&str, &Data)> {
    let mut pairs: Vec<_> = map
        .iter()
        .map(|(key, value)| (key.as_str(), value))
        .collect();
    pairs.sort_unstable_by_key(|(key, _)| *key);
    pairs
}

fn md5(text: &str) -> String {
    hex::encode(Md5::digest(text))
}
