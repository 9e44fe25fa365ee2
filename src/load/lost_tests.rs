//! Tests that a properties file holds but dbt passes over in silence: under a key that is repeated, misspelt or misplaced.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::generic_test::split_name;
use crate::error::{Error, Location, closest};
use crate::project::LostTests;
use crate::yaml::{Field, Value, Yaml};

const TEST_KEYS: [&str; 3] = ["data_tests", "tests", "unit_tests"];

/// The keys that lead to tests from a mapping that stands under `key`; `None` is the top of the file.
fn ways_on(key: Option<&str>) -> &'static [&'static str] {
    match key {
        None => &["models", "sources", "seeds", "snapshots", "unit_tests"],
        Some("models") => &["data_tests", "tests", "columns", "versions"],
        Some("sources") => &["tables"],
        Some("seeds" | "snapshots" | "tables" | "versions") => &["data_tests", "tests", "columns"],
        Some("columns") => &["data_tests", "tests"],
        Some(_) => &[],
    }
}

pub fn in_document(document: &Yaml, file: &Arc<str>) -> Vec<LostTests> {
    let mut search = Search {
        file,
        route: Vec::new(),
        found: Vec::new(),
        counts: FxHashMap::default(),
    };
    search.mapping(document, None);
    search.found
}

struct Search<'a> {
    file: &'a Arc<str>,
    /// The keys and names that lead to the mapping in hand.
    route: Vec<&'a str>,
    found: Vec<LostTests>,
    counts: FxHashMap<String, usize>,
}

impl<'a> Search<'a> {
    fn mapping(&mut self, yaml: &'a Yaml, under: Option<&str>) {
        let ways = ways_on(under);
        for (key, earlier) in yaml
            .as_map()
            .into_iter()
            .flat_map(|mapping| &mapping.discarded)
        {
            if let Some(last) = yaml
                .field(key)
                .filter(|last| ways.contains(&key.as_str()) && drops_tests(key, earlier, last))
            {
                let message = format!(
                    "`{key}` is repeated, so the tests under the one on line {} never run",
                    earlier.line
                );
                self.report(
                    key,
                    last.line,
                    Error::new(message).help(format!("join the two under one `{key}`")),
                );
            }
        }
        for (key, field) in yaml.fields() {
            if !ways.contains(&key) {
                self.stray(key, field, under);
            } else if TEST_KEYS.contains(&key) {
                field.value.items().iter().for_each(|test| self.test(test));
            } else {
                for item in field.value.items() {
                    let name = item.get("name").and_then(Yaml::as_str).unwrap_or_default();
                    self.route.extend([key, name]);
                    self.mapping(item, Some(key));
                    self.route.truncate(self.route.len() - 2);
                }
            }
        }
    }

    /// A test that lacks its `-` joins the item above: dbt reads only the first name of a text, and the last of two like keys.
    fn test(&mut self, item: &Yaml) {
        if let Some((name, rest)) = item.as_str().map(split_name)
            && rest.contains(char::is_alphabetic)
        {
            let error = Error::new(format!(
                "only `{name}` is read here, so `{}` never runs",
                rest.trim_matches([',', ' '])
            ));
            self.report(
                name,
                item.line,
                error.help("start each test with its own `- `"),
            );
        }
        let Some(mapping) = item.as_map().filter(|mapping| mapping.fields.len() == 1) else {
            return;
        };
        for (key, earlier) in &mapping.discarded {
            let error = Error::new(format!(
                "`{key}` is repeated in one item, so the test on line {} never runs",
                earlier.line
            ));
            self.report(
                key,
                mapping.fields[0].line,
                error.help("start each test with its own `- `"),
            );
        }
    }

    /// Looks at a key that dbt does not follow from here.
    fn stray(&mut self, key: &str, field: &Field, under: Option<&str>) {
        if key == "config" {
            for (key, field) in field
                .value
                .fields()
                .filter(|(key, field)| is_tests(key, &field.value))
            {
                let error = Error::new(format!(
                    "`{key}` stands inside `config`, so its tests never run"
                ));
                self.report(
                    key,
                    field.line,
                    error.help("move it out, to the level of `name`"),
                );
            }
        }
        // At the top of the file, `data_tests` describes singular tests.
        if !matches!(field.value.value, Value::List(_)) || (under.is_none() && key == "data_tests")
        {
            return;
        }
        let is_known = |key| TEST_KEYS.contains(&key) || matches!(key, "columns" | "tables");
        if is_known(key.trim()) && holds_tests(key.trim(), &field.value) {
            let error = Error::new(format!(
                "`{key}` means nothing at this level, so its tests never run"
            ));
            self.report(key, field.line, error.help("check its indentation"));
        } else if let Some(meant) =
            closest(&key.trim().to_lowercase(), ways_on(under).iter().copied())
            && holds_tests(meant, &field.value)
        {
            let error = Error::new(format!(
                "`{key}` is not a key that dbt knows, so its tests never run"
            ));
            self.report(key, field.line, error.help(format!("write `{meant}`")));
        }
    }

    fn report(&mut self, key: &str, line: u32, problem: Error) {
        let route: Vec<&str> = self
            .route
            .iter()
            .copied()
            .chain([key])
            .filter(|step| !step.is_empty())
            .collect();
        let mut subject = format!("{}: {}", self.file, route.join(" > "));
        // A further repeat of a key that was already repeated is a new loss.
        let count = self
            .counts
            .entry(subject.clone())
            .and_modify(|count| *count += 1)
            .or_insert(1);
        if *count > 1 {
            subject = format!("{subject} ({count})");
        }
        self.found.push(LostTests {
            subject,
            problem: problem.at(&Location::new(self.file.clone(), line)),
        });
    }
}

fn is_tests(key: &str, value: &Yaml) -> bool {
    TEST_KEYS.contains(&key) && matches!(&value.value, Value::List(items) if !items.is_empty())
}

fn holds_tests(key: &str, value: &Yaml) -> bool {
    is_tests(key, value)
        || value
            .items()
            .iter()
            .flat_map(Yaml::fields)
            .any(|(key, field)| holds_tests(key, &field.value))
}

/// Whether the earlier of two fields with one key has an item with tests that the last does not repeat.
fn drops_tests(key: &str, earlier: &Field, last: &Field) -> bool {
    let kept = last.value.to_data();
    let with_tests = earlier
        .value
        .items()
        .iter()
        .filter(|item| TEST_KEYS.contains(&key) || holds_tests(key, item));
    with_tests
        .map(Yaml::to_data)
        .any(|item| !kept.items().contains(&item))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn subjects(text: &str) -> Vec<String> {
        let lost = in_document(&crate::yaml::parse(text, "a.yml").unwrap(), &"a.yml".into());
        lost.into_iter().map(|lost| lost.subject).collect()
    }

    #[test]
    fn finds_repeated_misspelt_and_misplaced_keys() {
        for (entry, route) in [
            (
                "columns: [{name: id, tests: [unique], tests: [not_null]}]",
                "columns > id > tests",
            ),
            (
                "columns: [{name: id, data-tests: [unique]}]",
                "columns > id > data-tests",
            ),
            ("colums: [{name: id, tests: [unique]}]", "colums"),
            ("tests: [{holds: {a: 1}, holds: {a: 2}}]", "holds"),
            ("tests: ['unique, not_null', 'unique;']", "unique"),
            ("config: {data_tests: [unique]}", "data_tests"),
            ("unit_tests: [{name: b}]", "unit_tests"),
        ] {
            assert_eq!(
                subjects(&format!("models: [{{name: a, {entry}}}]")),
                [format!("a.yml: models > a > {route}")]
            );
        }
    }

    #[test]
    fn a_repeat_that_loses_no_test_is_no_loss() {
        let text = "models: [{name: b}]\nmodels: [{name: a, tags: [x], tests: [unique], tests: [unique, not_null], \
            description: x, description: y, meta: {test: [1]}}]\ndata_tests: [{name: c}]";
        assert_eq!(subjects(text), [""; 0]);
    }
}
