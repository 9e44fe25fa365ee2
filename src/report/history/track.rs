//! The recent past of one test, and how a new result compares with it.

use jiff::Timestamp;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

use super::{Change, ChangeKind};
use crate::outcome::Status;
use crate::report::{Baseline, Entry};
use crate::words::{count, name, number};

/// How many runs a test is remembered for, once it passes or is no longer run.
const RUNS_REMEMBERED: usize = 10;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Track {
    pub name: String,
    owners: Vec<String>,
    /// Its last statuses, the oldest first.
    recent: Vec<Status>,
    /// The first of the runs in a row in which it has not passed, and how many those are.
    failing_since: Option<Timestamp>,
    failing_runs: u64,
    /// What it last found, unless it has passed since. A run in which it could not run leaves this as it is.
    found: Option<Found>,
    /// Whether its last result would have failed the run, had it been new.
    pub alarming: bool,
    /// In how many whole runs in a row it has had no part.
    absences: usize,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Found {
    status: Status,
    /// dbt's count.
    failures: Option<u64>,
    failing_rows: Option<u64>,
    muted: bool,
}

impl Found {
    fn of(entry: &Entry) -> Self {
        Self {
            status: entry.status,
            failures: entry.failures.map(i64::unsigned_abs),
            failing_rows: entry.detail.as_ref().and_then(|it| it.failing_rows),
            muted: entry.is_muted(),
        }
    }

    /// The label of this against `before`, and what differs, in words.
    fn compare(self, before: Self) -> (Baseline, Option<String>) {
        if before.muted && !self.muted {
            return (Baseline::New, Some("no longer muted".to_owned()));
        }
        if self.status > before.status {
            return (Baseline::Worse, Some("only a warning before".to_owned()));
        }
        let rows = self.failing_rows.zip(before.failing_rows);
        let failures = self.failures.zip(before.failures);
        match (rows, failures) {
            (Some((now, then)), _) if now > then => {
                (Baseline::Worse, Some(format!("up from {}", number(then))))
            }
            (_, Some((now, then))) if now > then => {
                let words = format!("its count is up from {}", number(then));
                (Baseline::Worse, Some(words))
            }
            (Some((now, then)), _) if now < then => {
                let words = format!("down from {}", number(then));
                (Baseline::Existing, Some(words))
            }
            _ => (Baseline::Existing, None),
        }
    }
}

impl Track {
    /// Adds a result and labels it. The result comes unlabelled, so its `fails_run` is that of a new failure.
    pub fn record(&mut self, entry: &mut Entry, now: Timestamp) -> Option<Change> {
        let last_status = self.recent.last().copied().unwrap_or(Status::Pass);
        let was_alarming = std::mem::replace(&mut self.alarming, entry.fails_run);
        self.name.clone_from(&entry.name);
        let was_absent = std::mem::take(&mut self.absences) > 0;
        self.recent.push(entry.status);
        let forgotten = self.recent.len().saturating_sub(RUNS_REMEMBERED);
        self.recent.drain(..forgotten);

        if entry.status == Status::Pass {
            self.failing_since = None;
            self.failing_runs = 0;
            self.found = None;
            entry.baseline = (last_status != Status::Pass).then_some(Baseline::Fixed);
            let sentence = format!("{} passes again", name(&entry.name));
            return was_alarming
                .then(|| self.change(ChangeKind::Fixed, &entry.unique_id, sentence));
        }
        self.record_failure(entry, now);
        let kind = match entry.baseline {
            _ if !self.alarming && !was_alarming => return None,
            _ if !self.alarming => ChangeKind::Eased,
            Some(Baseline::New) => ChangeKind::New,
            Some(Baseline::Worse) => ChangeKind::Worse,
            _ if !was_alarming || was_absent => ChangeKind::New,
            _ if entry.status > last_status => ChangeKind::Worse,
            _ if entry.status < last_status => ChangeKind::Eased,
            _ => return None,
        };
        let sentence = match entry.status {
            _ if entry.is_muted() => format!("{} is muted", name(&entry.name)),
            Status::Warn if !self.alarming => format!("{} only warns now", name(&entry.name)),
            _ => entry.sentence(),
        };
        Some(self.change(kind, &entry.unique_id, sentence))
    }

    /// An error gets no label, since it fails the run however old it is.
    fn record_failure(&mut self, entry: &mut Entry, now: Timestamp) {
        let since = *self.failing_since.get_or_insert(now);
        self.failing_runs = self.failing_runs.saturating_add(1);
        let mut words = Vec::new();
        if entry.status != Status::Error {
            let found = Found::of(entry);
            let (label, difference) = match self.found.replace(found) {
                Some(before) => found.compare(before),
                None => (Baseline::New, None),
            };
            entry.baseline = Some(label);
            words.extend(difference);
        }
        if self.failing_runs == 1 {
            words.push("new in this run".to_owned());
        } else {
            words.push(format!(
                "failing since {} ({})",
                Offset::UTC.to_datetime(since).date(),
                count(self.failing_runs, "run")
            ));
        }
        if self.comes_and_goes() {
            let failed = self.recent.iter().filter(|it| **it != Status::Pass).count();
            let runs = self.recent.len();
            words.push(format!(
                "comes and goes, in {failed} of its last {runs} runs"
            ));
        }
        let detail = entry.detail.get_or_insert_default();
        detail.comparison = Some(words.join(" · "));
        self.owners.clone_from(&detail.owners);
    }

    /// Notes a whole run that did not include it. That is a change the first time, if it was failing.
    pub fn record_absence(&mut self, unique_id: &str) -> Option<Change> {
        self.absences = self.absences.saturating_add(1);
        if self.absences > 1 || !self.alarming {
            return None;
        }
        let sentence = format!("{} was failing", name(&self.name));
        Some(self.change(ChangeKind::Gone, unique_id, sentence))
    }

    /// Whether it has lately failed, passed and failed again.
    pub fn comes_and_goes(&self) -> bool {
        let spells = self.recent.split(|status| *status == Status::Pass);
        self.absences == 0 && spells.filter(|spell| !spell.is_empty()).count() > 1
    }

    pub fn is_worth_keeping(&self) -> bool {
        self.absences < RUNS_REMEMBERED && self.recent.iter().any(|it| *it != Status::Pass)
    }

    fn change(&self, kind: ChangeKind, unique_id: &str, sentence: String) -> Change {
        Change {
            kind,
            unique_id: Some(unique_id.to_owned()),
            sentence,
            owners: self.owners.clone(),
        }
    }
}
