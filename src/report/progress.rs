//! Signs of life on standard error while an engine works.

use std::io::{IsTerminal, Write};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use parking_lot::Mutex;

use super::escape::{inert, visible};
use crate::job::Progress;
use crate::outcome::{NodeResult, Status};
use crate::project::{Node, Project};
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
    let tally = Arc::new(Mutex::new(Tally::new(bar)));
    if !has_bar {
        let tally = Arc::downgrade(&tally);
        thread::spawn(move || log_while_running(&tally));
    }
    Box::new(Meter {
        project: &head.project,
        tally,
    })
}

/// Logs by the clock and not by results, so that one long query is no silence.
fn log_while_running(tally: &Weak<Mutex<Tally>>) {
    let started = Instant::now();
    loop {
        thread::sleep(BETWEEN_LOG_LINES);
        let Some(tally) = tally.upgrade() else {
            return;
        };
        let line = tally.lock().line();
        // With standard error closed there is nobody to tell.
        writeln!(
            std::io::stderr(),
            "{} s · {line}",
            started.elapsed().as_secs()
        )
        .ok();
    }
}

struct Meter<'a> {
    project: &'a Project,
    tally: Arc<Mutex<Tally>>,
}

impl Progress for Meter<'_> {
    fn expect(&self, results: usize) {
        self.tally.lock().expect(results as u64);
    }

    fn building(&self, node: &Node, is_running: bool) {
        self.tally.lock().building(node.label(), is_running);
    }

    fn finished(&self, result: &NodeResult) {
        let name = self.project[result.node].label();
        self.tally.lock().add(result.status, name);
    }
}

struct Tally {
    bar: Option<ProgressBar>,
    expected: u64,
    done: u64,
    failing: u64,
    /// The builds that are running, oldest first.
    building: Vec<String>,
    last_done: Option<String>,
}

impl Tally {
    fn new(bar: Option<ProgressBar>) -> Self {
        Self {
            bar,
            expected: 0,
            done: 0,
            failing: 0,
            building: Vec::new(),
            last_done: None,
        }
    }

    fn expect(&mut self, results: u64) {
        self.expected += results;
        self.redraw();
    }

    fn building(&mut self, name: String, is_running: bool) {
        if is_running {
            self.building.push(name);
        } else if let Some(place) = self.building.iter().rposition(|other| *other == name) {
            self.building.remove(place);
        }
        self.redraw();
    }

    fn add(&mut self, status: Status, name: String) {
        self.done += 1;
        self.failing += u64::from(status >= Status::Fail);
        self.last_done = Some(name);
        self.redraw();
    }

    /// The bar hears of every event, since any of them may be the last before a long query.
    fn redraw(&self) {
        if let Some(bar) = &self.bar {
            bar.set_length(self.expected);
            bar.set_position(self.done);
            bar.set_message(self.line());
        }
    }

    fn line(&self) -> String {
        let activity = match (self.building.first(), &self.last_done) {
            (Some(oldest), _) => format!(" · building: {oldest}"),
            (None, Some(name)) => format!(" · last: {name}"),
            (None, None) => String::new(),
        };
        self.counts() + &inert(&visible(&activity))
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
        tally.add(Status::Fail, "a".to_owned());
        tally.add(Status::Pass, "b".to_owned());
        assert_eq!(
            (bar.position(), &*bar.message()),
            (2, "2 of 3 done · 1 failing · last: b")
        );
        tally.building("c".to_owned(), true);
        tally.building("d".to_owned(), true);
        assert_eq!(bar.message(), "2 of 3 done · 1 failing · building: c");
        tally.building("c".to_owned(), false);
        assert_eq!(bar.message(), "2 of 3 done · 1 failing · building: d");
    }
}
