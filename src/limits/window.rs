//! A span of event time, and the ways in which dbt's options write one.

use std::fmt::{self, Display};
use std::str::FromStr;

use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use jiff::{Span, Timestamp};
use serde::{Deserialize, Serialize};

use crate::data::Data;
use crate::error::{Context, Error, Result};
use crate::words::count;

/// It holds its start, and not its end.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub start: Timestamp,
    pub end: Timestamp,
    /// Its length, if it was given as one that ends with the run's clock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    last: Option<(u32, Unit)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Hour,
    Day,
    Month,
    Year,
}

/// The value of `--sample`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sample {
    Last(u32, Unit),
    Between(Window),
}

impl Window {
    pub fn new(start: Timestamp, end: Timestamp) -> Self {
        Self {
            start,
            end,
            last: None,
        }
    }

    /// The part that lies in `other` too.
    pub fn within(self, other: Self) -> Self {
        Self::new(self.start.max(other.start), self.end.min(other.end))
    }

    /// SQL that is true where `column` lies in the window.
    pub fn condition(&self, column: &str) -> String {
        let [start, end] = [self.start, self.end].map(|moment| moment.strftime("%F %T%.f+00:00"));
        format!("{column} >= '{start}' and {column} < '{end}'")
    }
}

/// Such as "of the last 3 days" or "from 2026-01-01 until 2026-01-08".
impl Display for Window {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if let Some((number, unit)) = self.last {
            return write!(out, "of the last {}", count(number.into(), unit.name()));
        }
        let [start, end] =
            [self.start, self.end].map(|moment| moment.strftime("%F %T").to_string());
        let [start, end] = [&start, &end].map(|text| text.trim_end_matches(" 00:00:00"));
        write!(out, "from {start} until {end}")
    }
}

impl Unit {
    const ALL: [Self; 4] = [Self::Hour, Self::Day, Self::Month, Self::Year];

    fn name(self) -> &'static str {
        match self {
            Self::Hour => "hour",
            Self::Day => "day",
            Self::Month => "month",
            Self::Year => "year",
        }
    }

    fn times(self, number: u32) -> Result<Span, jiff::Error> {
        match self {
            Self::Hour => Span::new().try_hours(number),
            Self::Day => Span::new().try_days(number),
            Self::Month => Span::new().try_months(number),
            Self::Year => Span::new().try_years(number),
        }
    }
}

impl Sample {
    pub fn window(self, now: Timestamp) -> Result<Window> {
        const TOO_LONG: &str = "--sample reaches outside the calendar";
        let (number, unit) = match self {
            Self::Between(window) => return Ok(window),
            Self::Last(number, unit) => (number, unit),
        };
        // Warehouses keep no more than microseconds.
        let end = Timestamp::from_microsecond(now.as_microsecond()).context(TOO_LONG)?;
        let span = unit.times(number).context(TOO_LONG)?;
        let start = Offset::UTC.to_datetime(end).checked_sub(span);
        let start = start.and_then(|start| Offset::UTC.to_timestamp(start));
        Ok(Window {
            start: start.context(TOO_LONG)?,
            end,
            last: Some((number, unit)),
        })
    }

    fn last(text: &str) -> Option<Self> {
        let (number, unit) = text.split_once(char::is_whitespace)?;
        let number = number.parse().ok().filter(|number| *number > 0)?;
        let unit = unit.trim().to_lowercase();
        let is_named = |known: &Unit| known.name() == unit.trim_end_matches('s');
        Some(Self::Last(number, Unit::ALL.into_iter().find(is_named)?))
    }

    fn between(text: &str) -> Result<Self> {
        let edges = crate::yaml::parse_data(text, "--sample")?;
        let [start, end] = ["start", "end"].map(|key| match edges.get(key).map(Data::to_string) {
            Some(edge) => parse_moment(&edge),
            None => Err(Error::new(format!("it has no `{key}`"))),
        });
        let window = Window::new(start?, end?);
        if window.start >= window.end {
            return Err(Error::new("its `start` must be before its `end`"));
        }
        Ok(Self::Between(window))
    }
}

impl FromStr for Sample {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        if text.starts_with('{') {
            return Self::between(text);
        }
        Self::last(text).ok_or_else(|| {
            Error::new(
                "give a number of hours, days, months or years, such as '3 days', \
                 or '{start: 2026-01-01, end: 2026-01-08}'",
            )
        })
    }
}

/// A date, or a date and a time. As in dbt, it is in UTC whatever zone it names.
pub fn parse_moment(text: &str) -> Result<Timestamp> {
    const EXPECTED: &str = "give a date such as 2026-01-31, or '2026-01-31 14:00:00'";
    let pieces = Pieces::parse(text.trim()).context(EXPECTED)?;
    let time = DateTime::from_parts(pieces.date(), pieces.time().unwrap_or_default());
    Offset::UTC.to_timestamp(time).context(EXPECTED)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_is_read_as_dbt_reads_it() {
        let now = "2024-03-31T16:06:00.000001999Z".parse().unwrap();
        for (text, start, end, words) in [
            (
                "3 days",
                "03-28 16:06:00.000001",
                "03-31 16:06:00.000001",
                "of the last 3 days",
            ),
            (
                " 1  Month ",
                "02-29 16:06:00.000001",
                "03-31 16:06:00.000001",
                "of the last 1 month",
            ),
            (
                "{start: 2024-01-01, end: 2024-01-02 06:00:00}",
                "01-01 00:00:00",
                "01-02 06:00:00",
                "from 2024-01-01 until 2024-01-02 06:00:00",
            ),
            (
                "{'start': '2024-01-01T00:00:00Z', 'end': '2024-01-02'}",
                "01-01 00:00:00",
                "01-02 00:00:00",
                "from 2024-01-01 until 2024-01-02",
            ),
        ] {
            let window = text.parse::<Sample>().unwrap().window(now).unwrap();
            let condition = format!("at >= '2024-{start}+00:00' and at < '2024-{end}+00:00'");
            assert_eq!(window.condition("at"), condition);
            assert_eq!(window.to_string(), words);
        }
    }

    #[test]
    fn a_bad_sample_says_why() {
        for (text, why) in [
            ("3 weeks", "hours, days"),
            ("-3 days", "hours, days"),
            ("0 days", "hours, days"),
            ("{start: 2024-01-01}", "no `end`"),
            ("{start: soon, end: 2024-01-01}", "give a date"),
            ("{start: 2024-01-02, end: 2024-01-01}", "before"),
            ("99999 years", "calendar"),
        ] {
            let window = text
                .parse::<Sample>()
                .and_then(|it| it.window(Timestamp::now()));
            assert!(window.unwrap_err().to_string().contains(why), "{text}");
        }
    }
}
