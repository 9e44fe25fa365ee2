//! The course of a native run: lay the head out, build and test it, review what failed, and clean up.

mod catalog;
mod data_change;
mod data_test;
mod explain;
mod failing_rows;
mod fields;
mod freshness;
mod layer;
mod pass;
mod pool;
mod review;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use parking_lot::Mutex;

use self::catalog::Catalog;
use self::layer::{Layer, Standing};
use self::pass::Pass;
pub use self::pool::Pool;
use self::pool::Task;
use self::review::Tested;
use crate::error::{Error, Result};
use crate::jinja::QueryResult;
use crate::job::{Cancel, Job, Mode};
use crate::outcome::{NodeResult, Outcome, Status};
use crate::plan::Plan;
use crate::project::NodeId;
use crate::revision::Revision;
use crate::scope::Reason;
use crate::warehouse::postgres::build::unsupported;
use crate::warehouse::postgres::scratch::Scratch;
use crate::warehouse::postgres::server::Connection;
use crate::warehouse::scratch::Side;

/// Fails only if it cannot connect. Whatever goes wrong after that is in the outcome, beside the results so far.
pub fn run(job: &Job, pool: Pool) -> Result<Outcome> {
    let scratch =
        (job.mode == Mode::Check).then(|| Scratch::new(&job.head.renderer.invocation().target));
    let runner = Runner {
        job,
        pool: &pool,
        scratch: scratch.as_ref(),
        aborted: OnceLock::new(),
        failed: AtomicBool::new(false),
    };
    let mut outcome = Outcome::default();
    outcome.notes.extend(
        pool.with(|connection| Ok(runner.scratch.and_then(|scratch| scratch.sweep(connection))))?,
    );

    let worked = runner.watching_for_cancel(|| runner.work(&mut outcome));
    let cleaned = runner.clean_up(&mut outcome);
    let cancelled = job.cancel.is_set().then(Cancel::error);
    outcome.aborted = cancelled
        .or(runner.aborted.into_inner())
        .or(worked.err())
        .or(cleaned.err());
    Ok(outcome)
}

pub struct Runner<'a> {
    job: &'a Job<'a>,
    pool: &'a Pool,
    /// Absent when relations are tested as they stand.
    scratch: Option<&'a Scratch>,
    /// Set when the database is gone.
    aborted: OnceLock<Error>,
    failed: AtomicBool,
}

impl<'a> Runner<'a> {
    fn work(&self, outcome: &mut Outcome) -> Result<()> {
        let Job { head, scope, .. } = *self.job;
        let catalog = self.catalog(head, scope.nodes.keys().copied())?;
        let standing = |id| catalog.production.get(&id).map(Standing::Production);
        let mut plan = match self.scratch {
            Some(_) => Plan::new(head, scope, |id| standing(id).is_some()),
            None => Plan::in_place(scope),
        };
        self.job.announce(&plan, outcome);

        let layer = self.lay(head, Side::Head, &catalog, &plan, standing)?;
        plan.tests.retain(|id| {
            let refused = unsupported(head, *id, false).map(|error| NodeResult::error(*id, error));
            refused
                .inspect(|result| self.job.progress.finished(result))
                .map(|result| outcome.results.push(result))
                .is_none()
        });
        if self.scratch.is_some() {
            outcome.notes.extend(
                self.pool
                    .with(|connection| layer.at(connection, |site| site.start_run()))?,
            );
        }
        let mut tested = self.pass(layer, &plan.tests)?;
        outcome.results.append(&mut tested.found.settled);
        outcome.row_counts.clone_from(&tested.found.row_counts);

        let reviewed = self
            .check_freshness(&tested.layer, outcome)
            .and_then(|()| self.review(&tested, outcome));
        if reviewed.is_err() {
            outcome.results.extend(
                tested
                    .found
                    .judged
                    .iter()
                    .map(|judged| judged.result.clone()),
            );
        }
        reviewed?;
        // A crash empties unlogged tables, and tests pass on empty ones.
        let intact = self.scratch.map_or(Ok(()), |scratch| {
            self.pool
                .with(|connection| scratch.check_intact(connection))
        });
        intact.inspect_err(|_| {
            // A cancelled run cannot ask, which is no sign of a crash.
            let why = if self.job.cancel.is_set() {
                "the run was cancelled"
            } else {
                "the database may have lost its data"
            };
            let doubt = |result: &NodeResult| NodeResult::skipped(result.node, why);
            *outcome = Outcome {
                results: outcome.results.iter().map(doubt).collect(),
                ..Outcome::default()
            };
        })
    }

    fn catalog(
        &self,
        revision: &Revision,
        nodes: impl IntoIterator<Item = NodeId>,
    ) -> Result<Catalog> {
        self.pool
            .with(|connection| Catalog::read(connection, self.job, &revision.project, nodes))
    }

    /// Places a plan's relations, and makes the schemas that they need.
    fn lay<'l>(
        &'l self,
        revision: &'l Revision,
        side: Side,
        catalog: &'l Catalog,
        plan: &Plan,
        standing: impl Fn(NodeId) -> Option<Standing<'l>>,
    ) -> Result<Layer<'l>> {
        let layer = Layer::new(
            revision,
            (self.scratch, side),
            catalog,
            self.job.options,
            plan,
            standing,
        );
        if let Some(scratch) = self
            .scratch
            .filter(|_| side == Side::Head || !layer.builds.is_empty())
        {
            let relations: Vec<_> = layer
                .builds
                .values()
                .map(|slot| slot.into.clone())
                .collect();
            self.pool
                .with(|connection| scratch.create(connection, side, &relations))?;
        }
        Ok(layer)
    }

    fn pass<'l>(&self, layer: Layer<'l>, tests: &[NodeId]) -> Result<Tested<'l>> {
        let mut found = Pass::run(self, &layer, tests)?;
        found.judged.sort_by_key(|judged| judged.check.id);
        Ok(Tested { layer, found })
    }

    /// Builds and tests `nodes` on another side, with whatever they need that is not `standing`.
    fn test<'l>(
        &'l self,
        revision: &'l Revision,
        side: Side,
        catalog: &'l Catalog,
        mut nodes: Vec<NodeId>,
        standing: impl Fn(NodeId) -> Option<Standing<'l>>,
    ) -> Result<Tested<'l>> {
        nodes.sort_unstable();
        nodes.dedup();
        let plan = Plan::for_nodes(
            revision,
            nodes.into_iter().map(|id| (id, Reason::Selected)),
            |id| standing(id).is_some(),
        );
        self.pass(
            self.lay(revision, side, catalog, &plan, standing)?,
            &plan.tests,
        )
    }

    fn check_freshness(&self, layer: &Layer, outcome: &mut Outcome) -> Result<()> {
        let results = Mutex::new(&mut outcome.results);
        let sources = self
            .job
            .scope
            .freshness
            .keys()
            .map(|id| Task::new(*id, 0))
            .collect();
        self.pool.run(sources, |connection, sources| {
            let checked = match self.halted(true) {
                Some(reason) => sources
                    .into_iter()
                    .map(|id| NodeResult::skipped(id, reason))
                    .collect(),
                None => layer.at(connection, |site| freshness::check(site, &sources)),
            };
            for result in checked {
                let result = self.finish(connection, result);
                results.lock().push(result);
            }
            Vec::new()
        })
    }

    fn watching_for_cancel<R>(&self, work: impl FnOnce() -> R) -> R {
        const POLL: Duration = Duration::from_millis(25);
        let (running, ended) = mpsc::channel::<()>();
        std::thread::scope(|threads| {
            threads.spawn(move || {
                while ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                    if self.job.cancel.is_set() {
                        self.pool.interrupt();
                    }
                }
            });
            let _running = running;
            work()
        })
    }

    fn clean_up(&self, outcome: &mut Outcome) -> Result<()> {
        let Some(scratch) = self.scratch else {
            return Ok(());
        };
        if !self.job.options.keep_schema {
            return self.pool.with(|connection| scratch.remove(connection));
        }
        let kept = self.pool.with(|connection| scratch.keep(connection))?;
        outcome.note_kept(&kept);
        Ok(())
    }

    /// Why nothing new is started, if that is so. `--fail-fast` stops only the head: what failed is still explained.
    fn halted(&self, head: bool) -> Option<&'static str> {
        if self.job.cancel.is_set() {
            Some("the run was cancelled")
        } else if self.aborted.get().is_some() {
            Some("the connection to the database was lost")
        } else {
            (head && self.failed.load(Ordering::Relaxed)).then_some("--fail-fast stopped the run")
        }
    }

    fn notice(&self, result: &NodeResult) {
        if self.job.options.fail_fast && result.status >= Status::Fail {
            self.failed.store(true, Ordering::Relaxed);
        }
    }

    /// Announces a result of the head. An error that is not the node's fault ends the run instead.
    fn finish(&self, connection: &Connection, mut result: NodeResult) -> NodeResult {
        if result.status == Status::Error {
            if self.halted(false).is_none()
                && let Err(error) = connection.read("select 1")
            {
                self.aborted.get_or_init(|| error);
            }
            if let Some(reason) = self.halted(false) {
                result = NodeResult::skipped(result.node, reason);
            }
        }
        self.notice(&result);
        self.job.progress.finished(&result);
        result
    }
}

/// The whole numbers in an answer's first row; none unless all of it is such.
fn counts(answer: &QueryResult) -> Vec<u64> {
    let row = answer.rows.first().into_iter().flatten();
    row.map(|count| count.as_ref()?.parse().ok())
        .collect::<Option<_>>()
        .unwrap_or_default()
}
