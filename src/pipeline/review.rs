//! What follows once the head is built and tested: was each failure fair, is it new, and what became of the data?

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::Runner;
use super::build_and_test::BuildAndTest;
use super::data_change::{self, Version};
use super::data_test::Judged;
use super::environment::{Environment, Place};
use super::explain::{self, Baseline, Finding, count};
use super::queue::Task;
use crate::error::Result;
use crate::job::ChangedModel;
use crate::outcome::{NodeResult, Outcome, Status};
use crate::plan::second_look::{self, Mixed};
use crate::project::NodeId;
use crate::scope;
use crate::warehouse::scratch::Side;

/// An environment, and the verdicts of its data tests, sorted by node.
pub struct Tested<'a> {
    pub environment: &'a Environment<'a>,
    pub judged: Vec<Judged>,
}

impl Tested<'_> {
    fn finding(&self, test: NodeId) -> Option<Finding<'_>> {
        let place = self
            .judged
            .binary_search_by_key(&test, |judged| judged.check.id)
            .ok()?;
        Some(Finding {
            judged: &self.judged[place],
            environment: self.environment,
        })
    }
}

/// What a reader is told of each test that was checked again.
type Notes = BTreeMap<NodeId, String>;

pub enum Step<'a> {
    Explain(Finding<'a>, Baseline<'a>),
    /// A model, before and after.
    Change(Option<Version<'a>>, Version<'a>),
}

impl Runner<'_> {
    /// Adds the head's failing tests, explained, and its data changes to the outcome. `early_base` has the base's
    /// versions of the `changed` models.
    pub(super) fn review(
        &self,
        head: &Tested,
        early_base: Option<&Environment>,
        changed: &[ChangedModel],
        outcome: &mut Outcome,
    ) -> Result<()> {
        let project = head.environment.project();
        let failing: Vec<NodeId> = head.judged.iter().map(|judged| judged.check.id).collect();
        let (rebuilt, mixed) = self.lay_out_rebuild(head.environment, &failing)?;
        let whole = self.test(&rebuilt, &mixed)?;
        // A test that could not be judged in one environment keeps its first verdict.
        let second = |test| {
            whole
                .finding(test)
                .filter(|finding| finding.judged.result.error.is_none())
        };
        let shortened = self.shortened_histories(head.environment, &rebuilt)?;
        let lost_history = |test| {
            project
                .ancestors([test])
                .into_iter()
                .find(|id| shortened.contains(id))
        };
        let is_doubtful = |test| {
            !shortened.is_empty() && whole.finding(test).is_some() && lost_history(test).is_some()
        };

        let base = self.job.buildable_base();
        let mut counterparts = BTreeMap::new();
        let mut catalog = Default::default();
        if let Some(base) = base {
            let found = failing
                .iter()
                .zip(scope::counterparts(base, self.job.head, &failing));
            counterparts.extend(found.filter_map(|(test, other)| Some((*test, other?))));
            catalog = self.catalog(base, counterparts.values().copied())?;
        }
        // Each test's base is laid out as its head was: on production's parents, or on none of them.
        let lay_out_base = |side, beside, earlier, wanted: &dyn Fn(NodeId) -> bool| {
            let tests = counterparts
                .iter()
                .filter(|(test, _)| wanted(**test))
                .map(|(_, other)| *other)
                .collect();
            base.map(|base| self.lay_out_base(base, side, beside, earlier, &catalog, tests))
                .transpose()
        };
        let on_production = lay_out_base(Side::Base, head.environment, early_base, &|test| {
            second(test).is_none() || is_doubtful(test)
        })?;
        let beside_head = on_production
            .as_ref()
            .map(|(base, tests)| self.test(base, tests))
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
        let still_fails =
            |test| fairer(test).is_some_and(|finding| finding.judged.found_something());
        let from_sources = lay_out_base(Side::WholeBase, &rebuilt, None, &still_fails)?;
        let beside_whole = from_sources
            .as_ref()
            .map(|(base, tests)| self.test(base, tests))
            .transpose()?;

        let mut notes = Notes::new();
        let mut steps = Vec::new();
        for judged in &head.judged {
            let test = judged.check.id;
            let note = match whole.finding(test) {
                _ if breaks_history(test) => {
                    lost_history(test).map(|id| second_look::history_note(&project[id]))
                }
                finding => finding.map(|finding| second_look::note(&finding.judged.result)),
            };
            notes.extend(note.map(|note| (test, note)));
            let (finding, base) = match fairer(test) {
                Some(finding) => (finding, &beside_whole),
                None => (
                    Finding {
                        judged,
                        environment: head.environment,
                    },
                    &beside_head,
                ),
            };
            if !finding.judged.found_something() {
                outcome
                    .results
                    .push(self.conclude(finding.judged.result.clone(), &notes));
                continue;
            }
            let baseline = match base {
                Some(base) => counterparts
                    .get(&test)
                    .and_then(|other| base.finding(*other))
                    .map_or(Baseline::Absent, Baseline::Judged),
                None => Baseline::None,
            };
            steps.push(Task::new(
                Step::Explain(finding, baseline),
                head.environment.catalog.weight(test),
            ));
        }
        for &(id, before) in changed {
            let before = before.and_then(|before| Version::of(early_base?, before));
            let step = Version::of(head.environment, id).map(|after| Step::Change(before, after));
            steps.extend(step.map(|step| Task::alone(step, head.environment.catalog.weight(id))));
        }
        self.explain(steps, &notes, outcome)
    }

    fn test<'e>(
        &'e self,
        environment: &'e Environment<'e>,
        tests: &[NodeId],
    ) -> Result<Tested<'e>> {
        let judged = BuildAndTest::run(self, &[(environment, tests)])?
            .swap_remove(0)
            .judged;
        Ok(Tested {
            environment,
            judged,
        })
    }

    pub(super) fn explain(
        &self,
        steps: Vec<Task<Step>>,
        notes: &Notes,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let outcome = Mutex::new(outcome);
        self.pool.run(steps, |session, steps| {
            let mut findings = Vec::new();
            for step in steps {
                match step {
                    Step::Explain(finding, baseline) => findings.push((finding, baseline)),
                    Step::Change(before, after) => {
                        let change =
                            data_change::data_change(session, before, after, self.job.options);
                        outcome.lock().changes.extend(change);
                    }
                }
            }
            let explained = explain::explain(session, &findings, self.job.options.samples);
            outcome.lock().results.extend(
                explained
                    .into_iter()
                    .map(|result| self.conclude(result, notes)),
            );
            Vec::new()
        })
    }

    /// Announces a test's final result, with its note if it was checked again.
    fn conclude(&self, mut result: NodeResult, notes: &Notes) -> NodeResult {
        result.notes.extend(notes.get(&result.node).cloned());
        self.job.progress.finished(&result);
        result
    }

    /// Lays out the failing tests that compare scratch with production, to judge them again with both sides rebuilt.
    fn lay_out_rebuild<'e>(
        &'e self,
        head: &'e Environment<'e>,
        failing: &[NodeId],
    ) -> Result<(Environment<'e>, Vec<NodeId>)> {
        let deferred = |id| matches!(head.place(id), Some(Place::Production(_)));
        let mixed = Mixed::among(head.project(), failing, deferred, |id| {
            head.builds.contains_key(&id)
        });
        self.lay_out_nodes(
            head.revision,
            Side::Whole,
            head.catalog,
            mixed.tests.clone(),
            |id| {
                mixed.standing(id, head.place(id), || {
                    head.catalog.production.get(&id).map(Place::Production)
                })
            },
        )
    }

    /// The incremental models that were rebuilt with fewer rows than production holds.
    fn shortened_histories(
        &self,
        head: &Environment,
        rebuilt: &Environment,
    ) -> Result<Vec<NodeId>> {
        let mut shortened = Vec::new();
        for &id in rebuilt
            .builds
            .keys()
            .filter(|id| !self.job.scope.nodes.contains_key(id))
        {
            let node = &rebuilt.project()[id];
            let accumulates = node.materialized() == "incremental"
                && node.config.flag("full_refresh") != Some(true);
            let Some(deployed) = head.catalog.production.get(&id) else {
                continue;
            };
            if !accumulates || rebuilt.built(id).is_none() {
                continue;
            }
            let rows = |relation: &dyn std::fmt::Display| {
                self.pool
                    .with(|session| Ok(count(session, &format!("from {relation}"))))
            };
            match (rows(deployed)?, rows(&rebuilt.relation(id))?) {
                (Ok(kept), Ok(rebuilt)) if kept <= rebuilt => {}
                // Where that cannot be told, the base decides.
                _ => shortened.push(id),
            }
        }
        Ok(shortened)
    }
}
