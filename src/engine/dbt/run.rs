//! The course of a run through dbt: build and test the head, then the base where it is needed, then ask for rows.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use serde_json::json;

use super::Session;
use super::errands::{self, Errands, Schema, Ticket};
use super::explain::Explanation;
use super::layout::{Layout, Place};
use super::replica::Replica;
use super::stage::Stage;
use crate::engine::{Job, Mode, Options};
use crate::error::{Error, Result};
use crate::outcome::{BaseResult, DataChange, Outcome, Shape, Status};
use crate::plan::{Plan, second_look};
use crate::project::{Kind, NodeId, Relation};
use crate::revision::Revision;
use crate::scope::{self, Reason};

pub struct Runner<'a> {
    session: &'a Session,
    job: &'a Job<'a>,
    /// The relations that production has, by unique id.
    production: FxHashMap<&'a str, Relation>,
    /// The scratch schemas that may exist.
    schemas: BTreeSet<Schema>,
}

impl Session {
    /// Whatever goes wrong is in the outcome, beside the results so far.
    pub fn run(&self, job: &Job) -> Outcome {
        let mut runner = Runner { session: self, job, production: FxHashMap::default(), schemas: BTreeSet::new() };
        let mut outcome = Outcome::default();
        let worked = runner.work(&mut outcome);
        let cleaned = runner.clean_up(&mut outcome);
        outcome.results.iter().for_each(|result| job.progress.finished(result));
        outcome.aborted = worked.err().or(cleaned.err());
        outcome
    }
}

impl<'a> Runner<'a> {
    fn work(&mut self, outcome: &mut Outcome) -> Result<()> {
        let Job { head: revision, scope, options, .. } = *self.job;
        let (project, copy) = (&revision.project, self.session.copy_of(revision)?);
        self.look_at_production()?;
        let standing = |id: NodeId| self.in_production(revision, id);
        let plan = match self.job.mode {
            // A unit test makes a temporary table in its model's schema.
            Mode::Check => {
                let unit_tests = scope.nodes.keys().filter(|id| matches!(project[**id].kind, Kind::UnitTest(_)));
                let unit_tested: Vec<NodeId> = unit_tests.filter_map(|id| project[*id].subject()).collect();
                Plan::new(revision, scope, |id| standing(id).is_some() && !unit_tested.contains(&id))
            }
            Mode::InPlace => Plan::in_place(scope),
        };
        outcome.also_built = plan.beyond(scope);
        self.job.progress.expect(plan.builds.len() + plan.tests.len() + scope.freshness.len());
        if !options.run_hooks && project.packages.iter().any(|package| !package.on_run_start.is_empty()) {
            outcome.notes.push("The `on-run-start` hooks were not run; `--run-hooks` runs them.".to_owned());
        }

        let mut head = Layout::new(revision, &copy.manifest);
        let mut stage = Stage { dbt: &self.session.dbt, copy: &copy, options, layout: &mut head };
        if self.job.mode == Mode::Check {
            let schemas = stage.place(&plan, standing)?;
            self.schemas.extend(schemas);
        }
        let is_incremental = |id: &NodeId| scope.changes(*id) && project[*id].materialized() == "incremental";
        let twice: Vec<NodeId> = plan.builds.keys().copied().filter(is_incremental).collect();
        let ran =
            stage.run(&plan, &twice).and_then(|()| stage.check_freshness(&scope.freshness.keys().copied().collect()));
        outcome.results = head.results.values().map(|ran| ran.result.clone()).collect();
        ran?;
        self.review(&head, outcome)
    }

    /// Finds which of the unchanged parents that either revision could need are in production.
    fn look_at_production(&mut self) -> Result<()> {
        let Job { head, base, scope, production: Some(production), .. } = *self.job else { return Ok(()) };
        let mut candidates = BTreeMap::new();
        for project in [Some(head), base].into_iter().flatten().map(|revision| &revision.project) {
            let in_scope: BTreeSet<NodeId> =
                scope.nodes.keys().filter_map(|id| project.find(&head.project[*id].unique_id)).collect();
            let upstream = &project.ancestors(in_scope.iter().copied()) - &in_scope;
            let nodes = upstream.into_iter().map(|id| &project[id]);
            candidates.extend(nodes.filter_map(|node| Some((&*node.unique_id, production.relation(node)?))));
        }
        if candidates.is_empty() {
            return Ok(());
        }
        let mut errands = Errands::default();
        let ticket: Ticket<Vec<bool>> =
            errands.ask("exist", json!({"relations": candidates.values().map(errands::path).collect::<Vec<_>>()}));
        let answers = errands.run(&self.session.dbt, &head.files, 1, &BTreeSet::new())?;
        let exist = answers.get(&ticket).map_err(|_| answers.failure("look at production"))?;
        self.production =
            candidates.into_iter().zip(exist).filter_map(|(candidate, exists)| exists.then_some(candidate)).collect();
        Ok(())
    }

    fn in_production(&self, revision: &Revision, id: NodeId) -> Option<Place> {
        let node = &revision.project[id];
        let relation = self.production.get(&*node.unique_id)?.clone();
        Some(Place::Production(Relation { quoting: node.relation.as_ref()?.quoting, ..relation }))
    }

    /// Builds and tests `nodes` of a revision in `copy`, with whatever they need that is not `standing`.
    fn test(
        &mut self,
        revision: &'a Revision,
        copy: &Replica,
        nodes: BTreeSet<NodeId>,
        standing: impl Fn(&Self, NodeId) -> Option<Place>,
    ) -> Result<Layout<'a>> {
        let plan = Plan::for_nodes(revision, nodes.into_iter().map(|id| (id, Reason::Selected)), |id| {
            standing(self, id).is_some()
        });
        let options = &Options { fail_fast: false, ..self.job.options.clone() };
        let mut layout = Layout::new(revision, &copy.manifest);
        let mut stage = Stage { dbt: &self.session.dbt, copy, options, layout: &mut layout };
        let schemas = stage.place(&plan, |id| standing(self, id))?;
        self.schemas.extend(schemas);
        stage.run(&plan, &[])?;
        Ok(layout)
    }

    /// The failing tests that compare scratch with production, judged again with both sides rebuilt.
    fn in_one_environment(&mut self, head: &Layout<'a>, failing: &[NodeId]) -> Result<Option<Layout<'a>>> {
        let deferred = |id| matches!(head.places.get(&id), Some(Place::Production(_)));
        let built = |id| matches!(head.places.get(&id), Some(Place::Scratch(..)));
        let mixed = second_look::Mixed::among(&head.revision.project, failing, deferred, built);
        if mixed.tests.is_empty() {
            return Ok(None);
        }
        let copy = self.session.copy(&head.revision.files, head.revision.renderer.invocation())?;
        let standing =
            |runner: &Self, id| mixed.standing(id, head.standing(id), || runner.in_production(head.revision, id));
        self.test(head.revision, &copy, mixed.tests.iter().copied().collect(), standing).map(Some)
    }

    /// Adds failing rows, baselines and data changes to the head's results, and drops the schemas in the same call.
    fn review(&mut self, head: &Layout<'a>, outcome: &mut Outcome) -> Result<()> {
        let (job, project) = (self.job, &head.revision.project);
        let found_rows = |layout: &Layout, id: NodeId| {
            project[id].is_data_test() && layout.status(id).is_some_and(Status::found_rows)
        };
        let failing: Vec<NodeId> = head.results.keys().copied().filter(|id| found_rows(head, *id)).collect();
        let whole = self.in_one_environment(head, &failing)?;
        let again = |id| whole.as_ref().and_then(|whole| Some((whole, &whole.results.get(&id)?.result)));
        let judged_in = |id| again(id).filter(|(_, result)| result.error.is_none()).map_or(head, |(whole, _)| whole);
        let failing: Vec<NodeId> = failing.into_iter().filter(|id| found_rows(judged_in(*id), *id)).collect();

        let base = job.base.filter(|_| job.mode == Mode::Check);
        let is_changed_model = |id: &NodeId| {
            job.scope.changes(*id) && matches!(project[*id].kind, Kind::Model(_)) && head.standing(*id).is_some()
        };
        let changed: Vec<NodeId> =
            head.results.keys().copied().filter(|id| base.is_some() && is_changed_model(id)).collect();
        let in_base = |id: NodeId| base?.project.find(&project[id].unique_id);
        let counterparts = base.map(|base| scope::counterparts(base, job.head, &failing)).unwrap_or_default();
        let counterparts: BTreeMap<NodeId, NodeId> =
            failing.iter().zip(counterparts).filter_map(|(test, other)| Some((*test, other?))).collect();
        let before = base.map(|base| {
            let nodes = counterparts.values().copied().chain(changed.iter().filter_map(|id| in_base(*id))).collect();
            self.test(base, &*self.session.copy_of(base)?, nodes, |runner, id| {
                let same = second_look::unaffected(&base.project[id], project, job.scope)?;
                let rebuilt = whole.as_ref().and_then(|whole| whole.standing(same));
                rebuilt.or_else(|| head.standing(same)).or_else(|| runner.in_production(base, id))
            })
        });

        let mut errands = Errands::default();
        let built_base = before.as_ref().and_then(|before| before.as_ref().ok());
        let explanations = failing.iter().filter_map(|&id| {
            let base = built_base.zip(counterparts.get(&id).copied());
            Some((id, Explanation::ask(&mut errands, judged_in(id), id, base, job.options.samples)?))
        });
        let explanations: BTreeMap<NodeId, Explanation> = explanations.collect();
        let mut shape = |layout: &Layout, id| -> Ticket<Shape> {
            errands.ask("shape", json!({"name": layout.name(id), "relation": errands::path(&layout.relation(id))}))
        };
        let mut shapes = Vec::new();
        for id in changed {
            let before = built_base.zip(in_base(id)).filter(|(base, id)| base.standing(*id).is_some());
            shapes.push((id, before.map(|(base, id)| shape(base, id)), shape(head, id)));
        }

        for result in &mut outcome.results {
            if let Some((_, second)) = again(result.node).filter(|_| project[result.node].is_test()) {
                *result = judged_in(result.node).results[&result.node].result.clone();
                result.notes.push(second_look::note(second));
            }
        }
        if errands.is_empty() {
            return Ok(());
        }
        let to_drop = if job.options.keep_schema { BTreeSet::new() } else { self.schemas.clone() };
        let answers = errands.run(&self.session.dbt, &job.head.files, job.options.threads, &to_drop)?;
        if answers.dropped_schemas() {
            self.schemas = &self.schemas - &to_drop;
        }

        for result in &mut outcome.results {
            let Some(explanation) = explanations.get(&result.node) else { continue };
            let counterpart = counterparts.get(&result.node);
            explanation.add_to(
                result,
                &answers,
                built_base.zip(counterpart).map(|(base, id)| &base.results[id].result),
            );
            match (&before, counterpart) {
                (Some(_), None) => result.base = Some(BaseResult::Absent),
                (Some(Err(error)), _) => result.base = Some(BaseResult::Unknown(error.clone())),
                _ => {}
            }
        }
        for (node, before, after) in shapes {
            let Ok(after) = answers.get(&after) else { continue };
            outcome.row_counts.insert(node, after.rows);
            let diff = job.options.diff.then(|| Err(Error::new("rows are compared only by the native engine")));
            outcome.changes.push(DataChange {
                node,
                before: before.and_then(|before| answers.get(&before).ok()),
                after,
                diff,
            });
        }
        Ok(())
    }

    fn clean_up(&self, outcome: &mut Outcome) -> Result<()> {
        let names: Vec<String> = self.schemas.iter().map(|(_, schema)| schema.clone()).collect();
        if names.is_empty() {
            return Ok(());
        }
        if self.job.options.keep_schema {
            outcome.note_kept(&names);
            return Ok(());
        }
        let answers = Errands::default().run(&self.session.dbt, &self.job.head.files, 1, &self.schemas)?;
        answers.dropped_schemas().then_some(()).ok_or_else(|| answers.failure(&format!("drop {}", names.join(", "))))
    }
}
