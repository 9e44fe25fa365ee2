//! A finished run, and assertions on it. Each shows the run's whole output when it fails.

use std::fs;
use std::path::Path;

use serde_json::Value;

pub struct Run {
    /// Absent when a signal killed it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// summary.md, or empty if it was not written; likewise junit.xml.
    pub summary: String,
    pub junit: String,
    /// results.json, or null.
    pub json: Value,
}

impl Run {
    pub fn collect(status: Option<i32>, stdout: String, stderr: String, out: &Path) -> Self {
        let read = |name| fs::read_to_string(out.join(name));
        let json =
            read("results.json").map_or(Value::Null, |text| serde_json::from_str(&text).unwrap());
        let [summary, junit] =
            ["summary.md", "junit.xml"].map(|name| read(name).unwrap_or_default());
        Self {
            status,
            stdout,
            stderr,
            summary,
            junit,
            json,
        }
    }

    pub fn terminal(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    pub fn results(&self) -> &[Value] {
        self.json["results"].as_array().map_or(&[], Vec::as_slice)
    }

    /// The names of the results, sorted.
    pub fn names(&self) -> Vec<&str> {
        let mut names: Vec<_> = self
            .results()
            .iter()
            .filter_map(|result| result["name"].as_str())
            .collect();
        names.sort_unstable();
        names
    }

    #[track_caller]
    pub fn result(&self, name: &str) -> &Value {
        let result = self.results().iter().find(|result| result["name"] == name);
        self.require(
            result.is_some(),
            format!("{name} is not among {:?}", self.names()),
        );
        result.unwrap()
    }

    #[track_caller]
    pub fn require(&self, holds: bool, otherwise: String) -> &Self {
        assert!(
            holds,
            "{otherwise}\n--- exit {:?}\n{}",
            self.status,
            self.terminal()
        );
        self
    }

    #[track_caller]
    pub fn exits(&self, status: i32) -> &Self {
        self.require(
            self.status == Some(status),
            format!("the exit status is not {status}"),
        )
    }

    /// `expected` is `status [failures [baseline]]`, such as `fail 2 new`.
    #[track_caller]
    pub fn has(&self, name: &str, expected: &str) -> &Self {
        let result = self.result(name);
        let words = ["status", "failures", "baseline"]
            .map(|field| result[field].to_string().replace('"', ""));
        let actual = words[..expected.split(' ').count()].join(" ");
        self.require(
            actual == expected,
            format!("{name}: {actual}, not {expected}"),
        )
    }

    #[track_caller]
    pub fn did_not_run(&self, name: &str) -> &Self {
        self.require(
            !self.names().contains(&name),
            format!("{name} is out of scope but ran"),
        )
    }

    /// The names of the nodes that were pruned.
    pub fn unaffected(&self) -> Vec<&str> {
        let nodes = self.json["unaffected"].as_array().into_iter().flatten();
        nodes.filter_map(|node| node["name"].as_str()).collect()
    }

    /// Tests may have failed, but every model, seed and snapshot stands.
    #[track_caller]
    pub fn built_everything(&self) -> &Self {
        let is_build = |result: &&Value| {
            matches!(result["kind"].as_str(), Some("model" | "seed" | "snapshot"))
        };
        let built = |result: &Value| matches!(result["status"].as_str(), Some("pass" | "warn"));
        let all_built = self.results().iter().filter(is_build).all(built);
        self.require(
            all_built && matches!(self.status, Some(0 | 1)),
            "the project was not built".into(),
        )
    }

    /// The text is on standard output or standard error.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        self.require(
            self.terminal().contains(text),
            format!("no message holds {text:?}"),
        )
    }

    #[track_caller]
    pub fn summary_has(&self, text: &str) -> &Self {
        self.require(
            self.summary.contains(text),
            format!("summary.md lacks {text:?}:\n{}", self.summary),
        )
    }

    /// The text is in no output at all.
    #[track_caller]
    pub fn hides(&self, text: &str) -> &Self {
        let everything = format!(
            "{}{}{}{}",
            self.terminal(),
            self.summary,
            self.junit,
            self.json
        );
        self.require(
            !everything.contains(text),
            format!("{text:?} was published:\n{everything}"),
        )
    }

    /// junit.xml is well formed, and holds a failure or an error exactly if the run failed.
    #[track_caller]
    pub fn junit_agrees(&self) -> &Self {
        let document = roxmltree::Document::parse(&self.junit);
        self.require(
            document.is_ok(),
            format!("junit.xml is not well formed: {document:?}"),
        );
        let fails = document
            .unwrap()
            .descendants()
            .any(|node| matches!(node.tag_name().name(), "failure" | "error"));
        self.require(
            fails == (self.status != Some(0)),
            "junit.xml disagrees with the exit status".into(),
        )
    }
}
