//! The spans of time in which dbt builds a microbatch model.

use jiff::Timestamp;
use serde_json::{Value as Json, json};

use crate::error::Result;
use crate::plan::microbatch::{Batch, Microbatch};
use crate::project::Node;

/// The runs that build a model in full, and those that production's next run makes on top of that. Each is a batch
/// as dbt wants it, or null for a model that has none.
///
/// A warehouse bills each batch as a query, so all that is older than production's next run is built as one.
pub fn runs(node: &Node, now: Timestamp) -> Result<(Vec<Json>, Vec<Json>)> {
    let Some(settings) = Microbatch::of(node, now)? else {
        return Ok((vec![Json::Null], vec![Json::Null]));
    };
    let recent = settings.recent()?;
    let begin = settings.batch(settings.begin, 0)?.0;
    let older = recent
        .first()
        .map(|(start, _)| (begin, *start))
        .filter(|(begin, end)| begin < end);
    let describe = |(start, end): &Batch| json!({"id": start.strftime("%Y%m%dT%H").to_string(), "start": start.as_second(), "end": end.as_second()});
    Ok((
        older.iter().chain(&recent).map(describe).collect(),
        recent.iter().map(describe).collect(),
    ))
}
