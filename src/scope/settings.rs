//! A node's settings as they take effect, so that writing out a default is no change.

use crate::data::Data;
use crate::project::{Kind, Node};

/// Settings that describe a node, and alter neither its rows nor its verdict unless a template reads them.
const DESCRIPTIVE: [&str; 10] = [
    "tags",
    "meta",
    "docs",
    "description",
    "persist_docs",
    "group",
    "access",
    "enabled",
    "grants",
    "labels",
];

/// The setting, or dbt's default for it.
pub fn setting(node: &Node, key: &str) -> Option<Data> {
    let (config, is_model) = (&node.config, matches!(node.kind, Kind::Model(_)));
    let default = |value: Data| Some(config.get(key).cloned().unwrap_or(value));
    match key {
        "materialized" if !matches!(node.kind, Kind::Source(_)) => Some(node.materialized().into()),
        "enabled" => Some(Data::Bool(true)),
        "access" if is_model => default("protected".into()),
        "on_schema_change" if is_model => default("ignore".into()),
        "severity" if node.is_data_test() => {
            Some(if config.only_warns() { "warn" } else { "error" }.into())
        }
        "fail_calc" if node.is_data_test() => Some(config.fail_calc().into()),
        "warn_if" if node.is_data_test() => Some(config.warn_if().into()),
        "error_if" if node.is_data_test() => Some(config.error_if().into()),
        _ => config
            .get(key)
            .filter(|value| !is_empty_collection(value))
            .cloned(),
    }
}

fn is_empty_collection(value: &Data) -> bool {
    matches!(value, Data::List(_) | Data::Map(_)) && !value.is_true()
}

/// The settings with an effect that differ between two revisions of a node, sorted.
pub fn differing<'a>(before: &'a Node, after: &'a Node) -> Vec<&'a str> {
    if before.config == after.config {
        return Vec::new();
    }
    let keys = before
        .config
        .0
        .keys()
        .chain(after.config.0.keys())
        .map(String::as_str);
    let mut keys: Vec<_> = keys
        .filter(|key| !DESCRIPTIVE.contains(key) && setting(before, key) != setting(after, key))
        .collect();
    keys.sort_unstable();
    keys.dedup();
    keys
}
