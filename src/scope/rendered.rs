//! Renders a node without a database, so that two revisions of it can be compared.

use std::collections::BTreeMap;

use crate::data::Map;
use crate::error::Result;
use crate::jinja::{Compile, Compiled, Reach};
use crate::project::{Hook, Node, NodeId};
use crate::revision::Revision;
use crate::words::a_few;

/// All the SQL that building or testing a node would run.
#[derive(PartialEq)]
pub struct Rendering {
    /// An incremental model has two.
    branches: Vec<Compiled>,
    hooks: Vec<String>,
}

impl Rendering {
    /// Fails where a template needs the database, or something that only its own warehouse's adapter has.
    pub fn new(revision: &Revision, id: NodeId) -> Result<Self> {
        let node = &revision.project[id];
        let mut rendering = Self {
            branches: Vec::new(),
            hooks: Vec::new(),
        };
        for &incremental in node.branches() {
            if !node.code.is_empty() || node.is_data_test() {
                let branch = revision
                    .offline(|renderer, how| renderer.compile(id, Compile { incremental, ..how }));
                rendering.branches.push(branch?);
            }
            for hook in node.all_hooks() {
                rendering
                    .hooks
                    .push(text(revision, Some(id), &node.package, &hook, incremental)?);
            }
        }
        Ok(rendering)
    }
}

pub fn compile(revision: &Revision, id: NodeId) -> Result<Compiled> {
    revision.offline(|renderer, how| renderer.compile(id, how))
}

/// A generic test's arguments; none if they cannot be rendered.
pub fn arguments(revision: &Revision, id: NodeId) -> Map {
    revision
        .offline(|renderer, how| renderer.test_arguments(id, how))
        .unwrap_or_default()
}

/// A hook of a node, or of a package's run.
pub fn text(
    revision: &Revision,
    node: Option<NodeId>,
    package: &str,
    hook: &Hook,
    incremental: bool,
) -> Result<String> {
    revision.offline(|renderer, how| {
        renderer.compile_text(
            node,
            package,
            &hook.sql,
            &hook.location,
            Compile { incremental, ..how },
        )
    })
}

/// What a text that is no node's own code could use.
pub fn reach_of_text(revision: &Revision, package: &str, hook: &Hook) -> Reach {
    let (package, code, location) = (
        package.into(),
        hook.sql.as_str().into(),
        hook.location.clone(),
    );
    revision.renderer.reach(&Node {
        package,
        code,
        location,
        ..Node::default()
    })
}

/// The vars and macros that differ, in a reviewer's words.
pub fn cause(before: &Reach, after: &Reach, root_package: &str) -> Option<String> {
    let mut macros = differing(&before.macros, &after.macros);
    // Whatever an edited macro has begun or ceased to use only follows from that edit.
    let is_edited =
        |name: &&str| before.macros.contains_key(*name) && after.macros.contains_key(*name);
    let mut vars = differing(&before.vars, &after.vars);
    if macros.iter().any(is_edited) {
        macros.retain(is_edited);
        vars.retain(|name| before.vars.contains_key(*name) && after.vars.contains_key(*name));
    }
    for name in &mut macros {
        *name = name
            .strip_prefix(root_package)
            .and_then(|rest| rest.strip_prefix('.'))
            .unwrap_or(name);
    }
    let kinds = [("var", vars), ("macro", macros)];
    let causes: Vec<_> = kinds
        .iter()
        .filter(|(_, names)| !names.is_empty())
        .map(|(kind, names)| a_few(kind, names))
        .collect();
    (!causes.is_empty()).then(|| format!("{} changed", causes.join(" and ")))
}

fn differing<'a, T: PartialEq>(
    before: &'a BTreeMap<String, T>,
    after: &'a BTreeMap<String, T>,
) -> Vec<&'a str> {
    let altered = after
        .iter()
        .filter(|(name, value)| before.get(*name) != Some(value))
        .map(|(name, _)| name);
    altered
        .chain(before.keys().filter(|name| !after.contains_key(*name)))
        .map(String::as_str)
        .collect()
}
