//! The macros that dbt itself calls to build a node. A project can replace them, and no rendered SQL shows it.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::rendered;
use crate::data::Map;
use crate::project::{Config, Node};
use crate::revision::Revision;

const TABLE: &str = "create_table_as get_create_table_as_sql";
const VIEW: &str = "create_view_as get_create_view_as_sql";
const INCREMENTAL: &str =
    "get_merge_sql get_delete_insert_merge_sql get_insert_overwrite_merge_sql get_insert_into_sql";
const SNAPSHOT: &str = "build_snapshot_table snapshot_staging_table snapshot_merge_sql snapshot_hash_arguments snapshot_get_time";

/// For each way of building that a change alters, the macros or vars that alter it.
#[derive(Default)]
pub struct Machinery<'a>(FxHashMap<Way<'a>, Option<String>>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Way<'a> {
    materialized: &'a str,
    strategy: &'a str,
}

impl<'a> Machinery<'a> {
    pub fn compare(base: &Revision, head: &'a Revision) -> Self {
        let mut causes = FxHashMap::default();
        for way in head.project.nodes().map(|(_, node)| Way::of(node)) {
            causes.entry(way).or_insert_with(|| {
                let caller = way.caller(head.project.name());
                rendered::cause(
                    &base.renderer.reach(&caller),
                    &head.renderer.reach(&caller),
                    head.project.name(),
                )
            });
        }
        Self(causes)
    }

    pub fn cause(&self, node: &'a Node) -> Option<String> {
        self.0.get(&Way::of(node))?.clone()
    }
}

impl<'a> Way<'a> {
    fn of(node: &'a Node) -> Self {
        let strategy = node
            .config
            .text("incremental_strategy")
            .or(node.config.text("strategy"));
        Self {
            materialized: node.materialized(),
            strategy: strategy.unwrap_or("default"),
        }
    }

    /// A node that does nothing but what dbt would do to build one this way.
    fn caller(self, package: &str) -> Node {
        let strategy = self.strategy.replace('+', "_");
        let macros = match self.materialized {
            "table" => TABLE.to_owned(),
            "view" => VIEW.to_owned(),
            "incremental" => format!("{TABLE} {INCREMENTAL} get_incremental_{strategy}_sql"),
            "snapshot" => format!("{TABLE} {SNAPSHOT} snapshot_{strategy}_strategy"),
            "seed" => "create_csv_table reset_csv_table load_csv_rows".to_owned(),
            "test" => "get_test_sql".to_owned(),
            _ => String::new(),
        };
        let calls = macros
            .split_whitespace()
            .map(|name| format!("{{{{ {name}() ~ adapter.dispatch('{name}', 'dbt') }}}}"));
        let config = Map::from_iter([("materialized".to_owned(), self.materialized.into())]);
        Node {
            package: package.into(),
            code: calls.collect::<String>().into(),
            config: Config(Arc::new(config)),
            ..Node::default()
        }
    }
}
