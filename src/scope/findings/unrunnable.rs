//! Tests whose meaning is clear, and which rowcall judges, but which stop dbt with an error.

use rustc_hash::FxHashMap;

use super::weakened::argument;
use super::{Finding, FindingKind, Reasons};
use crate::data::Data;
use crate::jinja::TestOrigin;
use crate::load::packages;
use crate::project::{GenericTest, Node, NodeId};
use crate::revision::Revision;
use crate::scope::rendered;
use crate::sql::tokens;

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    ClosingSemicolon,
    CommentEndsFilter,
    BareApostrophe,
    UnlistedPackage,
}

impl Fault {
    fn explain(self) -> &'static str {
        match self {
            Self::ClosingSemicolon => "it ends in a semicolon; remove that",
            Self::CommentEndsFilter => "its `where` ends in a comment; remove the comment",
            Self::BareApostrophe => "a value holds an apostrophe; write it twice",
            Self::UnlistedPackage => "it needs dbt_utils; list that in packages.yml",
        }
    }
}

/// The faults of the tests in scope. `is_new` says whether the change brought one.
pub fn unrunnable(head: &Revision, scope: &Reasons, mut is_new: impl FnMut(NodeId, &Fault) -> bool) -> Vec<Finding> {
    let mut inspector = Inspector::new(head);
    let mut findings = Vec::new();
    for &id in scope.keys() {
        for fault in inspector.faults(id) {
            let kind = if is_new(id, &fault) { FindingKind::UnrunnableAdded } else { FindingKind::Unrunnable };
            findings.push(Finding::about(&head.project, id, kind, fault.explain()));
        }
    }
    findings
}

pub struct Inspector<'a> {
    revision: &'a Revision,
    /// For each generic test as a package sees it: where its macro comes from, and that macro's own fault.
    macros: FxHashMap<[Option<&'a str>; 3], (TestOrigin, Option<Fault>)>,
}

impl<'a> Inspector<'a> {
    pub fn new(revision: &'a Revision) -> Self {
        Self { revision, macros: FxHashMap::default() }
    }

    pub fn faults(&mut self, id: NodeId) -> Vec<Fault> {
        let revision = self.revision;
        let node = &revision.project[id];
        let Some(test) = node.generic_test() else {
            return Vec::from_iter(node.is_data_test().then(|| closing_semicolon(revision, id)).flatten());
        };
        let key = [Some(&*node.package), test.namespace.as_deref(), Some(&test.test)];
        let (origin, of_macro) = *self.macros.entry(key).or_insert_with(|| {
            let origin = revision.renderer.test_origin(test, &node.package);
            let fault = match origin {
                TestOrigin::Dbt => None,
                TestOrigin::StandIn => (!lists_dbt_utils(revision)).then_some(Fault::UnlistedPackage),
                TestOrigin::Project => closing_semicolon(revision, id),
            };
            (origin, fault)
        });
        let mut faults = Vec::from_iter(of_macro);
        if node.config.text("where").is_some_and(ends_in_comment) && !revision.renderer.overrides("get_where_subquery")
        {
            faults.push(Fault::CommentEndsFilter);
        }
        if origin != TestOrigin::Project && has_bare_apostrophe(revision, node, test) {
            faults.push(Fault::BareApostrophe);
        }
        faults
    }
}

fn lists_dbt_utils(revision: &Revision) -> bool {
    let vars = &revision.renderer.invocation().vars;
    revision.project.packages.iter().any(|package| packages::lists_dbt_utils(&revision.files, &package.folder, vars))
}

fn closing_semicolon(revision: &Revision, id: NodeId) -> Option<Fault> {
    let node = &revision.project[id];
    let sql = rendered::test_sql(revision, id).unwrap_or_else(|_| node.code.to_string());
    let is_closed =
        sql.contains(';') && tokens(&sql).is_some_and(|tokens| tokens.last().is_some_and(|last| last.is(";")));
    is_closed.then_some(Fault::ClosingSemicolon)
}

/// dbt closes a bracket on the filter's last line, where a comment swallows it.
fn ends_in_comment(filter: &str) -> bool {
    let closed = format!("{filter})");
    filter.contains("--")
        && tokens(&closed).is_some_and(|tokens| tokens.last().is_none_or(|last| last.end() < closed.len()))
}

fn has_bare_apostrophe(revision: &Revision, node: &Node, test: &GenericTest) -> bool {
    // Other warehouses escape an apostrophe with a backslash.
    let is_bare = |value: &str| value.contains('\'') && value.replace("''", "").replace("\\'", "").contains('\'');
    matches!(test.test.as_str(), "accepted_values" | "not_accepted_values")
        && argument(revision, node, "quote").is_none_or(|quote| quote.is_true())
        && argument(revision, node, "values")
            .is_some_and(|values| values.items().iter().filter_map(Data::as_str).any(is_bare))
}

#[cfg(test)]
mod tests {
    use super::ends_in_comment;

    #[test]
    fn only_a_comment_left_open_at_the_end_breaks_a_filter() {
        assert!(ends_in_comment("live -- only these"));
        assert!(!ends_in_comment("live -- only these\n"));
        assert!(!ends_in_comment("-- only these\nlive"));
        assert!(!ends_in_comment("code <> '--'"));
        assert!(!ends_in_comment("live /* -- */"));
    }
}
