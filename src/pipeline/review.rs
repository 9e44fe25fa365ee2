//! The second look at a head that has been built and tested: was a failure fair, is it new, and what became of the data?

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::Runner;
use super::catalog::Catalog;
use super::data_change::{self, Version};
use super::explain::{self, Baseline, Finding, count};
use super::layer::{Layer, Standing};
use super::pass::Found;
use super::pool::Task;
use crate::error::Result;
use crate::outcome::{DataChange, NodeResult, Outcome, Status};
use crate::plan::sample;
use crate::plan::second_look::{self, Mixed};
use crate::project::NodeId;
use crate::revision::Revision;
use crate::warehouse::postgres::server::Connection;
use crate::warehouse::scratch::Side;

/// A layer, and what was found in it.
pub struct Tested<'a> {
    pub layer: Layer<'a>,
    pub found: Found,
}

impl Tested<'_> {
    fn finding(&self, test: NodeId) -> Option<Finding<'_>> {
        let place = self
            .found
            .judged
            .binary_search_by_key(&test, |judged| judged.check.id)
            .ok()?;
        Some(Finding {
            judged: &self.found.judged[place],
            layer: &self.layer,
        })
    }

    fn version(&self, id: NodeId) -> Option<Version<'_>> {
        let Standing::Scratch(place, built) = self.layer.standing(id)? else {
            return None;
        };
        Some(Version {
            relation: place.relation(),
            built,
            rows: self.found.row_counts.get(&id).copied(),
        })
    }
}

/// What a reader is told of each test that had a second look.
type Notes = BTreeMap<NodeId, String>;

enum Step<'a> {
    Explain(Finding<'a>, Baseline<'a>),
    /// A model, before and after.
    Change(NodeId, Option<Version<'a>>, Version<'a>),
}

impl Runner<'_> {
    /// Adds the head's failing tests, explained, and its data changes to the outcome.
    pub fn review(&self, head: &Tested, outcome: &mut Outcome) -> Result<()> {
        let project = head.layer.project();
        let failing: Vec<NodeId> = head
            .found
            .judged
            .iter()
            .map(|judged| judged.check.id)
            .collect();
        let whole = self.in_one_environment(head, &failing)?;

        // A test that could not be judged in one environment keeps its first verdict.
        let second = |test| {
            whole
                .finding(test)
                .filter(|finding| finding.judged.result.error.is_none())
        };
        let shortened = self.shortened_histories(head, &whole)?;
        let lost_history = |test| {
            project
                .ancestors([test])
                .into_iter()
                .find(|id| shortened.contains(id))
        };
        let is_doubtful = |test| {
            !shortened.is_empty() && whole.finding(test).is_some() && lost_history(test).is_some()
        };

        let built = head
            .layer
            .builds
            .keys()
            .copied()
            .filter(|id| head.version(*id).is_some());
        let (base, comparison) = (
            self.job.buildable_base(),
            self.job.comparison(&failing, built),
        );
        let counterparts = &comparison.counterparts;

        // Each test's base is laid out as its head was: on production's parents, or on none of them.
        let wanted = |accept: &dyn Fn(NodeId) -> bool| -> Vec<NodeId> {
            counterparts
                .iter()
                .filter(|(test, _)| accept(**test))
                .map(|(_, other)| *other)
                .collect()
        };
        let catalog = base
            .map(|base| self.catalog(base, comparison.base_nodes()))
            .transpose()?
            .unwrap_or_default();
        let on_production = wanted(&|test| second(test).is_none() || is_doubtful(test))
            .into_iter()
            .chain(comparison.base_models());
        let beside_head = base
            .map(|base| self.base(base, Side::Base, head, &catalog, on_production))
            .transpose()?;

        // Production keeps the rows that a rebuild lost. If the base passes beside them, the change is what fails.
        let passes_in_base = |test| {
            let finding = beside_head
                .as_ref()
                .zip(counterparts.get(&test))
                .and_then(|(base, id)| base.finding(*id));
            finding.is_some_and(|finding| finding.judged.result.status == Status::Pass)
        };
        let breaks_history = |test| is_doubtful(test) && passes_in_base(test);
        let fairer = |test| second(test).filter(|_| !breaks_history(test));
        let (findings, cleared): (Vec<_>, Vec<_>) = (failing.iter())
            .filter_map(|test| fairer(*test).or_else(|| head.finding(*test)))
            .partition(|finding| finding.judged.found_something());
        let rebuilt =
            wanted(&|test| fairer(test).is_some_and(|finding| finding.judged.found_something()));
        let beside_whole = base
            .map(|base| self.base(base, Side::WholeBase, &whole, &catalog, rebuilt.into_iter()))
            .transpose()?;

        let mut steps = Vec::new();
        for finding in findings {
            let test = finding.judged.check.id;
            let tested = if fairer(test).is_some() {
                &beside_whole
            } else {
                &beside_head
            };
            let baseline = tested.as_ref().map_or(Baseline::None, |tested| {
                counterparts
                    .get(&test)
                    .and_then(|other| tested.finding(*other))
                    .map_or(Baseline::Absent, Baseline::Judged)
            });
            steps.push(Task::new(
                Step::Explain(finding, baseline),
                head.layer.catalog.weight(test),
            ));
        }
        steps.extend(comparison.changed.iter().filter_map(|&(id, before)| {
            let before = before.and_then(|before| beside_head.as_ref()?.version(before));
            Some(Task::alone(
                Step::Change(id, before, head.version(id)?),
                head.layer.catalog.weight(id),
            ))
        }));

        let note = |test| match breaks_history(test) {
            true => lost_history(test).map(|id| second_look::history_note(&project[id])),
            false => whole
                .finding(test)
                .map(|finding| second_look::note(&finding.judged.result)),
        };
        let notes: Notes = failing
            .iter()
            .filter_map(|test| Some((*test, note(*test)?)))
            .collect();
        outcome.results.extend(
            cleared
                .iter()
                .map(|finding| self.conclude(finding.judged.result.clone(), &notes)),
        );
        self.take(steps, &notes, outcome)
    }

    fn take(&self, steps: Vec<Task<Step>>, notes: &Notes, outcome: &mut Outcome) -> Result<()> {
        let outcome = Mutex::new(outcome);
        self.pool.run(steps, |connection, steps| {
            let mut findings = Vec::new();
            for step in steps {
                match step {
                    Step::Explain(finding, baseline) => findings.push((finding, baseline)),
                    Step::Change(id, before, after) => {
                        let change = self.data_change(connection, id, before, after);
                        outcome.lock().changes.extend(change);
                    }
                }
            }
            let explained = explain::explain(connection, &findings, self.job.options.samples);
            outcome.lock().results.extend(
                explained
                    .into_iter()
                    .map(|result| self.conclude(result, notes)),
            );
            Vec::new()
        })
    }

    /// Announces a test's final result, with its note if it had a second look.
    fn conclude(&self, mut result: NodeResult, notes: &Notes) -> NodeResult {
        result.notes.extend(notes.get(&result.node).cloned());
        self.job.progress.finished(&result);
        result
    }

    /// The failing tests that compare scratch with production, judged again with both sides rebuilt.
    fn in_one_environment<'a>(
        &'a self,
        head: &'a Tested<'a>,
        failing: &[NodeId],
    ) -> Result<Tested<'a>> {
        let layer = &head.layer;
        let deferred = |id| matches!(layer.standing(id), Some(Standing::Production(_)));
        let mixed = Mixed::among(layer.project(), failing, deferred, |id| {
            layer.builds.contains_key(&id)
        });
        self.test(
            layer.revision,
            Side::Whole,
            layer.catalog,
            mixed.tests.clone(),
            |id| {
                mixed.standing(id, layer.standing(id), || {
                    layer.catalog.production.get(&id).map(Standing::Production)
                })
            },
        )
    }

    /// The incremental models that the second look rebuilt with fewer rows than production holds.
    fn shortened_histories(&self, head: &Tested, whole: &Tested) -> Result<Vec<NodeId>> {
        let mut shortened = Vec::new();
        for &id in whole
            .layer
            .builds
            .keys()
            .filter(|id| !self.job.scope.nodes.contains_key(id))
        {
            let node = &whole.layer.project()[id];
            let accumulates = node.materialized() == "incremental"
                && node.config.flag("full_refresh") != Some(true);
            let deployed = head
                .layer
                .catalog
                .production
                .get(&id)
                .filter(|_| accumulates);
            let Some((deployed, rebuilt)) = deployed.zip(whole.version(id)) else {
                continue;
            };
            let sql = format!(
                "select count(*) from (select from {deployed} offset (select count(*) from {}) limit 1) as more",
                rebuilt.relation
            );
            // Where that cannot be told, the base decides.
            if self.pool.with(|connection| Ok(count(connection, &sql)))? != Ok(0) {
                shortened.push(id);
            }
        }
        Ok(shortened)
    }

    /// Builds and tests `nodes` of the base. Whatever the change leaves alone is read where `head` read it.
    fn base<'a>(
        &'a self,
        base: &'a Revision,
        side: Side,
        head: &'a Tested<'a>,
        catalog: &'a Catalog,
        nodes: impl Iterator<Item = NodeId>,
    ) -> Result<Tested<'a>> {
        self.test(base, side, catalog, nodes.collect(), |id| {
            let same =
                second_look::unaffected(&base.project[id], head.layer.project(), self.job.scope)?;
            let in_production = || {
                catalog
                    .production
                    .get(&id)
                    .filter(|_| side == Side::Base)
                    .map(Standing::Production)
            };
            head.layer.standing(same).or_else(in_production)
        })
    }

    fn data_change(
        &self,
        connection: &Connection,
        node: NodeId,
        before: Option<Version>,
        after: Version,
    ) -> Option<DataChange> {
        let options = self.job.options;
        let diff = |before| {
            data_change::diff(
                connection,
                before,
                after,
                sample::key(&self.job.head.project, node),
                options.samples,
            )
        };
        Some(DataChange {
            node,
            after: after.shape(connection).ok()?,
            before: before.and_then(|before| before.shape(connection).ok()),
            diff: before.filter(|_| options.diff).map(diff),
        })
    }
}
