//! The lines on the change itself: the changed models, what breaks, and which exposures it reaches.

use indexmap::IndexMap;
use serde::Serialize;

use super::inline::{destination, place, prose};
use crate::report::outline::and_more;
use crate::report::{Exposure, Impact, Model, Report};
use crate::words::{count, name, names, number};

/// More models than this share one line if they changed in the same way.
const MOST_ALIKE: usize = 3;
const MOST_EXPOSURES: usize = 6;

#[derive(Serialize)]
pub struct ChangeView {
    sentence: String,
    diff: Option<String>,
}

pub fn changes(models: &[&Model], most: usize) -> Vec<ChangeView> {
    // A model with more to tell than its reason keeps a line of its own.
    let mut groups: IndexMap<(&str, Option<&str>), Vec<&Model>> = IndexMap::new();
    for model in models {
        let stands_out = model.is_reshaped() || model.diff_sentence().is_some();
        let key = (&*model.reason, stands_out.then_some(&*model.name));
        groups.entry(key).or_default().push(model);
    }
    let mut views = Vec::new();
    let mut shown = 0;
    for ((reason, _), group) in groups {
        if group.len() > MOST_ALIKE && views.len() < most {
            let all: Vec<&str> = group.iter().map(|model| &*model.name).collect();
            let (size, all) = (count(all.len() as u64, "model"), names(&all, MOST_ALIKE));
            views.push(ChangeView {
                sentence: prose(&format!("{size}: {reason} · {all}")),
                diff: None,
            });
            shown += group.len();
            continue;
        }
        for model in group.iter().take(most - views.len()) {
            views.push(ChangeView {
                sentence: prose(&model.sentence()),
                diff: model.diff_sentence().as_deref().map(prose),
            });
            shown += 1;
        }
    }
    if shown < models.len() {
        views.push(ChangeView {
            sentence: and_more(models.len() - shown),
            diff: None,
        });
    }
    views
}

/// A breaking change, with a link to each exposure that it reaches.
pub fn breaking(report: &Report, impact: &Impact) -> String {
    let all = report.exposures.iter();
    let reached: Vec<&Exposure> = all
        .filter(|it| impact.exposures.contains(&it.name))
        .collect();
    let shown = &reached[..reached.len().min(MOST_EXPOSURES)];
    let mut parts = vec![prose(&impact.what())];
    if !shown.is_empty() {
        let mut links: Vec<String> = shown.iter().map(|it| exposure(it)).collect();
        if reached.len() > shown.len() {
            links.push(format!(
                "{} more",
                number((reached.len() - shown.len()) as u64)
            ));
        }
        parts.push(format!("reaches {}", links.join(", ")));
    }
    let mut owners = impact.owners.clone();
    owners.retain(|owner| !shown.iter().any(|it| it.owner.as_ref() == Some(owner)));
    parts.extend(impact.consequences(&owners).iter().map(|it| prose(it)));
    parts.extend(impact.location.iter().map(|it| place(&report.about, it)));
    parts.join(" · ")
}

/// Its name as a link, and its owner.
pub fn exposure(exposure: &Exposure) -> String {
    let mut text = prose(&name(&exposure.name));
    if let Some(url) = exposure.url.as_deref().and_then(destination) {
        text = format!("[{text}]({url})");
    }
    match &exposure.owner {
        Some(owner) => format!("{text} ({})", prose(&name(owner))),
        None => text,
    }
}
