//! A node's settings as they take effect, so that writing out a default is no change.

use super::exact;
use crate::data::Data;
use crate::project::{Kind, Node};

/// Settings that describe a node, and alter neither its rows nor its verdict unless a template reads them.
const DESCRIPTIVE: [&str; 9] = [
    "tags",
    "meta",
    "docs",
    "description",
    "persist_docs",
    "group",
    "access",
    "enabled",
    "grants",
];

/// A source's settings for its freshness check, which nothing that reads the source depends on.
const OF_FRESHNESS: [&str; 3] = ["freshness", "loaded_at_field", "loaded_at_query"];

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

/// The settings that differ between two revisions of a node, sorted. Any setting counts unless it is known to have no
/// effect, and so does the order of the keys within one.
pub fn differing<'a>(before: &'a Node, after: &'a Node) -> Vec<&'a str> {
    let is_source = after.source().is_some();
    let all = before.config.0.keys().chain(after.config.0.keys());
    let mut keys: Vec<_> = all
        .map(String::as_str)
        .filter(|key| !(DESCRIPTIVE.contains(key) || is_source && OF_FRESHNESS.contains(key)))
        .collect();
    keys.sort_unstable();
    keys.dedup();
    keys.retain(|key| !exact::same(&setting(before, key), &setting(after, key)));
    keys
}
