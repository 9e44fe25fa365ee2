//! Signs of life on standard error while an engine works.

use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use parking_lot::Mutex;

use super::escape::{inert, visible};
use crate::engine::Progress;
use crate::outcome::{NodeResult, Status};
use crate::project::Project;
use crate::revision::Revision;
use crate::words::number;

/// A progress bar on a terminal; elsewhere, a plain line every few seconds. The bar goes when this is dropped.
pub fn progress(head: &Revision) -> Box<dyn Progress + '_> {
    let bar = std::io::stderr().is_terminal().then(|| {
        let style = ProgressStyle::with_template("{spinner} {bar:30.cyan/dim} {wide_msg}");
        let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
        bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("━━─"));
        bar.enable_steady_tick(Duration::from_millis(100));
        bar
    });
    let tally = Mutex::new(Tally { expected: 0, done: 0, failing: 0, last_shown: Instant::now() });
    Box::new(Meter { project: &head.project, bar, tally })
}

struct Meter<'a> {
    project: &'a Project,
    bar: Option<ProgressBar>,
    tally: Mutex<Tally>,
}

struct Tally {
    expected: u64,
    done: u64,
    failing: u64,
    last_shown: Instant,
}

impl Progress for Meter<'_> {
    fn expect(&self, results: usize) {
        let mut tally = self.tally.lock();
        tally.expected += results as u64;
        self.bar.iter().for_each(|bar| bar.set_length(tally.expected));
    }

    fn finished(&self, result: &NodeResult) {
        let mut tally = self.tally.lock();
        tally.done += 1;
        tally.failing += u64::from(result.status >= Status::Fail);
        let pause = if self.bar.is_some() { Duration::from_millis(50) } else { Duration::from_secs(10) };
        if tally.last_shown.elapsed() < pause {
            return;
        }
        tally.last_shown = Instant::now();
        let (done, expected, failing) = (number(tally.done), number(tally.expected), number(tally.failing));
        let latest = inert(&visible(&self.project[result.node].label()));
        let line = format!("{done} of {expected} done · {failing} failing · {latest}");
        match &self.bar {
            Some(bar) => {
                bar.set_position(tally.done);
                bar.set_message(line);
            }
            None => drop(writeln!(std::io::stderr(), "{line}")),
        }
    }
}
