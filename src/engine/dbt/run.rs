//! The course of a run through dbt: build and test the head, then the base where it is needed, then ask for rows.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use serde_json::json;

use super::Session;
use super::errands::{self, Errands, Schema, Ticket};
use super::layout::{Layout, Place};
use super::replica::Replica;
use super::review::{Review, Verdicts};
use super::stage::Stage;
use crate::error::Result;
use crate::job::{Job, Mode, Options};
use crate::outcome::Outcome;
use crate::plan::Plan;
use crate::plan::second_look::{self, Comparison};
use crate::project::{Kind, NodeId, Relation};
use crate::revision::Revision;
use crate::scope::Reason;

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
        let mut runner = Runner {
            session: self,
            job,
            production: FxHashMap::default(),
            schemas: BTreeSet::new(),
        };
        let mut outcome = Outcome::default();
        let worked = runner.work(&mut outcome);
        let cleaned = runner.clean_up(&mut outcome);
        outcome
            .results
            .iter()
            .for_each(|result| job.progress.finished(result));
        outcome.aborted = worked.err().or(cleaned.err());
        outcome
    }
}

impl<'a> Runner<'a> {
    fn work(&mut self, outcome: &mut Outcome) -> Result<()> {
        let Job {
            head: revision,
            scope,
            options,
            ..
        } = *self.job;
        let (project, copy) = (&revision.project, self.session.copy_of(revision)?);
        self.look_at_production()?;
        let standing = |id: NodeId| self.in_production(revision, id);
        let plan = match self.job.mode {
            // A unit test makes a temporary table in its model's schema.
            Mode::Check => {
                let unit_tests = scope
                    .nodes
                    .keys()
                    .filter(|id| matches!(project[**id].kind, Kind::UnitTest(_)));
                let unit_tested: Vec<NodeId> =
                    unit_tests.filter_map(|id| project[*id].subject()).collect();
                Plan::new(revision, scope, |id| {
                    standing(id).is_some() && !unit_tested.contains(&id)
                })
            }
            Mode::InPlace => Plan::in_place(scope),
        };
        self.job.announce(&plan, outcome);
        if !options.run_hooks
            && project
                .packages
                .iter()
                .any(|package| !package.on_run_start.is_empty())
        {
            outcome
                .notes
                .push("The `on-run-start` hooks were not run; `--run-hooks` runs them.".to_owned());
        }

        let mut head = Layout::new(revision, &copy.manifest);
        let mut stage = Stage {
            dbt: &self.session.dbt,
            copy: &copy,
            options,
            layout: &mut head,
        };
        if self.job.mode == Mode::Check {
            let schemas = stage.place(&plan, standing)?;
            self.schemas.extend(schemas);
        }
        let twice = self.built_twice(revision, &plan);
        let ran = stage
            .run(&plan, &twice)
            .and_then(|()| stage.check_freshness(&scope.freshness.keys().copied().collect()));
        outcome.results = head
            .results
            .values()
            .map(|ran| ran.result.clone())
            .collect();
        ran?;
        self.review(&head, outcome)
    }

    fn built_twice(&self, revision: &Revision, plan: &Plan) -> Vec<NodeId> {
        plan.builds
            .keys()
            .copied()
            .filter(|id| self.job.runs_twice(&revision.project[*id]))
            .collect()
    }

    /// Finds which of the unchanged parents that either revision could need are in production.
    fn look_at_production(&mut self) -> Result<()> {
        let Job {
            head,
            base,
            scope,
            production: Some(production),
            ..
        } = *self.job
        else {
            return Ok(());
        };
        let mut candidates = BTreeMap::new();
        for project in [Some(head), base]
            .into_iter()
            .flatten()
            .map(|revision| &revision.project)
        {
            let in_scope: BTreeSet<NodeId> = scope
                .nodes
                .keys()
                .filter_map(|id| project.find(&head.project[*id].unique_id))
                .collect();
            let upstream = &project.ancestors(in_scope.iter().copied()) - &in_scope;
            let nodes = upstream
                .into_iter()
                .map(|id| &project[id])
                .filter(|node| !node.is_function());
            candidates.extend(
                nodes.filter_map(|node| Some((&*node.unique_id, production.relation(node)?))),
            );
        }
        if candidates.is_empty() {
            return Ok(());
        }
        let mut errands = Errands::default();
        let ticket: Ticket<Vec<bool>> = errands.ask(
            "exist",
            json!({"relations": candidates.values().map(errands::path).collect::<Vec<_>>()}),
        );
        let answers = errands.run(&self.session.dbt, &head.files, 1, &BTreeSet::new())?;
        let exist = answers
            .get(&ticket)
            .map_err(|_| answers.failure("look at production"))?;
        self.production = candidates
            .into_iter()
            .zip(exist)
            .filter_map(|(candidate, exists)| exists.then_some(candidate))
            .collect();
        Ok(())
    }

    fn in_production(&self, revision: &Revision, id: NodeId) -> Option<Place> {
        let node = &revision.project[id];
        let relation = self.production.get(&*node.unique_id)?.clone();
        Some(Place::Production(Relation {
            quoting: node.relation.as_ref()?.quoting,
            ..relation
        }))
    }

    /// Builds and tests `nodes` of a revision in `copy`, with whatever they need that is not `standing`.
    fn test(
        &mut self,
        revision: &'a Revision,
        copy: &Replica,
        nodes: BTreeSet<NodeId>,
        standing: impl Fn(&Self, NodeId) -> Option<Place>,
    ) -> Result<Layout<'a>> {
        let plan = Plan::for_nodes(
            revision,
            nodes.into_iter().map(|id| (id, Reason::Selected)),
            |id| standing(self, id).is_some(),
        );
        let options = &Options {
            fail_fast: false,
            ..self.job.options.clone()
        };
        let mut layout = Layout::new(revision, &copy.manifest);
        let mut stage = Stage {
            dbt: &self.session.dbt,
            copy,
            options,
            layout: &mut layout,
        };
        let schemas = stage.place(&plan, |id| standing(self, id))?;
        self.schemas.extend(schemas);
        stage.run(&plan, &self.built_twice(revision, &plan))?;
        Ok(layout)
    }

    /// The failing tests that compare scratch with production, judged again with both sides rebuilt.
    fn in_one_environment(
        &mut self,
        head: &Layout<'a>,
        failing: &[NodeId],
    ) -> Result<Option<Layout<'a>>> {
        let deferred = |id| matches!(head.places.get(&id), Some(Place::Production(_)));
        let built = |id| matches!(head.places.get(&id), Some(Place::Scratch(..)));
        let mixed = second_look::Mixed::among(&head.revision.project, failing, deferred, built);
        if mixed.tests.is_empty() {
            return Ok(None);
        }
        let copy = self
            .session
            .copy(&head.revision.files, head.revision.renderer.invocation())?;
        let standing = |runner: &Self, id| {
            mixed.standing(id, head.standing(id), || {
                runner.in_production(head.revision, id)
            })
        };
        self.test(
            head.revision,
            &copy,
            mixed.tests.iter().copied().collect(),
            standing,
        )
        .map(Some)
    }

    /// Adds failing rows, baselines and data changes to the head's results, and drops the schemas in the same call.
    fn review(&mut self, head: &Layout<'a>, outcome: &mut Outcome) -> Result<()> {
        let job = self.job;
        let failing: Vec<NodeId> = head
            .results
            .keys()
            .copied()
            .filter(|id| head.found_rows(*id))
            .collect();
        let verdicts = Verdicts {
            head,
            whole: self.in_one_environment(head, &failing)?,
        };
        let failing: Vec<NodeId> = failing
            .into_iter()
            .filter(|id| verdicts.judged_in(*id).found_rows(*id))
            .collect();

        let built = head
            .results
            .keys()
            .copied()
            .filter(|id| head.standing(*id).is_some());
        let comparison = job.comparison(&failing, built);
        let base = job
            .buildable_base()
            .map(|base| self.base(base, &verdicts, &comparison));
        verdicts.revise(&mut outcome.results);

        let mut errands = Errands::default();
        let review = Review::ask(
            &mut errands,
            &verdicts,
            &failing,
            base.as_ref(),
            &comparison,
            job.options,
        );
        if errands.is_empty() {
            return Ok(());
        }
        let to_drop = if job.options.keep_schema {
            BTreeSet::new()
        } else {
            self.schemas.clone()
        };
        let answers = errands.run(
            &self.session.dbt,
            &job.head.files,
            job.options.threads,
            &to_drop,
        )?;
        if answers.dropped_schemas() {
            self.schemas = &self.schemas - &to_drop;
        }
        review.add_to(outcome, &answers);
        Ok(())
    }

    /// Builds and tests what is compared of the base. Whatever the change leaves alone is read where the head read it.
    fn base(
        &mut self,
        base: &'a Revision,
        verdicts: &Verdicts,
        comparison: &Comparison,
    ) -> Result<Layout<'a>> {
        let Job { head, scope, .. } = *self.job;
        self.test(
            base,
            &*self.session.copy_of(base)?,
            comparison.base_nodes().collect(),
            |runner, id| {
                let same = second_look::unaffected(&base.project[id], &head.project, scope)?;
                verdicts
                    .standing(same)
                    .or_else(|| runner.in_production(base, id))
            },
        )
    }

    fn clean_up(&self, outcome: &mut Outcome) -> Result<()> {
        let names: Vec<String> = self
            .schemas
            .iter()
            .map(|(_, schema)| schema.clone())
            .collect();
        if names.is_empty() {
            return Ok(());
        }
        if self.job.options.keep_schema {
            outcome.note_kept(&names);
            return Ok(());
        }
        let answers =
            Errands::default().run(&self.session.dbt, &self.job.head.files, 1, &self.schemas)?;
        answers
            .dropped_schemas()
            .then_some(())
            .ok_or_else(|| answers.failure(&format!("drop {}", names.join(", "))))
    }
}
