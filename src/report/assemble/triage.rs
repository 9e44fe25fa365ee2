//! What a team says of a failure in `meta`: who owns it, and whether it is muted.

use jiff::civil::Date;

use crate::data::Data;
use crate::project::{Node, Project};
use crate::report::{Detail, Mute};

/// Applies `meta.rowcall.mute`. One that has ended, or is incomplete, mutes nothing and says why.
pub fn mute(node: &Node, today: Date, detail: &mut Detail) {
    let Some(setting) = node.mute() else { return };
    let reason = setting
        .get("reason")
        .map(Data::to_string)
        .filter(|reason| !reason.trim().is_empty());
    let until = setting.get("until").and_then(|until| match until {
        Data::Date(date) => Some(*date),
        Data::DateTime(moment, _) => Some(moment.date()),
        other => other.as_str()?.trim().parse().ok(),
    });
    match reason.zip(until) {
        Some((reason, until)) if today <= until => detail.mute = Some(Mute { reason, until }),
        Some((reason, until)) => detail
            .notes
            .push(format!("Its mute ended on {until}: {reason}")),
        None => detail.notes.push(
            "Its mute is ignored: it needs a `reason`, and an `until` date as YYYY-MM-DD".into(),
        ),
    }
}

/// The node's own `meta.owner` or `meta.owners`, or else those of the models that it tests.
pub fn owners(project: &Project, node: &Node) -> Vec<String> {
    let own = declared_owners(node);
    if !own.is_empty() || !node.is_test() {
        return own;
    }
    let tested = node
        .subject()
        .map_or_else(|| node.parents.clone(), |subject| vec![subject]);
    let owners: indexmap::IndexSet<String> = tested
        .iter()
        .flat_map(|id| declared_owners(&project[*id]))
        .collect();
    owners.into_iter().collect()
}

fn declared_owners(node: &Node) -> Vec<String> {
    let declared = ["owner", "owners"]
        .into_iter()
        .filter_map(|key| node.meta.get(key))
        .flat_map(Data::items);
    declared
        .filter_map(|owner| {
            owner
                .get("name")
                .or(owner.get("email"))
                .unwrap_or(owner)
                .as_str()
        })
        .map(str::to_owned)
        .collect()
}
