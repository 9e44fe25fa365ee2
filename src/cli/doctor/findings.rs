//! Prints what `doctor` finds, as it finds it.

use std::io::Write;

use crate::error::{Error, Result};
use crate::report::inert;
use crate::secrets::Secrets;
use crate::words::count;

#[derive(Default)]
pub struct Findings {
    failures: u64,
    warnings: u64,
}

impl Findings {
    pub fn pass(&mut self, topic: &str, text: &str) {
        print("ok", topic, text, &[]);
    }

    pub fn skip(&mut self, topic: &str, reason: &str) {
        print("skip", topic, reason, &[]);
    }

    /// A check would work, though not as well or as safely as it could.
    pub fn warn(&mut self, topic: &str, text: &str, fixes: &[String]) {
        self.warnings += 1;
        print("WARN", topic, text, fixes);
    }

    /// A check would stop, or could give a wrong verdict.
    pub fn fail_with(&mut self, topic: &str, text: &str, fixes: &[String]) {
        self.failures += 1;
        print("FAIL", topic, text, fixes);
    }

    pub fn fail(&mut self, topic: &str, error: &Error) {
        let text = match error.trace.first() {
            Some(place) => format!("{} ({place})", error.message),
            None => error.message.clone(),
        };
        self.fail_with(topic, &text, error.help.as_slice());
    }

    pub fn tell(&mut self, topic: &str, result: Result<String>) {
        if let Some(text) = self.require(topic, result) {
            self.pass(topic, &text);
        }
    }

    /// The value, or else nothing and a printed failure.
    pub fn require<T>(&mut self, topic: &str, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.fail(topic, &error)).ok()
    }

    /// Prints the totals, and returns the exit status.
    pub fn finish(self) -> u8 {
        let failures = count(self.failures, "failure");
        let warnings = count(self.warnings, "warning");
        print_line(&format!("\n{failures}, {warnings}."));
        u8::from(self.failures > 0)
    }
}

fn print(mark: &str, topic: &str, text: &str, fixes: &[String]) {
    let safe = |text: &str| {
        let text = Secrets::known().scrub(text);
        inert(&text.lines().map(str::trim).collect::<Vec<_>>().join(" "))
    };
    print_line(&format!("{mark:<5} {topic:<11} {}", safe(text)));
    for (index, fix) in fixes.iter().enumerate() {
        let label = if index == 0 { "fix:" } else { "" };
        print_line(&format!("{label:>17} {}", safe(fix)));
    }
}

fn print_line(line: &str) {
    // A reader that has gone, such as `head`, is no error.
    writeln!(std::io::stdout(), "{line}").ok();
}
