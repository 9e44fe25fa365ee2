//! The base's version of a model that the change does not edit: the head's own SQL, on the base's inputs.

use super::comparison::MOST_ROWS_TO_PAIR;
use super::{Comparer, Model};
use crate::error::Result;
use crate::plan;
use crate::project::{Kind, NodeId, Relation};
use crate::warehouse::scratch::Side;
use crate::warehouse::{Build, BuildContext, Columns, Session};

/// A query on a view is run through every view below it, so a long chain of them needs tables in between.
const DEEPEST_LAZY_CHAIN: usize = 3;

pub struct BaseVersion {
    pub relation: Relation,
    /// Empty where the build did not look them up.
    pub columns: Columns,
    /// How many views that stand in for tables a query on it goes through, itself included.
    pub lazy_depth: usize,
}

impl Comparer<'_> {
    /// Whether running a model's hooks once more could change something that is not its own base version.
    pub(super) fn has_hooks_with_effects(&self, id: NodeId) -> bool {
        let options = self.runner.job.options;
        let node = &self.head.project()[id];
        node.all_hooks().next().is_some()
            && (options.run_hooks
                || !options.writable_schemas.is_empty()
                || !plan::hooked(self.head.revision, node).is_empty())
    }

    /// `is_narrow` says that only some of its columns will be compared.
    pub(super) fn build_base_version(
        &self,
        session: &dyn Session,
        model: &Model,
        is_narrow: bool,
    ) -> Result<BaseVersion> {
        let head = self.head;
        let node = &head.project()[model.id];
        let into = self.scratch.place(&node.loaded_relation(), Side::Totals);
        let main = (self.scratch).main_schema(Side::Totals, head.project().packages[0].quoting);
        {
            let _one_at_a_time = self.creating_schemas.lock();
            for missing in self
                .runner
                .inventory
                .without_schemas(vec![into.clone(), main])
            {
                session.create(Side::Totals, &[missing])?;
            }
        }

        let relations = &|id| match id == model.id {
            true => into.relation().clone(),
            false => self.base_relation(id),
        };
        let context = BuildContext {
            job: self.runner.job,
            revision: head.revision,
            relations,
            target: self.scratch.target(Side::Totals),
        };
        let history = head.catalog.table_in_production(model.id);
        let history = history.filter(|_| matches!(node.kind, Kind::Snapshot));
        if let Some(history) = history {
            session.copy(&context, model.id, history)?;
        }

        // Reading a few columns through a view costs less than writing all columns of a large table.
        let is_large = head.rows(model.id).is_some_and(|it| it > MOST_ROWS_TO_PAIR);
        let inputs = self.inputs(model).filter_map(|input| input.base.get());
        let below = inputs.map(|base| base.lazy_depth).max().unwrap_or(0);
        let lazily = is_narrow && is_large && below < DEEPEST_LAZY_CHAIN;
        let build = Build {
            node: model.id,
            into: &into,
            lazily,
            small: !is_large,
            continues: history.is_some(),
            select: None,
        };
        let built = session.build(&context, &build)?;
        Ok(BaseVersion {
            relation: into.relation().clone(),
            columns: built.columns,
            lazy_depth: match node.materialized() {
                "view" => below,
                _ if lazily => below + 1,
                _ => 0,
            },
        })
    }

    /// Where the base's version of a node is read. The head's stands in for one that is the same.
    fn base_relation(&self, id: NodeId) -> Relation {
        let id = plan::seed_of(&self.head.project()[id]).unwrap_or(id);
        match self.model(id).and_then(|model| model.base.get()) {
            Some(base) => base.relation.clone(),
            None => self.head.relation(id),
        }
    }
}
