//! Which nodes a change reaches through the macros that dbt builds them with. No rendered SQL shows those.
//!
//! `BuildMethod` names the macros, which only narrows down the nodes. For a changed macro that it leaves out, see `macros`.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::rendered;
use crate::data::Map;
use crate::jinja::Reach;
use crate::project::{BuildMethod, Config, Node};
use crate::revision::Revision;

/// For each way of building that a change alters, the macros or vars that alter it.
#[derive(Default)]
pub struct BuildMacros<'a>(FxHashMap<BuildMethod<'a>, Option<String>>);

impl<'a> BuildMacros<'a> {
    pub fn compare(base: &Revision, head: &'a Revision) -> Self {
        let mut causes = FxHashMap::default();
        for method in head.project.nodes().map(|(_, node)| BuildMethod::of(node)) {
            causes.entry(method).or_insert_with(|| {
                let caller = caller(method, head.project.name());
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
        self.0.get(&BuildMethod::of(node))?.clone()
    }

    /// For each way of building that the project uses, a node that calls what dbt would call.
    pub fn callers(&self, package: &str) -> impl Iterator<Item = Node> {
        self.0.keys().map(move |method| caller(*method, package))
    }
}

/// What the project's own materializations and overrides could use while they build this node.
pub fn reach(revision: &Revision, node: &Node) -> Reach {
    let caller = caller(BuildMethod::of(node), revision.project.name());
    revision.renderer.reach(&caller)
}

/// A node that does nothing but what dbt would do to build one this way.
fn caller(method: BuildMethod, package: &str) -> Node {
    let names = method.possible_macros().into_iter();
    let calls = names.map(|name| format!("{{{{ {name}() ~ adapter.dispatch('{name}', 'dbt') }}}}"));
    let config = Map::from_iter([("materialized".to_owned(), method.materialized.into())]);
    Node {
        package: package.into(),
        code: calls.collect::<String>().into(),
        config: Config(Arc::new(config)),
        ..Node::default()
    }
}
