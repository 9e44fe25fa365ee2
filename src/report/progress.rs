//! Signs of life on standard error while an engine works.

use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use parking_lot::Mutex;

use super::escape::{inert, visible};
use crate::job::Progress;
use crate::outcome::{NodeResult, Status};
use crate::project::Project;
use crate::revision::Revision;
use crate::words::number;

const BETWEEN_LOG_LINES: Duration = Duration::from_secs(10);

/// A progress bar on a terminal; elsewhere, a plain line every few seconds. The bar goes when this is dropped.
pub fn progress(head: &Revision) -> Box<dyn Progress + '_> {
    // A bar would be torn by the lines of the log.
    let has_bar = std::io::stderr().is_terminal() && !tracing::enabled!(tracing::Level::INFO);
    let bar = has_bar.then(|| {
        let style =
            ProgressStyle::with_template("{spinner} {bar:20.cyan/dim} {elapsed} · {wide_msg}");
        let bar = ProgressBar::no_length()
            .with_finish(ProgressFinish::AndClear)
            .with_message("starting");
        bar.set_style(
            style
                .unwrap_or_else(|_| ProgressStyle::default_bar())
                .progress_chars("━━─"),
        );
        bar.enable_steady_tick(Duration::from_millis(100));
        bar
    });
    Box::new(Meter {
        project: &head.project,
        tally: Mutex::new(Tally::new(bar)),
    })
}

struct Meter<'a> {
    project: &'a Project,
    tally: Mutex<Tally>,
}

impl Progress for Meter<'_> {
    fn expect(&self, results: usize) {
        self.tally.lock().expect(results as u64);
    }

    fn finished(&self, result: &NodeResult) {
        self.tally
            .lock()
            .add(result.status, || self.project[result.node].label());
    }
}

struct Tally {
    bar: Option<ProgressBar>,
    expected: u64,
    done: u64,
    failing: u64,
    last_logged: Instant,
}

impl Tally {
    fn new(bar: Option<ProgressBar>) -> Self {
        Self {
            bar,
            expected: 0,
            done: 0,
            failing: 0,
            last_logged: Instant::now(),
        }
    }

    fn expect(&mut self, results: u64) {
        self.expected += results;
        if let Some(bar) = &self.bar {
            bar.set_length(self.expected);
            bar.set_message(self.counts());
        }
    }

    fn add(&mut self, status: Status, name: impl FnOnce() -> String) {
        self.done += 1;
        self.failing += u64::from(status >= Status::Fail);
        // The bar hears of every result, since any of them may be the last before a long query.
        if self.bar.is_none() && self.last_logged.elapsed() < BETWEEN_LOG_LINES {
            return;
        }
        let line = format!("{} · last: {}", self.counts(), inert(&visible(&name())));
        if let Some(bar) = &self.bar {
            bar.set_position(self.done);
            bar.set_message(line);
        } else {
            self.last_logged = Instant::now();
            let _ = writeln!(std::io::stderr(), "{line}");
        }
    }

    fn counts(&self) -> String {
        format!(
            "{} of {} done · {} failing",
            number(self.done),
            number(self.expected),
            number(self.failing)
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bar_is_never_behind() {
        let bar = ProgressBar::hidden();
        let mut tally = Tally::new(Some(bar.clone()));
        tally.expect(3);
        assert_eq!(bar.message(), "0 of 3 done · 0 failing");
        tally.add(Status::Fail, || "a".to_owned());
        tally.add(Status::Pass, || "b".to_owned());
        assert_eq!(
            (bar.position(), &*bar.message()),
            (2, "2 of 3 done · 1 failing · last: b")
        );
    }
}
