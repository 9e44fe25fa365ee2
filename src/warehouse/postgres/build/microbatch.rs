//! The spans of time in which a microbatch model is built.

use jiff::civil::DateTime;

use super::builder::Builder;
use crate::error::Result;
pub use crate::plan::microbatch::Batch;
use crate::plan::microbatch::{Microbatch, is_microbatch};

/// Any other incremental model is built in one batch without bounds, which is `None`.
pub struct Batches {
    pub first: Option<Batch>,
    pub later: Vec<Batch>,
    /// Those that production's next run will build again.
    pub recent: Vec<Option<Batch>>,
}

impl Builder<'_> {
    pub fn is_microbatch(&self) -> bool {
        is_microbatch(self.node)
    }

    /// The batches from `begin` until now in which any input has rows. dbt runs the empty ones too, to no effect.
    pub fn batches(&self) -> Result<Batches> {
        let now = self.site.revision.renderer.invocation().started_at;
        let Some(settings) = Microbatch::of(self.node, now)? else {
            return Ok(Batches {
                first: None,
                later: Vec::new(),
                recent: vec![None],
            });
        };
        let mut starts = self.occupied(settings.unit)?;
        starts.retain(|start| (settings.begin..=settings.current).contains(start));
        let mut batches = starts.into_iter().map(|start| settings.batch(start, 0));
        Ok(Batches {
            first: Some(
                batches
                    .next()
                    .unwrap_or_else(|| settings.batch(settings.current, 0))?,
            ),
            later: batches.collect::<Result<_>>()?,
            recent: settings.recent()?.into_iter().map(Some).collect(),
        })
    }

    /// The start of each batch in which an input with an `event_time` has rows, in order.
    fn occupied(&self, unit: &str) -> Result<Vec<DateTime>> {
        let mut selects = Vec::new();
        for parent in &self.node.parents {
            if let Some(field) = self.site.revision.project[*parent]
                .config
                .text("event_time")
            {
                selects.push(format!(
                    "select distinct date_trunc('{}', case pg_typeof({field}) when 'timestamptz'::regtype \
                     then ({field})::timestamptz at time zone 'utc' else ({field})::timestamp end) as start from {}",
                    unit,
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
