//! A microbatch model's settings, and the calendar of its batches.

use jiff::civil::DateTime;
use jiff::tz::Offset;
use jiff::{Span, Timestamp, ToSpan};

use crate::data::Data;
use crate::error::{Context, Error, Result};
use crate::project::{Invocation, Node};

/// Its start, and the start of the next.
pub type Batch = (Timestamp, Timestamp);

pub struct Microbatch {
    /// The `batch_size`.
    pub unit: &'static str,
    span: Span,
    /// The start of the first batch, in UTC.
    pub begin: DateTime,
    /// The start of the batch that the run's clock is in, or of the last in the run's window.
    pub current: DateTime,
    /// Whether the run's limits set `begin` and `current`.
    pub is_windowed: bool,
    lookback: i64,
}

pub fn is_microbatch(node: &Node) -> bool {
    node.materialized() == "incremental"
        && node.config.text("incremental_strategy") == Some("microbatch")
}

impl Microbatch {
    /// `None` for any other model.
    pub fn of(node: &Node, invocation: &Invocation) -> Result<Option<Self>> {
        if !is_microbatch(node) {
            return Ok(None);
        }
        let setting = |key| {
            let value = node.config.get(key).map(Data::to_string);
            value.ok_or_else(|| Error::new(format!("a microbatch model needs `{key}`")))
        };
        setting("event_time")?;
        let size = setting("batch_size")?;
        let sizes = [
            ("hour", 1.hour()),
            ("day", 1.day()),
            ("month", 1.month()),
            ("year", 1.year()),
        ];
        let Some((unit, span)) = sizes.into_iter().find(|(unit, _)| *unit == size) else {
            return Err(Error::new(format!("there is no `batch_size` `{size}`"))
                .help("use hour, day, month or year"));
        };
        let mut begin = setting("begin")?.parse().context("`begin` is not a date")?;
        let mut last_moment = invocation.started_at;
        let window = invocation.limits.batches();
        if let Some(window) = window {
            begin = Offset::UTC.to_datetime(window.start);
            last_moment = window.end - 1.nanosecond();
        }
        Ok(Some(Self {
            unit,
            span,
            begin: floor(unit, begin),
            current: floor(unit, Offset::UTC.to_datetime(last_moment)),
            is_windowed: window.is_some(),
            lookback: node
                .config
                .get("lookback")
                .and_then(Data::as_int)
                .unwrap_or(1)
                .max(0),
        }))
    }

    /// The batch that comes `steps` after the one at `start`.
    pub fn batch(&self, start: DateTime, steps: i64) -> Result<Batch> {
        let edge =
            |steps| Offset::UTC.to_timestamp(start.checked_add(self.span.checked_mul(steps)?)?);
        edge(steps)
            .and_then(|from| Ok((from, edge(steps + 1)?)))
            .context("a batch lies outside the calendar")
    }

    /// What a reader is told of a full build in which all batches before `split` were built as one.
    pub fn note(&self, split: Timestamp) -> String {
        let split = split.strftime(if self.unit == "hour" {
            "%F %H:00"
        } else {
            "%F"
        });
        format!(
            "Its batches from {split} on were built one by one, and all earlier ones as a single batch."
        )
    }

    /// The batches that production's next run will build.
    pub fn recent(&self) -> Result<Vec<Batch>> {
        let mut batches: Vec<Batch> = (-self.lookback..=0)
            .map(|steps| self.batch(self.current, steps))
            .collect::<Result<_>>()?;
        if self.is_windowed {
            let first = self.batch(self.begin, 0)?;
            batches.retain(|batch| *batch >= first);
        }
        Ok(batches)
    }
}

fn floor(unit: &str, time: DateTime) -> DateTime {
    match unit {
        "hour" => time.date().at(time.hour(), 0, 0, 0),
        "day" => time.start_of_day(),
        "month" => time.first_of_month().start_of_day(),
        _ => time.first_of_year().start_of_day(),
    }
}
