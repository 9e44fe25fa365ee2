//! The spans of time in which a microbatch model is built.

use jiff::civil::DateTime;
use jiff::tz::Offset;
use jiff::{Span, Timestamp, ToSpan};

use super::builder::Builder;
use crate::data::Data;
use crate::error::{Context, Error, Result};

/// Its start, and the start of the next.
pub type Batch = (Timestamp, Timestamp);

/// Any other incremental model is built in one batch without bounds, which is `None`.
pub struct Batches {
    pub first: Option<Batch>,
    pub later: Vec<Batch>,
    /// Those that production's next run will build again.
    pub recent: Vec<Option<Batch>>,
}

impl Builder<'_> {
    pub fn is_microbatch(&self) -> bool {
        self.node.materialized() == "incremental"
            && self.node.config.text("incremental_strategy") == Some("microbatch")
    }

    /// The batches from `begin` until now in which any input has rows. dbt runs the empty ones too, to no effect.
    pub fn batches(&self) -> Result<Batches> {
        if !self.is_microbatch() {
            return Ok(Batches {
                first: None,
                later: Vec::new(),
                recent: vec![None],
            });
        }
        let config = &self.node.config;
        let setting = |key| {
            config
                .get(key)
                .map(Data::to_string)
                .ok_or_else(|| Error::new(format!("a microbatch model needs `{key}`")))
        };
        setting("event_time")?;
        let size = Size::named(&setting("batch_size")?)?;
        let begin = size.floor(setting("begin")?.parse().context("`begin` is not a date")?);
        let now = size
            .floor(Offset::UTC.to_datetime(self.site.revision.renderer.invocation().started_at));

        let mut starts = self.occupied(size)?;
        starts.retain(|start| (begin..=now).contains(start));
        let mut batches = starts.into_iter().map(|start| size.batch(start, 0));
        let lookback = config
            .get("lookback")
            .and_then(Data::as_int)
            .unwrap_or(1)
            .max(0);
        Ok(Batches {
            first: Some(batches.next().unwrap_or_else(|| size.batch(now, 0))?),
            later: batches.collect::<Result<_>>()?,
            recent: (-lookback..=0)
                .map(|steps| size.batch(now, steps).map(Some))
                .collect::<Result<_>>()?,
        })
    }

    /// The start of each batch in which an input with an `event_time` has rows, in order.
    fn occupied(&self, size: Size) -> Result<Vec<DateTime>> {
        let mut selects = Vec::new();
        for parent in &self.node.parents {
            if let Some(field) = self.site.revision.project[*parent]
                .config
                .text("event_time")
            {
                selects.push(format!(
                    "select distinct date_trunc('{}', case pg_typeof({field}) when 'timestamptz'::regtype \
                     then ({field})::timestamptz at time zone 'utc' else ({field})::timestamp end) as start from {}",
                    size.name,
                    self.site.source_of(*parent, self.how())?
                ));
            }
        }
        if selects.is_empty() {
            return Ok(Vec::new());
        }
        let query = format!(
            "select to_char(start, 'YYYY-MM-DD HH24:MI') from ({}) as starts order by start",
            selects.join(" union ")
        );
        Ok(self
            .values(&query)?
            .iter()
            .filter_map(|start| start.parse().ok())
            .collect())
    }
}

#[derive(Clone, Copy)]
struct Size {
    name: &'static str,
    span: Span,
}

impl Size {
    fn named(name: &str) -> Result<Self> {
        let sizes = [
            ("hour", 1.hour()),
            ("day", 1.day()),
            ("month", 1.month()),
            ("year", 1.year()),
        ];
        let size = sizes
            .into_iter()
            .find(|(known, _)| *known == name)
            .map(|(name, span)| Self { name, span });
        size.ok_or_else(|| {
            Error::new(format!("there is no `batch_size` `{name}`"))
                .help("use hour, day, month or year")
        })
    }

    fn floor(self, time: DateTime) -> DateTime {
        match self.name {
            "hour" => time.date().at(time.hour(), 0, 0, 0),
            "day" => time.start_of_day(),
            "month" => time.first_of_month().start_of_day(),
            _ => time.first_of_year().start_of_day(),
        }
    }

    /// The batch that comes `steps` after the one at `start`.
    fn batch(self, start: DateTime, steps: i64) -> Result<Batch> {
        let edge =
            |steps| Offset::UTC.to_timestamp(start.checked_add(self.span.checked_mul(steps)?)?);
        edge(steps)
            .and_then(|from| Ok((from, edge(steps + 1)?)))
            .context("a batch lies outside the calendar")
    }
}
