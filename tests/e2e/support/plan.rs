//! Reading what `rowcall plan --format json` prints.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Project, Run};

impl Project {
    /// `rowcall plan --base main`, as JSON.
    pub fn plan(&self) -> Run {
        self.run("plan --format json --base main")
    }
}

impl Run {
    #[track_caller]
    pub fn listed(&self, key: &str) -> Vec<Value> {
        let mut plan: Value = serde_json::from_str(&self.exits(0).stdout).unwrap();
        serde_json::from_value(plan[key].take()).unwrap()
    }

    /// The plan's own scope, by name with each reason: not what it reads, or builds only as a parent.
    #[track_caller]
    pub fn scope(&self) -> BTreeMap<String, String> {
        let text = |step: &Value, key: &str| step[key].as_str().unwrap().to_owned();
        let steps = self
            .listed("nodes")
            .into_iter()
            .filter(|step| !text(step, "reason").starts_with("unchanged"));
        let name = |step: &Value| match text(step, "action").as_str() {
            "freshness" => format!("freshness:{}", text(step, "name")),
            _ => text(step, "name"),
        };
        steps
            .map(|step| (name(&step), text(&step, "reason")))
            .collect()
    }

    /// The scope is exactly these lines of `name: reason`.
    #[track_caller]
    pub fn covers(&self, expected: &[&str]) -> &Self {
        let mut actual: Vec<_> = self
            .scope()
            .iter()
            .map(|(name, reason)| format!("{name}: {reason}"))
            .collect();
        let mut expected = expected.to_vec();
        actual.sort();
        expected.sort_unstable();
        assert_eq!(actual, expected);
        self
    }

    /// The sentences of the plan's findings of this kind, such as `test_weakened`.
    #[track_caller]
    pub fn findings(&self, kind: &str) -> Vec<String> {
        let of_kind = self
            .listed("findings")
            .into_iter()
            .filter(|finding| finding["kind"] == kind);
        of_kind
            .map(|finding| finding["sentence"].as_str().unwrap().to_owned())
            .collect()
    }
}
