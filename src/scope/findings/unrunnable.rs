//! Tests whose meaning is clear, and which rowcall judges, but which stop dbt with an error.

use rustc_hash::FxHashMap;

use super::{Finding, FindingKind, Reasons};
use crate::data::Data;
use crate::jinja::{TestOrigin, has_jinja};
use crate::load::packages;
use crate::project::{Node, NodeId};
use crate::revision::Revision;
use crate::scope::rendered;
use crate::sql::without_terminator;

/// The faults of the tests in scope. `is_new` says whether the change brought one.
pub fn unrunnable(head: &Revision, scope: &Reasons, mut is_new: impl FnMut(NodeId, &String) -> bool) -> Vec<Finding> {
    let mut inspector = Inspector::new(head);
    let mut findings = Vec::new();
    for &id in scope.keys() {
        for fault in inspector.faults(id) {
            let kind = if is_new(id, &fault) { FindingKind::UnrunnableAdded } else { FindingKind::Unrunnable };
            findings.push(Finding::about(&head.project, id, kind, fault));
        }
    }
    findings
}

/// Renders as few tests as it can, since a project has thousands and almost none has a fault.
pub struct Inspector<'a> {
    revision: &'a Revision,
    /// The fault that every use of a generic test shares, by the using package and the test's namespace and name.
    macros: FxHashMap<[Option<&'a str>; 3], Option<&'static str>>,
}

impl<'a> Inspector<'a> {
    pub fn new(revision: &'a Revision) -> Self {
        Self { revision, macros: FxHashMap::default() }
    }

    pub fn faults(&mut self, id: NodeId) -> Vec<String> {
        let revision = self.revision;
        let node = &revision.project[id];
        let of_sql = match node.generic_test() {
            Some(test) => {
                let key = [Some(&*node.package), test.namespace.as_deref(), Some(&test.test)];
                *self.macros.entry(key).or_insert_with(|| match revision.renderer.test_origin(test, &node.package) {
                    TestOrigin::Dbt => None,
                    TestOrigin::StandIn => unlisted_package(revision),
                    TestOrigin::Project => closing_semicolon(revision, id),
                })
            }
            None if node.is_data_test() => closing_semicolon(revision, id),
            None => return Vec::new(),
        };
        let repaired = may_need_repair(node).then(|| rendered::compile(revision, id).ok()).flatten();
        of_sql
            .map(str::to_owned)
            .into_iter()
            .chain(repaired.into_iter().flat_map(|compiled| compiled.repairs))
            .collect()
    }
}

fn unlisted_package(revision: &Revision) -> Option<&'static str> {
    let Revision { project, renderer, files } = revision;
    let lists_it = |folder| packages::lists_dbt_utils(files, folder, &renderer.invocation().vars);
    let is_listed = project.packages.iter().any(|package| lists_it(&package.folder));
    (!is_listed).then_some("it needs dbt_utils, which packages.yml does not list")
}

fn closing_semicolon(revision: &Revision, id: NodeId) -> Option<&'static str> {
    let written = || revision.project[id].code.to_string();
    let sql = rendered::compile(revision, id).map_or_else(|_| written(), |compiled| compiled.sql);
    (without_terminator(&sql).len() < sql.len()).then_some("it ends in a semicolon")
}

/// The built-in tests mend their filter and their list of values, and say so when they are rendered.
fn may_need_repair(node: &Node) -> bool {
    let is_odd = |value: &Data| value.as_str().is_some_and(|text| text.contains(['\'', '(']) || has_jinja(text));
    let values = node.generic_test().and_then(|test| test.arguments.get("values")).map(Data::items);
    node.config.text("where").is_some_and(|filter| filter.contains("--"))
        || values.is_some_and(|values| values.is_empty() || values.iter().any(is_odd))
}
