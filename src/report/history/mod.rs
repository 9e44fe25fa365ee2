//! What a scheduled run remembers of the runs before it.
//!
//! `--previous` names an earlier results.json. Each result is labelled against it, and the new [`History`] goes into
//! this run's results.json, so that one file carries all that the next run needs. The webhook posts its `changes`.

#[cfg(test)]
mod tests;
mod track;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::track::Track;
use super::{Baseline, Entry, Report};
use crate::outcome::Status;
use crate::secrets::Secrets;
use crate::words::{name, names};

/// The names in one sentence of the report.
const MOST_NAMED: usize = 10;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct History {
    /// What is otherwise than in the previous run, the most pressing first.
    pub changes: Vec<Change>,
    /// Whatever has failed lately, by unique id.
    tests: BTreeMap<String, Track>,
    /// The sentences of the findings that fail the run.
    faults: BTreeSet<String>,
    /// Whether the run could not do its job.
    stopped: bool,
    /// The variables of the webhooks that the previous run could not reach.
    pub missed_by: Vec<String>,
    /// The same for this run.
    pub undelivered: Vec<String>,
}

/// Something that began or ceased to fail the run, or that fails it otherwise now.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub kind: ChangeKind,
    /// Absent if it is about the run as a whole.
    pub unique_id: Option<String>,
    /// It holds no row values and no error text.
    pub sentence: String,
    pub owners: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    New,
    Worse,
    Fixed,
    /// It only warns now, is muted, or can run again and fails as before.
    Eased,
    /// It failed, and is no longer run.
    Gone,
}

/// The run before this one.
#[derive(Clone, Debug, Default)]
pub struct Previous {
    history: History,
    /// Why nothing is known of it.
    trouble: Option<String>,
}

impl Previous {
    /// Reads a results.json, or the one in a folder. If that fails, the report says so and every failure is new.
    pub fn read(path: &Path) -> Self {
        let file = if path.is_dir() {
            path.join("results.json")
        } else {
            path.to_owned()
        };
        let trouble = match Report::read(&file) {
            Ok(report) => {
                return Self {
                    history: History::of_saved(report, &file),
                    trouble: None,
                };
            }
            Err(_) if !file.exists() => format!(
                "There are no previous results at {}, so every failure is new.",
                name(&file.to_string_lossy())
            ),
            Err(error) => format!(
                "The previous results cannot be read, so every failure is new: {}.",
                error.message
            ),
        };
        Self {
            history: History::default(),
            trouble: Some(trouble),
        }
    }

    /// This run's history, before any result.
    pub(super) fn next(&self) -> History {
        History {
            missed_by: self.history.undelivered.clone(),
            ..History::default()
        }
    }

    /// Labels the results. `fails_run` says whether a result fails the run, given its label.
    pub(super) fn label<'a>(
        &self,
        results: impl Iterator<Item = &'a mut Entry>,
        now: Timestamp,
        fails_run: impl Fn(&Entry) -> bool,
    ) -> History {
        let mut history = self.next();
        for entry in results {
            let before = self.history.tests.get(&entry.unique_id);
            if entry.status == Status::Skipped || (entry.status == Status::Pass && before.is_none())
            {
                continue;
            }
            let mut track = before.cloned().unwrap_or_default();
            let change = track.record(entry, now);
            entry.fails_run = fails_run(entry);
            history.changes.extend(change);
            history.tests.insert(entry.unique_id.clone(), track);
        }
        history
    }

    /// Completes what [`label`](Self::label) began, and puts it in the report.
    pub(super) fn conclude(&self, mut history: History, report: &mut Report) {
        let before = &self.history;
        history.stopped = report.error.is_some();
        let gone = history.carry_over(before, report);
        history.tests.retain(|_, track| track.is_worth_keeping());
        history.compare_run(before, report);
        history.changes.sort_by_key(|change| change.kind);

        let trouble = self.trouble.as_ref();
        let mut notes = Vec::from_iter(trouble.map(|text| Secrets::known().scrub_long(text)));
        notes.extend(history.notes(report, &gone));
        report.notes.splice(0..0, notes);
        report.history = Some(history);
    }
}

impl History {
    /// A run without `--previous` saved no history, so its results are the first entries of one.
    fn of_saved(mut report: Report, file: &Path) -> Self {
        if let Some(history) = report.history.take() {
            return history;
        }
        // 0.1.0 did not record when it ran.
        let time = (report.about.started_at)
            .or_else(|| last_written(file))
            .unwrap_or_else(Timestamp::now);
        for entry in &mut report.results {
            // `--fail-on new` may have let it through.
            entry.fails_run |= entry.status == Status::Fail && !entry.is_muted();
        }
        let results = report.results.iter_mut();
        let tracked = Previous::default().label(results, time, |entry| entry.fails_run);
        Self {
            stopped: report.error.is_some(),
            faults: faults_of(&report),
            ..tracked
        }
    }

    /// Keeps the tracks of what did not run, since it is not known to be fixed. Gives the names of the failing tests
    /// that have just dropped out of the run.
    fn carry_over(&mut self, before: &Self, report: &Report) -> Vec<String> {
        let results = report.results.iter();
        let present: BTreeSet<&str> = results.map(|entry| &*entry.unique_id).collect();
        let mut gone = Vec::new();
        for (id, track) in &before.tests {
            if self.tests.contains_key(id) {
                continue;
            }
            let mut track = track.clone();
            if !self.stopped
                && !present.contains(id.as_str())
                && let Some(change) = track.record_absence(id)
            {
                gone.push(track.name.clone());
                self.changes.push(change);
            }
            self.tests.insert(id.clone(), track);
        }
        gone
    }

    /// Adds the changes that are about no single result.
    fn compare_run(&mut self, before: &Self, report: &Report) {
        let mut changes = Vec::new();
        if self.stopped {
            self.faults.clone_from(&before.faults);
            if !before.stopped {
                changes.push((ChangeKind::New, "rowcall could not do its job".to_owned()));
            }
        } else {
            self.faults = faults_of(report);
            if before.stopped {
                changes.push((ChangeKind::Fixed, "rowcall can do its job again".to_owned()));
            }
        }
        for fault in self.faults.difference(&before.faults) {
            changes.push((ChangeKind::New, fault.clone()));
        }
        for fault in before.faults.difference(&self.faults) {
            changes.push((ChangeKind::Fixed, fault.clone()));
        }
        let changes = changes.into_iter().map(|(kind, sentence)| Change {
            kind,
            unique_id: None,
            sentence,
            owners: Vec::new(),
        });
        self.changes.splice(0..0, changes);
    }

    /// What the failures themselves do not tell.
    fn notes(&self, report: &Report, gone: &[String]) -> Vec<String> {
        let mut fixed = Vec::new();
        for entry in &report.results {
            if entry.baseline == Some(Baseline::Fixed) {
                fixed.push(entry.name.clone());
            }
        }
        let mut flaky = Vec::new();
        for track in self.tests.values() {
            if track.comes_and_goes() {
                flaky.push(track.name.clone());
            }
        }
        let mut notes = Vec::new();
        for (heading, tests) in [
            ("Fixed since the previous run", &fixed[..]),
            ("Failures that come and go", &flaky),
            ("Failed before, and no longer run", gone),
        ] {
            if !tests.is_empty() {
                notes.push(format!("{heading}: {}.", names(tests, MOST_NAMED)));
            }
        }
        notes
    }

    /// Whether this result would fail the run if it were new.
    pub fn is_alarming(&self, entry: &Entry) -> bool {
        let track = self.tests.get(&entry.unique_id);
        entry.found_something() && track.is_some_and(|track| track.alarming)
    }
}

fn faults_of(report: &Report) -> BTreeSet<String> {
    let findings = report.findings.iter().filter(|finding| finding.fails_run);
    findings.map(|finding| finding.sentence.clone()).collect()
}

fn last_written(file: &Path) -> Option<Timestamp> {
    file.metadata().ok()?.modified().ok()?.try_into().ok()
}
