//! The parts of a change that the run does not exercise.

use std::collections::BTreeMap;

use super::{Finding, FindingKind, Reasons};
use crate::error::Result;
use crate::project::{Node, NodeId, Project, Relation};
use crate::scope::change::Change;
use crate::scope::settings::setting;
use crate::scope::{Reason, Scope};

/// What the selection leaves out, and what rowcall never applies.
pub fn left_out(change: &Change, altered: &Reasons, scope: &Reasons) -> Vec<Finding> {
    let (base, head) = (&*change.base.project, &*change.head.project);
    let unselected = altered
        .keys()
        .filter(|id| !scope.contains_key(id) && !head[**id].is_test());
    let mut findings: Vec<_> = unselected
        .map(|id| {
            Finding::about(
                head,
                *id,
                FindingKind::NotChecked,
                "changed, but the selection leaves it out",
            )
        })
        .collect();

    let regranted = head.nodes().filter(|(id, node)| {
        let before = change.pairing.before(*id).filter(|_| node.is_buildable());
        before.is_some_and(|before| setting(&base[before], "grants") != setting(node, "grants"))
    });
    let regranted: Vec<_> = regranted.map(|(_, node)| node.label()).collect();
    let setting = |subject: &str, detail: String| Finding {
        kind: FindingKind::NotChecked,
        subject: subject.to_owned(),
        node: None,
        detail,
        location: None,
    };
    if !regranted.is_empty() {
        let relations = crate::words::a_few("relation", &regranted);
        findings.push(setting(
            "grants",
            format!("changed on the {relations}, and a check grants nothing"),
        ));
    }
    if change.run_hooks_differ(|package| &package.on_run_end) {
        findings.push(setting(
            "on-run-end",
            "changed, and a check does not run it".to_owned(),
        ));
    }
    findings
}

/// The nodes that the change alters only under the production target.
pub fn only_in_production(
    change: &Change,
    production: &Change,
    altered: &Reasons,
) -> Result<Vec<Finding>> {
    let target = &production.head.renderer.invocation().target.name;
    let findings = production
        .altered()?
        .into_iter()
        .filter_map(|(there, reason)| {
            let node = &production.head.project[there];
            let here = change.head.project.find(&node.unique_id);
            // An edit to a branch that only production takes selects the node, and still goes untried.
            let is_untried = |id| {
                change.renders_differently(id) == Some(false)
                    && production.renders_differently(there) == Some(true)
            };
            if here.is_some_and(|id| altered.contains_key(&id) && !is_untried(id)) {
                return None;
            }
            let how = if let Reason::Changed(how) = &reason {
                how
            } else {
                "it is new"
            };
            let detail = format!("differs only under the target `{target}`: {how}");
            Some(Finding {
                node: here,
                ..Finding::about_absent(node, FindingKind::NotChecked, detail)
            })
        });
    Ok(findings.collect())
}

/// The sources that name production's table of a node in scope. No `ref()` leads the change to what reads them.
pub fn read_as_sources(
    project: &Project,
    scope: &Scope,
    deployed: impl Fn(&Node) -> Option<Relation>,
) -> Vec<Finding> {
    let sources = project.nodes().filter(|(id, node)| {
        node.source().is_some() && node.parents.is_empty() && !project.children(*id).is_empty()
    });
    let mut tables: BTreeMap<String, Vec<(String, NodeId)>> = BTreeMap::new();
    for (id, (schema, table)) in
        sources.filter_map(|(id, node)| Some((id, node.relation.as_ref()?.catalog_name())))
    {
        tables.entry(table).or_default().push((schema, id));
    }
    let finding = |node: &Node| {
        // Production's name for a node takes a render, so it is worked out only where the table's name matches.
        let namesakes = tables.get(&node.relation.as_ref()?.catalog_name().1)?;
        let (schema, _) = deployed(node)?.catalog_name();
        let (_, source) = namesakes.iter().find(|(other, _)| *other == schema)?;
        let detail = format!(
            "is production's `{}`, so whatever reads it as a source did not see this change",
            node.label()
        );
        Some(Finding::about(
            project,
            *source,
            FindingKind::NotChecked,
            detail,
        ))
    };
    scope
        .nodes
        .keys()
        .map(|id| &project[*id])
        .filter(|node| node.is_buildable())
        .filter_map(finding)
        .collect()
}
