//! How a changed model's data differs from the base's.

use parking_lot::Mutex;

use super::Runner;
use super::environment::Environment;
use super::queue::Task;
use crate::error::Result;
use crate::job::Options;
use crate::outcome::{DataChange, Outcome, RowDiff, Shape};
use crate::plan::sample;
use crate::project::NodeId;
use crate::query::{self, diff::Diff};
use crate::warehouse::Session;

impl Runner<'_> {
    /// Adds to the outcome how each changed model's data differs from what `base` has built.
    pub(super) fn compare_data(
        &self,
        head: &Environment,
        base: Option<&Environment>,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let mut tasks = Vec::new();
        for (id, before) in self.job.changed_models() {
            let before = before.and_then(|before| Version::of(base?, before));
            tasks.extend(
                Version::of(head, id)
                    .map(|after| Task::alone((before, after), head.catalog.weight(id))),
            );
        }
        let changes = Mutex::new(&mut outcome.changes);
        self.pool.run(tasks, |session, models| {
            for (before, after) in models {
                let change = data_change(session, before, after, self.job.options);
                changes.lock().extend(change);
            }
            Vec::new()
        })
    }
}

/// A model as one revision has built it.
#[derive(Clone, Copy)]
pub struct Version<'a> {
    environment: &'a Environment<'a>,
    id: NodeId,
}

impl<'a> Version<'a> {
    /// `None` unless it was built.
    pub fn of(environment: &'a Environment<'a>, id: NodeId) -> Option<Self> {
        environment.built(id).map(|_| Self { environment, id })
    }

    fn name(&self) -> String {
        self.environment.relation(self.id).to_string()
    }

    fn shape(&self, session: &dyn Session) -> Result<Shape> {
        let rows = match self.environment.rows(self.id) {
            Some(rows) => rows,
            None => {
                query::read_count(&session.read(&query::count(&format!("from {}", self.name())))?)?
            }
        };
        let columns = match self.environment.built(self.id) {
            Some(built) if !built.columns.is_empty() => built.columns.clone(),
            _ => session.columns(&self.environment.relation(self.id))?,
        };
        Ok(Shape { rows, columns })
    }
}

/// `None` if the head's relation cannot be read, as when a hook has dropped it.
fn data_change(
    session: &dyn Session,
    before: Option<Version>,
    after: Version,
    options: &Options,
) -> Option<DataChange> {
    let shape = |version: Version| {
        let unread = |_: &_| {
            tracing::debug!(
                "the rows and columns of {} could not be read",
                version.name()
            )
        };
        version.shape(session).inspect_err(unread).ok()
    };
    let new = shape(after)?;
    let old = before.and_then(shape);
    let diff = match before.zip(old.as_ref()) {
        Some((before, old)) if options.diff => {
            Some(diff(session, (before, old), (after, &new), options.samples))
        }
        _ => None,
    };
    Some(DataChange {
        node: after.id,
        before: old,
        after: new,
        diff,
    })
}

fn diff(
    session: &dyn Session,
    before: (Version, &Shape),
    after: (Version, &Shape),
    samples: usize,
) -> Result<RowDiff> {
    let environment = after.0.environment;
    let key = sample::key(environment.project(), after.0.id).unwrap_or_default();
    let query = Diff::new(
        environment.dialect(),
        (&before.0.name(), &before.1.columns),
        (&after.0.name(), &after.1.columns),
        &key,
    )?;
    let mut diff = query.read(&session.read(&query.query())?)?;
    if diff.changed > 0 && samples > 0 {
        diff.sample = query.read_sample(&diff, &session.read(&query.sample(&diff, samples))?);
    }
    Ok(diff)
}
