//! The end of a run that keeps its schemas for a pull request.

use super::Pool;
use crate::outcome::Outcome;
use crate::revision::Revision;
use crate::warehouse::kept::KeptName;
use crate::words::listed;

/// Replaces what was kept for the pull request with what the run has built, if anything. A failure leaves the verdict
/// as it is.
pub fn keep_for(pull_request: u64, head: &Revision, pool: &Pool, outcome: &mut Outcome) {
    let name = KeptName::new(pull_request, head.project.name());
    let started_at = head.renderer.invocation().started_at;
    match pool.with(|session| session.keep_as(&name, started_at)) {
        Ok(schemas) if schemas.is_empty() => {}
        Ok(schemas) => outcome
            .notes
            .push(format!("Kept until `rowcall clean`: {}.", listed(schemas))),
        // These statements read the catalog only, so no error quotes a row.
        Err(error) => outcome
            .notes
            .push(format!("`{name}` was not replaced: {}.", error.message)),
    }
}
