//! The second look at a head that dbt has built and tested: was a failure fair, is it new, and what became of the data?

use std::collections::BTreeMap;

use serde_json::json;

use super::errands::{self, Answers, Errands, Ticket};
use super::explain::Explanation;
use super::layout::{Layout, Place};
use crate::error::{Error, Result};
use crate::job::Options;
use crate::outcome::{BaseResult, DataChange, NodeResult, Outcome, Shape};
use crate::plan::second_look::{self, Comparison};
use crate::project::NodeId;

/// The head's results, and the second ones of the tests that compared scratch with production.
pub struct Verdicts<'a> {
    pub head: &'a Layout<'a>,
    pub whole: Option<Layout<'a>>,
}

impl<'a> Verdicts<'a> {
    fn second(&self, id: NodeId) -> Option<&NodeResult> {
        Some(&self.whole.as_ref()?.results.get(&id)?.result)
    }

    /// A test that could not be judged in one environment keeps its first verdict.
    pub fn judged_in(&self, test: NodeId) -> &Layout<'a> {
        let stands = self
            .second(test)
            .is_some_and(|second| second.error.is_none());
        self.whole.as_ref().filter(|_| stands).unwrap_or(self.head)
    }

    /// Where a node was last read.
    pub fn standing(&self, id: NodeId) -> Option<Place> {
        self.whole
            .as_ref()
            .and_then(|whole| whole.standing(id))
            .or_else(|| self.head.standing(id))
    }

    /// Gives each test that was judged again the verdict that stands, and a note.
    pub fn revise(&self, results: &mut [NodeResult]) {
        for result in results
            .iter_mut()
            .filter(|result| self.head.revision.project[result.node].is_test())
        {
            let Some(second) = self.second(result.node) else {
                continue;
            };
            *result = self.judged_in(result.node).results[&result.node]
                .result
                .clone();
            result.notes.push(second_look::note(second));
        }
    }
}

/// What has been asked about the failing tests and the changed models.
pub struct Review<'a> {
    /// Absent if the run has no base, and an error if dbt could not run it.
    base: Option<&'a Result<Layout<'a>>>,
    comparison: &'a Comparison,
    explanations: BTreeMap<NodeId, Explanation<'a>>,
    /// Each changed model, before and after.
    shapes: Vec<(NodeId, Option<Ticket<Shape>>, Ticket<Shape>)>,
    diff: bool,
}

impl<'a> Review<'a> {
    pub fn ask(
        errands: &mut Errands,
        verdicts: &'a Verdicts<'a>,
        failing: &[NodeId],
        base: Option<&'a Result<Layout<'a>>>,
        comparison: &'a Comparison,
        options: &Options,
    ) -> Self {
        let built = base.and_then(|base| base.as_ref().ok());
        let explanations = failing.iter().filter_map(|&id| {
            let base = built.zip(comparison.counterparts.get(&id).copied());
            Some((
                id,
                Explanation::ask(errands, verdicts.judged_in(id), id, base, options.samples)?,
            ))
        });
        let explanations = explanations.collect();
        let mut shape = |layout: &Layout, id| {
            errands.ask(
                "shape",
                json!({"name": layout.name(id), "relation": errands::path(&layout.relation(id))}),
            )
        };
        let shapes = comparison.changed.iter().map(|&(id, before)| {
            let before = built
                .zip(before)
                .filter(|(base, id)| base.standing(*id).is_some());
            (
                id,
                before.map(|(base, id)| shape(base, id)),
                shape(verdicts.head, id),
            )
        });
        Self {
            base,
            comparison,
            explanations,
            shapes: shapes.collect(),
            diff: options.diff,
        }
    }

    pub fn add_to(&self, outcome: &mut Outcome, answers: &Answers) {
        outcome
            .results
            .iter_mut()
            .for_each(|result| self.explain(result, answers));
        for (node, before, after) in &self.shapes {
            let Ok(after) = answers.get(after) else {
                continue;
            };
            outcome.row_counts.insert(*node, after.rows);
            let before = before.as_ref().and_then(|before| answers.get(before).ok());
            let diff = self
                .diff
                .then(|| Err(Error::new("rows are compared only by the native engine")));
            outcome.changes.push(DataChange {
                node: *node,
                before,
                after,
                diff,
            });
        }
    }

    fn explain(&self, result: &mut NodeResult, answers: &Answers) {
        let Some(explanation) = self.explanations.get(&result.node) else {
            return;
        };
        let counterpart = self.comparison.counterparts.get(&result.node);
        let built = self.base.and_then(|base| base.as_ref().ok());
        explanation.add_to(
            result,
            answers,
            built
                .zip(counterpart)
                .map(|(base, id)| &base.results[id].result),
        );
        match (self.base, counterpart) {
            (Some(_), None) => result.base = Some(BaseResult::Absent),
            (Some(Err(error)), _) => result.base = Some(BaseResult::Unknown(error.clone())),
            _ => {}
        }
    }
}
