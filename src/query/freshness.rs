//! How long ago a source was loaded.

use jiff::Timestamp;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

use crate::error::{Error, Result};
use crate::jinja::QueryResult;
use crate::outcome::Status;
use crate::project::Freshness;
use crate::sql::dialect::Dialect;

/// The query for the newest value of a source's `loaded_at_field`.
pub fn newest(relation: &str, field: &str, filter: Option<&str>) -> String {
    let condition = filter
        .map(|filter| format!(" where {filter}"))
        .unwrap_or_default();
    format!("select max({field}) from {relation}{condition}")
}

/// The query that [`age_in_seconds`] reads, around one that gives the time of the last load.
pub fn query(dialect: &dyn Dialect, newest: &str) -> String {
    format!(
        "select ({newest}\n) as loaded_at, {} as checked_at",
        dialect.now()
    )
}

/// `None` for a source with no rows.
pub fn age_in_seconds(answer: &QueryResult) -> Result<Option<f64>> {
    match answer.rows.first().map(Vec::as_slice) {
        Some([Some(loaded), Some(now)]) => Ok(Some(
            moment(now)?.duration_since(moment(loaded)?).as_secs_f64(),
        )),
        _ => Ok(None),
    }
}

/// As in dbt, a time with no zone is taken to be in UTC. So is a date.
fn moment(text: &str) -> Result<Timestamp> {
    match text {
        "infinity" => return Ok(Timestamp::MAX),
        "-infinity" => return Ok(Timestamp::MIN),
        _ => {}
    }
    let read = Pieces::parse(text).and_then(|pieces| {
        let time = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        pieces
            .to_numeric_offset()
            .unwrap_or(Offset::UTC)
            .to_timestamp(time)
    });
    // The parser's own message would quote the value.
    read.map_err(|_| {
        Error::new("the time of the last load is not a date or a timestamp")
            .help("cast it in `loaded_at_field` or `loaded_at_query`")
    })
}

/// A source with no rows is as stale as can be.
pub fn status(freshness: &Freshness, age_seconds: Option<f64>) -> Status {
    let exceeds = |limit: i64| age_seconds.is_none_or(|age| age > limit as f64);
    if freshness.error_after_seconds.is_some_and(exceeds) {
        Status::Fail
    } else if freshness.warn_after_seconds.is_some_and(exceeds) {
        Status::Warn
    } else {
        Status::Pass
    }
}
