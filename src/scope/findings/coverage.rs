//! Changed models that their tests, or the lack of them, could not fault.

use super::{Finding, FindingKind, Reasons};
use crate::project::{Kind, Node, Project};

pub fn gaps(project: &Project, altered: &Reasons) -> Vec<Finding> {
    let own_models = altered.keys().copied().filter(|id| {
        let node = &project[*id];
        matches!(node.kind, Kind::Model(_))
            && !node.is_ephemeral()
            && *node.package == *project.name()
    });
    let gaps = own_models.filter_map(|id| {
        let children = project.children(id).iter().map(|child| &project[*child]);
        let tests: Vec<_> = children
            .filter(|test| test.is_test() && test.subject().is_none_or(|own| own == id))
            .collect();
        let (kind, detail) = match () {
            () if has_key_constraint(&project[id]) || tests.iter().any(|test| proves_key(test)) => {
                return None;
            }
            () if tests.is_empty() => (FindingKind::Untested, "has no tests"),
            () => (
                FindingKind::NoTestedKey,
                "has no test of a unique key, so repeated rows would pass",
            ),
        };
        Some(Finding::about(project, id, kind, detail))
    });
    gaps.collect()
}

/// `unique`, and its kin in packages: `unique_combination_of_columns`, `expect_compound_columns_to_be_unique`.
fn proves_key(test: &Node) -> bool {
    let name = test
        .generic_test()
        .map_or(&test.name, |generic| &generic.test);
    let counts_values = name.contains("unique_value");
    ["unique", "primary_key", "duplicate"]
        .iter()
        .any(|word| name.contains(word))
        && !counts_values
}

fn has_key_constraint(node: &Node) -> bool {
    let mut types = node
        .all_constraints()
        .filter_map(|(constraint, _)| constraint.get("type")?.as_str());
    node.has_contract() && types.any(|name| matches!(name, "primary_key" | "unique"))
}
