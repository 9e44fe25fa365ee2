//! A small Mermaid graph of the changed, affected and failing models.

use std::collections::BTreeSet;

use crate::report::{Baseline, Model, Report};
use crate::words::{number, shortened};

const MOST_MODELS: usize = 20;
const MOST_EDGES: usize = 60;

/// The graph's source, unless it would have no edge.
pub fn mermaid(report: &Report) -> Option<String> {
    let failing: BTreeSet<&str> = report
        .results
        .iter()
        .filter(|entry| entry.fails_run && entry.baseline != Some(Baseline::Existing))
        .filter_map(|entry| entry.model.as_deref())
        .collect();
    let fails = |model: &Model| failing.contains(&*model.name);
    let mut models: Vec<&Model> = report
        .models
        .iter()
        .filter(|model| !model.prerequisite)
        .collect();
    let left_out = models.len().saturating_sub(MOST_MODELS);
    models.sort_by_key(|model| {
        (
            report.is_from_package(&model.name),
            !model.changed,
            !fails(model),
        )
    });
    models.truncate(MOST_MODELS);

    let mut lines = vec!["flowchart LR".to_owned()];
    let mut edges = Vec::new();
    for (id, model) in models.iter().enumerate() {
        let (state, class) = match (model.changed, fails(model)) {
            (true, true) => (" · changed, failing", ":::failing"),
            (true, false) => (" · changed", ":::changed"),
            (false, true) => (" · failing", ":::failing"),
            (false, false) => ("", ""),
        };
        let label = shortened(&model.name, 48)
            .replace(|c: char| !c.is_alphanumeric() && !"_.-…".contains(c), " ");
        lines.push(format!("  n{id}[\"{label}{state}\"]{class}"));
        let parents = model
            .parents
            .iter()
            .filter_map(|parent| models.iter().position(|other| other.name == *parent));
        edges.extend(parents.map(|parent| format!("  n{parent} --> n{id}")));
    }
    if edges.is_empty() {
        return None;
    }
    lines.extend(edges.into_iter().take(MOST_EDGES));
    if left_out > 0 {
        lines.push(format!(
            "  more([\"and {} more\"])",
            number(left_out as u64)
        ));
    }
    lines.push("  classDef changed stroke:#0969da,stroke-width:3px".into());
    lines.push("  classDef failing stroke:#cf222e,stroke-width:3px".into());
    Some(lines.join("\n"))
}
