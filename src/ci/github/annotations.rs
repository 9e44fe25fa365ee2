//! Workflow commands that put each failure beside its line in the pull request.

use std::io::{Write, stdout};

use crate::error::Location;
use crate::report::{Entry, Report, inert};

/// The runner keeps ten of each level from a step. Two warnings are left for the comment and the webhook.
const LEVELS: [(Level, usize); 2] = [(Level::Error, 10), (Level::Warning, 8)];
/// Well within the 4,096 characters at which the runner cuts a message.
const LONGEST_TEXT: usize = 1_000;

#[derive(Clone, Copy, PartialEq)]
enum Level {
    Error,
    Warning,
    Notice,
}

struct Annotation<'a> {
    level: Level,
    title: &'a str,
    place: Option<&'a Location>,
    text: String,
}

pub fn print(report: &Report) {
    let all = annotations(report);
    let mut left_out = 0;
    for (level, most) in LEVELS {
        let mut of_level = all.iter().filter(|annotation| annotation.level == level);
        of_level
            .by_ref()
            .take(most)
            .for_each(|annotation| annotation.print(&report.about.folder));
        left_out += of_level.count();
    }
    if left_out > 0 {
        Annotation::unplaced(
            Level::Notice,
            format!("{left_out} more are in the job summary."),
        )
        .print("");
    }
}

pub fn warning(text: &str) {
    Annotation::unplaced(Level::Warning, text.to_owned()).print("");
}

/// The most pressing first. A failure that follows from another is left to that one.
fn annotations(report: &Report) -> Vec<Annotation<'_>> {
    let faults = report.faults().into_iter().map(|fault| Annotation {
        level: Level::Error,
        title: fault.subject,
        place: fault.location,
        text: fault.sentence,
    });
    let results = report
        .results
        .iter()
        .filter(|entry| entry.found_something() && entry.caused_by().is_none());
    let fatal = report.error.iter().map(|error| Annotation {
        place: error.trace.first(),
        ..Annotation::unplaced(Level::Error, error.to_string())
    });
    fatal
        .chain(faults)
        .chain(results.map(Annotation::of_entry))
        .collect()
}

impl<'a> Annotation<'a> {
    fn unplaced(level: Level, text: String) -> Self {
        Self {
            level,
            title: "rowcall",
            place: None,
            text,
        }
    }

    fn of_entry(entry: &'a Entry) -> Self {
        let error = entry
            .detail
            .as_ref()
            .and_then(|detail| detail.error.as_ref());
        Self {
            level: if entry.fails_run {
                Level::Error
            } else {
                Level::Warning
            },
            title: &entry.name,
            place: Some(entry.place()),
            text: entry.sentence()
                + &error
                    .map(|error| format!("\n{}", error.message))
                    .unwrap_or_default(),
        }
    }

    /// `folder` leads from the repository's root to the project.
    fn print(&self, folder: &str) {
        let level = match self.level {
            Level::Error => "error",
            Level::Warning => "warning",
            Level::Notice => "notice",
        };
        let place = self.place.filter(|place| !place.file.is_empty());
        let place = place.map(|at| {
            format!(
                "file={},line={},",
                property(&format!("{folder}{}", at.file)),
                at.line
            )
        });
        let (place, title, text) = (
            place.unwrap_or_default(),
            property(self.title),
            message(&self.text),
        );
        // Nobody is left to tell if the log has been closed.
        writeln!(stdout(), "::{level} {place}title={title}::{text}").ok();
    }
}

fn message(text: &str) -> String {
    let text: String = text.chars().take(LONGEST_TEXT).collect();
    text.lines()
        .map(|line| inert(line).replace('%', "%25"))
        .collect::<Vec<_>>()
        .join("%0A")
}

fn property(text: &str) -> String {
    message(text).replace(':', "%3A").replace(',', "%2C")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_end_its_command_or_start_another() {
        assert_eq!(message("100%0A\nnext"), "100%250A%0Anext");
        assert_eq!(property("a,b: c"), "a%2Cb%3A c");
        let text = message("x ##[error]y\r::error::z");
        assert!(!text.contains("##[") && !text.contains('\r'), "{text}");
    }
}
