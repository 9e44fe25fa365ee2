//! The spans of time in which dbt builds a microbatch model.

use serde_json::{Value as Json, json};

use crate::error::Result;
use crate::plan::microbatch::{Batch, Microbatch};
use crate::project::{Invocation, Node};

/// The runs that build a model, each a batch as dbt wants it, or null for a model that has none. A run that
/// `continues` a table has the batches of a deploy. Also gives a sentence for the reader.
///
/// A warehouse bills each batch as a query, so a full build takes all that is older than those as one batch.
pub fn runs(
    node: &Node,
    invocation: &Invocation,
    continues: bool,
) -> Result<(Vec<Json>, Option<String>)> {
    let Some(settings) = Microbatch::of(node, invocation)? else {
        return Ok((vec![Json::Null], None));
    };
    let mut batches = settings.recent()?;
    let begin = settings.batch(settings.begin, 0)?.0;
    let split = batches[0].0;
    let mut note = None;
    if !continues && begin < split {
        batches.insert(0, (begin, split));
        note = Some(settings.note(split));
    }
    let describe = |(start, end): Batch| json!({"id": start.strftime("%Y%m%dT%H").to_string(), "start": start.as_second(), "end": end.as_second()});
    Ok((batches.into_iter().map(describe).collect(), note))
}
