//! The second look at a head that has been built and tested: was a failure fair, is it new, and what became of the data?

use parking_lot::Mutex;

use super::Runner;
use super::catalog::Catalog;
use super::data_change::{self, Version};
use super::explain::{Baseline, Finding};
use super::layer::{Layer, Standing};
use super::pass::Found;
use super::pool::Task;
use crate::engine::postgres::scratch::Side;
use crate::engine::postgres::server::Connection;
use crate::error::Result;
use crate::outcome::{DataChange, NodeResult, Outcome};
use crate::plan::sample;
use crate::plan::second_look::{self, Mixed};
use crate::project::NodeId;
use crate::revision::Revision;

/// A layer, and what was found in it.
pub struct Tested<'a> {
    pub layer: Layer<'a>,
    pub found: Found,
}

impl Tested<'_> {
    fn finding(&self, test: NodeId) -> Option<Finding<'_>> {
        let place = self.found.judged.binary_search_by_key(&test, |judged| judged.check.id).ok()?;
        Some(Finding { judged: &self.found.judged[place], layer: &self.layer })
    }

    fn version(&self, id: NodeId) -> Option<Version<'_>> {
        let Standing::Scratch(place, built) = self.layer.standing(id)? else { return None };
        Some(Version { relation: place.relation(), built, rows: self.found.row_counts.get(&id).copied() })
    }
}

enum Step<'a> {
    Explain(Finding<'a>, Baseline<'a>),
    /// A model, before and after.
    Change(NodeId, Option<Version<'a>>, Version<'a>),
}

impl Runner<'_> {
    /// Adds the head's failing tests, explained, and its data changes to the outcome.
    pub fn review(&self, head: &Tested, outcome: &mut Outcome) -> Result<()> {
        let failing: Vec<NodeId> = head.found.judged.iter().map(|judged| judged.check.id).collect();
        let whole = self.in_one_environment(head, &failing)?;

        // A test that could not be judged in one environment keeps its first verdict.
        let fairer = |test| whole.finding(test).filter(|finding| finding.judged.result.error.is_none());
        let findings: Vec<Finding> =
            failing.iter().filter_map(|test| fairer(*test).or_else(|| head.finding(*test))).collect();
        let (findings, cleared): (Vec<_>, Vec<_>) =
            findings.into_iter().partition(|finding| finding.judged.found_something());

        let tests: Vec<NodeId> = findings.iter().map(|finding| finding.judged.check.id).collect();
        let built = head.layer.builds.keys().copied().filter(|id| head.version(*id).is_some());
        let (base, comparison) = (self.job.buildable_base(), self.job.comparison(&tests, built));
        let counterparts = &comparison.counterparts;

        // Each test's base is laid out as its head was: on production's parents, or on none of them.
        let wanted = |fair: bool| {
            counterparts.iter().filter(move |(test, _)| fairer(**test).is_some() == fair).map(|(_, other)| *other)
        };
        let catalog = base.map(|base| self.catalog(base, comparison.base_nodes())).transpose()?.unwrap_or_default();
        let with_models = wanted(false).chain(comparison.base_models());
        let beside_head = base.map(|base| self.base(base, Side::Base, head, &catalog, with_models)).transpose()?;
        let beside_whole =
            base.map(|base| self.base(base, Side::WholeBase, &whole, &catalog, wanted(true))).transpose()?;

        let mut steps = Vec::new();
        for finding in findings {
            let test = finding.judged.check.id;
            let tested = if fairer(test).is_some() { &beside_whole } else { &beside_head };
            let baseline = tested.as_ref().map_or(Baseline::None, |tested| {
                counterparts
                    .get(&test)
                    .and_then(|other| tested.finding(*other))
                    .map_or(Baseline::Absent, Baseline::Judged)
            });
            steps.push(Task::alone(Step::Explain(finding, baseline), head.layer.catalog.weight(test)));
        }
        steps.extend(comparison.changed.iter().filter_map(|&(id, before)| {
            let before = before.and_then(|before| beside_head.as_ref()?.version(before));
            Some(Task::alone(Step::Change(id, before, head.version(id)?), head.layer.catalog.weight(id)))
        }));

        outcome.results.extend(cleared.iter().map(|finding| self.conclude(finding.judged.result.clone(), &whole)));
        self.take(steps, &whole, outcome)
    }

    fn take(&self, steps: Vec<Task<Step>>, whole: &Tested, outcome: &mut Outcome) -> Result<()> {
        let outcome = Mutex::new(outcome);
        self.pool.run(steps, |connection, steps| {
            for step in steps {
                match step {
                    Step::Explain(finding, baseline) => {
                        let result = finding.explain(connection, &baseline, self.job.options.samples);
                        let result = self.conclude(result, whole);
                        outcome.lock().results.push(result);
                    }
                    Step::Change(id, before, after) => {
                        let change = self.data_change(connection, id, before, after);
                        outcome.lock().changes.extend(change);
                    }
                }
            }
            Vec::new()
        })
    }

    /// Announces a test's final result, with a note if `whole` judged it again.
    fn conclude(&self, mut result: NodeResult, whole: &Tested) -> NodeResult {
        result.notes.extend(whole.finding(result.node).map(|finding| second_look::note(&finding.judged.result)));
        self.job.progress.finished(&result);
        result
    }

    /// The failing tests that compare scratch with production, judged again with both sides rebuilt.
    fn in_one_environment<'a>(&'a self, head: &'a Tested<'a>, failing: &[NodeId]) -> Result<Tested<'a>> {
        let layer = &head.layer;
        let deferred = |id| matches!(layer.standing(id), Some(Standing::Production(_)));
        let mixed = Mixed::among(layer.project(), failing, deferred, |id| layer.builds.contains_key(&id));
        self.test(layer.revision, Side::Whole, layer.catalog, mixed.tests.clone(), |id| {
            mixed.standing(id, layer.standing(id), || layer.catalog.production.get(&id).map(Standing::Production))
        })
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
            let same = second_look::unaffected(&base.project[id], head.layer.project(), self.job.scope)?;
            let in_production = || catalog.production.get(&id).filter(|_| side == Side::Base).map(Standing::Production);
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
            data_change::diff(connection, before, after, sample::key(&self.job.head.project, node), options.samples)
        };
        Some(DataChange {
            node,
            after: after.shape(connection).ok()?,
            before: before.and_then(|before| before.shape(connection).ok()),
            diff: before.filter(|_| options.diff).map(diff),
        })
    }
}
