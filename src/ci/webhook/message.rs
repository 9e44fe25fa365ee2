//! What one channel is told of a run. It holds no row values and no error text.

use std::collections::BTreeSet;

use super::Channel;
use crate::report::{Change, ChangeKind, Entry, Report, Verdict, inert};
use crate::words::{count, list, number, shortened};

/// The items that are spelt out in a list.
const MOST_ITEMS: usize = 5;
const MOST_OWNERS: usize = 10;
const LONGEST_LINE: usize = 300;

pub struct Message<'a> {
    pub icon: &'static str,
    pub title: String,
    pub sections: Vec<Section>,
    pub owners: Vec<String>,
    pub changes: Vec<&'a Change>,
}

/// Sentences in which backticks mark names.
pub struct Section {
    pub heading: Option<&'static str>,
    pub items: Vec<String>,
}

impl<'a> Message<'a> {
    /// There is none if the channel has nothing to learn.
    pub fn new(report: &'a Report, channel: &Channel) -> Option<Self> {
        let failing = failing(report, channel);
        let mut faults = Vec::new();
        if channel.hears_of_the_run {
            faults.extend(report.faults().into_iter().map(|fault| fault.sentence));
        } else {
            let impacts = report.impacts.iter();
            let own = impacts.filter(|it| it.fails_run && channel.gets(&it.owners));
            faults.extend(own.map(|impact| impact.sentence()));
        }
        let has_stopped = report.verdict == Verdict::Error;
        let failures = failing.len() + faults.len();
        let changes = changes(report, channel);
        let is_due = match &report.history {
            Some(history) => !changes.is_empty() || history.missed_by.contains(&channel.variable),
            None => failures > 0 || (has_stopped && channel.hears_of_the_run),
        };
        if !is_due {
            return None;
        }

        let mut sections = Vec::new();
        for group in changes.chunk_by(|a, b| a.kind == b.kind) {
            let sentences = group.iter().map(|change| change.sentence.clone());
            sections.extend(Section::new(Some(heading(group[0].kind)), sentences));
        }
        faults.retain(|fault| changes.iter().all(|change| change.sentence != *fault));
        let unchanged = faults.into_iter().chain(unchanged(&failing, &changes));
        let heading = report.history.is_some().then_some("Still failing");
        sections.extend(Section::new(heading, unchanged));

        let owners = owners(report, &changes, channel);
        Some(Self {
            icon: match failures {
                _ if has_stopped => "🛑",
                0 => "✅",
                _ => "❌",
            },
            title: line(&title(report, channel, failures)),
            sections,
            owners: owners.into_iter().take(MOST_OWNERS).map(line).collect(),
            changes,
        })
    }

    pub fn owners_line(&self) -> Option<String> {
        let owners = list(&self.owners, MOST_OWNERS);
        (!owners.is_empty()).then(|| line(&format!("Owners: {owners}")))
    }
}

impl Section {
    fn new(heading: Option<&'static str>, sentences: impl Iterator<Item = String>) -> Option<Self> {
        let all: Vec<_> = sentences.collect();
        let mut items: Vec<_> = all.iter().take(MOST_ITEMS).map(|it| line(it)).collect();
        if all.len() > MOST_ITEMS {
            let rest = (all.len() - MOST_ITEMS) as u64;
            items.push(format!("and {} more", number(rest)));
        }
        (!items.is_empty()).then_some(Self { heading, items })
    }
}

/// The channel's results that fail the run, or would if they were new.
fn failing<'a>(report: &'a Report, channel: &Channel) -> Vec<&'a Entry> {
    let mut failing = Vec::new();
    for entry in &report.results {
        let fails = match &report.history {
            Some(history) => history.is_alarming(entry),
            None => entry.fails_run,
        };
        let detail = entry.detail.as_ref();
        if fails && detail.is_some_and(|detail| channel.gets(&detail.owners)) {
            failing.push(entry);
        }
    }
    failing
}

fn changes<'a>(report: &'a Report, channel: &Channel) -> Vec<&'a Change> {
    let all = report.history.iter().flat_map(|history| &history.changes);
    all.filter(|change| match change.unique_id {
        Some(_) => channel.gets(&change.owners),
        None => channel.hears_of_the_run,
    })
    .collect()
}

/// The sentences of the failures that are not among the changes. One that follows from another is left to that one.
fn unchanged(failing: &[&Entry], changes: &[&Change]) -> Vec<String> {
    let changed = changes.iter().filter_map(|it| it.unique_id.as_deref());
    let changed: BTreeSet<&str> = changed.collect();
    let ids: BTreeSet<&str> = failing.iter().map(|entry| &*entry.unique_id).collect();
    let mut sentences = Vec::new();
    for entry in failing {
        let is_effect = entry.caused_by().is_some_and(|cause| ids.contains(cause));
        if !is_effect && !changed.contains(&*entry.unique_id) {
            sentences.push(entry.sentence());
        }
    }
    sentences
}

fn owners<'a>(report: &'a Report, changes: &[&'a Change], channel: &Channel) -> BTreeSet<&'a str> {
    let mut owners = report.owners();
    for change in changes {
        owners.extend(change.owners.iter().map(String::as_str));
    }
    owners.retain(|owner| channel.owners.is_empty() || channel.is_for(owner));
    owners
}

/// An owner's title counts only the owner's failures.
fn title(report: &Report, channel: &Channel, failures: usize) -> String {
    let mut title = format!("rowcall {}", report.about.command);
    if let Some(project) = &report.about.project {
        title += &format!(" on {project}");
    }
    let state = match failures {
        _ if channel.owners.is_empty() || report.verdict == Verdict::Error => report.headline(),
        0 => "nothing of yours fails".to_owned(),
        _ => format!("{} of yours", count(failures as u64, "failure")),
    };
    format!("{title}: {state}")
}

fn heading(kind: ChangeKind) -> &'static str {
    match kind {
        ChangeKind::New => "New",
        ChangeKind::Worse => "Worse",
        ChangeKind::Fixed => "Fixed",
        ChangeKind::Eased => "Less pressing",
        ChangeKind::Gone => "No longer run",
    }
}

pub fn line(text: &str) -> String {
    shortened(&inert(text).replace('\n', " "), LONGEST_LINE)
}
