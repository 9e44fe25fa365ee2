//! The log that `-v` and `-vv` write to standard error.
//!
//! Other modules only use `tracing`: `info` events and spans for steps, `debug` events for details, and the targets
//! below. This module masks each line, by one rule for every audience. Without `-v` nothing here runs.

mod withheld;

use std::fmt::{self, Write as _};
use std::io::Write as _;
use std::time::Instant;

use parking_lot::RwLock;
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

use self::withheld::Withheld;
use crate::project::Project;
use crate::report::{inert, words_of_project};
use crate::secrets::Secrets;

/// A statement, in a field `sql` or as the message, which may start with the time that it took.
const STATEMENT: &str = "rowcall::sql";
/// A value that a template read from the database. It is never printed, and its words are hidden from then on.
const VALUE_READ: &str = "rowcall::value_read";
/// The text of a database's error. It is never printed, and what it may quote is hidden from then on.
const DATABASE_ERROR: &str = "rowcall::database_error";

static WITHHELD: RwLock<Withheld> = RwLock::new(Withheld::new());

/// Turns the log on if `-v` was given.
pub fn start(verbosity: u8) {
    let level = match verbosity {
        0 => return,
        1 => Level::INFO,
        _ => Level::DEBUG,
    };
    let log = Log {
        started: Instant::now(),
    };
    // Libraries log too, and their lines may hold headers and parameters.
    let ours = Targets::new().with_target("rowcall", level);
    let subscriber = tracing_subscriber::registry().with(ours).with(log);
    tracing::subscriber::set_global_default(subscriber).expect("the log is started once");
}

/// Lets the log show the words that this project wrote, even where the database repeats them.
pub fn allow_words_of(project: &Project) {
    if tracing::enabled!(Level::INFO) {
        WITHHELD.write().allow(words_of_project(project));
    }
}

struct Log {
    started: Instant,
}

/// A span that is still open.
struct OpenStep {
    fields: Fields,
    started: Instant,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Log {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        match event.metadata().target() {
            VALUE_READ => WITHHELD.write().add_value(&fields.message),
            DATABASE_ERROR => WITHHELD.write().add_error(&fields.message),
            target => self.print(&fields.masked(target)),
        }
    }

    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        if let Some(span) = context.span(id) {
            let started = Instant::now();
            span.extensions_mut().insert(OpenStep { fields, started });
        }
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        if let Some(span) = context.span(id)
            && let Some(step) = span.extensions_mut().get_mut::<OpenStep>()
        {
            values.record(&mut step.fields);
        }
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        if let Some(span) = context.span(&id)
            && let Some(step) = span.extensions().get::<OpenStep>()
        {
            let fields = step.fields.masked(span.metadata().target());
            let name = format!("{} {fields}", span.name());
            let seconds = step.started.elapsed().as_secs_f64();
            self.print(&format!("{}: {seconds:.3} s", name.trim_end()));
        }
    }
}

impl Log {
    fn print(&self, text: &str) {
        let seconds = self.started.elapsed().as_secs_f64();
        let line = inert(&format!("[{seconds:7.3}] {text}"));
        // A closed standard error is no reason to stop the run.
        let _ = writeln!(std::io::stderr(), "{line}");
    }
}

/// The fields of an event or a span, not yet masked.
#[derive(Default)]
struct Fields {
    message: String,
    sql: String,
    /// As `name=value`, each after a space.
    others: String,
}

impl Fields {
    fn masked(&self, target: &str) -> String {
        // Secrets go first, while they are still in one piece.
        let secrets = Secrets::known();
        let withheld = WITHHELD.read();
        let message = secrets.scrub(&self.message);
        let message = if target == STATEMENT && self.sql.is_empty() {
            match message.split_once(' ') {
                Some((time, sql)) if is_duration(time) => {
                    format!("{time} {}", withheld.statement(sql))
                }
                _ => withheld.statement(&message),
            }
        } else {
            withheld.text(&message)
        };
        let others = withheld.text(&secrets.scrub(&self.others));
        let sql = withheld.statement(&secrets.scrub(&self.sql));
        format!("{message}{others} {sql}").trim().to_owned()
    }
}

/// As a `Duration` prints itself: `1.5ms`.
fn is_duration(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_digit()) && word.ends_with('s')
}

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        // Writing to a string cannot fail.
        let _ = match field.name() {
            "message" => write!(self.message, "{value:?}"),
            "sql" | "statement" => write!(self.sql, "{value:?}"),
            name => write!(self.others, " {name}={value:?}"),
        };
    }
}
