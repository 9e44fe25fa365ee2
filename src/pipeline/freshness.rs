//! How long ago a source was loaded.

use std::time::Instant;

use crate::error::{Error, Result};
use crate::outcome::{NodeResult, Status};
use crate::project::{Freshness, Kind, NodeId};
use crate::sql;
use crate::warehouse::postgres::build::Site;

/// Checks these sources in one round trip.
pub fn check(site: &Site, sources: &[NodeId]) -> Vec<NodeResult> {
    let (project, started) = (&site.revision.project, Instant::now());
    let settings = |id: NodeId| match &project[id].kind {
        Kind::Source(source) => source.freshness.clone().unwrap_or_default(),
        _ => Freshness::default(),
    };
    let queries: Vec<Result<String>> = sources
        .iter()
        .map(|id| query(site, *id, &settings(*id)))
        .collect();
    let mut answers = site
        .connection
        .read_all(
            &queries
                .iter()
                .flatten()
                .map(String::as_str)
                .collect::<Vec<_>>(),
        )
        .into_iter();
    let elapsed = started.elapsed() / sources.len().max(1) as u32;

    let judge = |(&id, query): (&NodeId, Result<String>)| {
        let answer = query.and_then(|_| {
            answers
                .next()
                .unwrap_or_else(|| Err(Error::new("the database did not answer")))
        });
        let result = match answer {
            Ok(answer) => {
                let age_seconds = answer
                    .rows
                    .first()
                    .and_then(|row| row.first()?.as_ref()?.parse().ok());
                NodeResult {
                    age_seconds,
                    ..NodeResult::new(id, status(&settings(id), age_seconds))
                }
            }
            Err(error) => NodeResult::error(id, error.at(&project[id].location)),
        };
        NodeResult { elapsed, ..result }
    };
    sources.iter().zip(queries).map(judge).collect()
}

/// A query for the newest row's age in seconds. A date, or a time with no zone, is taken to be in UTC.
fn query(site: &Site, id: NodeId, freshness: &Freshness) -> Result<String> {
    let source = &site.revision.project[id];
    let newest = match (&freshness.loaded_at_query, &freshness.loaded_at_field) {
        (Some(query), _) => {
            let query = site.revision.renderer.compile_text(
                Some(id),
                &source.package,
                query,
                &source.location,
                site.how(),
            )?;
            sql::without_terminator(&query).to_owned()
        }
        (None, Some(field)) => {
            let filter = freshness.filter.as_deref().unwrap_or("true");
            format!(
                "select max({field}) from {} where {filter}",
                (site.relations)(id)
            )
        }
        (None, None) => {
            return Err(
                Error::new("PostgreSQL does not record when a table was loaded")
                    .help("give the source a `loaded_at_field` or a `loaded_at_query`"),
            );
        }
    };
    Ok(format!(
        "select extract(epoch from clock_timestamp()) - extract(epoch from ({newest}\n))"
    ))
}

/// A source with no rows is as stale as can be.
fn status(freshness: &Freshness, age_seconds: Option<f64>) -> Status {
    let exceeds = |limit: Option<i64>| {
        limit.is_some_and(|limit| age_seconds.is_none_or(|age| age > limit as f64))
    };
    match (
        exceeds(freshness.error_after_seconds),
        exceeds(freshness.warn_after_seconds),
    ) {
        (true, _) => Status::Fail,
        (false, true) => Status::Warn,
        (false, false) => Status::Pass,
    }
}
