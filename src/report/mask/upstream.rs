//! Decides whether anything hidden flows into a column, in one revision.
//!
//! `models` and `hooks` say where values come from, and `marks` and `names` which are hidden. Where
//! tracing cannot tell, a column is hidden. Every answer is kept, so that the work for a whole
//! report grows in line with the project.

use std::cell::{OnceCell, RefCell};

use rustc_hash::{FxHashMap, FxHashSet};

use super::hooks::Hooks;
use super::marks::{Marks, hidden_columns};
use super::models::{Models, Traced};
use super::names::{self, identifiers};
use crate::lineage::{self, Contents, Input, Inputs, TableName};
use crate::project::{Kind, Node, NodeId, Project};
use crate::revision::Revision;

type Answers = RefCell<FxHashMap<NodeId, bool>>;

pub struct Upstream<'a> {
    models: Models<'a>,
    hooks: OnceCell<Hooks>,
    is_hidden: RefCell<FxHashMap<Input, bool>>,
    reads_hidden: Answers,
    asks_database: Answers,
    pivots: Answers,
    /// The nodes whose words are in `wrote`.
    has_words_listed: Answers,
    /// For each word of those nodes, which nodes are known to have it upstream or not.
    wrote: RefCell<FxHashMap<String, Answers>>,
}

impl<'a> Upstream<'a> {
    pub fn new(revision: &'a Revision) -> Self {
        Self {
            models: Models::new(revision),
            hooks: OnceCell::new(),
            is_hidden: RefCell::default(),
            reads_hidden: Answers::default(),
            asks_database: Answers::default(),
            pivots: Answers::default(),
            has_words_listed: Answers::default(),
            wrote: RefCell::default(),
        }
    }

    pub fn project(&self) -> &'a Project {
        self.models.project()
    }

    fn hooks(&self) -> &Hooks {
        self.hooks.get_or_init(|| Hooks::read(&self.models))
    }

    /// Traces the query that gave a test's failing rows.
    pub fn trace(&self, test: NodeId, query: &str) -> Option<Traced> {
        self.models.trace(test, &[query])
    }

    /// What a column of that query reads, or nothing if tracing cannot tell.
    pub fn query_inputs(&self, marks: &Marks, query: &Traced, column: &str) -> Option<Inputs> {
        // A column that the query does not seem to have could be any that it has.
        let inputs = query
            .inputs_of(column)
            .unwrap_or_else(|| query.everything());
        (!self.is_left_over(marks, &inputs)).then_some(inputs)
    }

    /// Whether a value comes from a column that no SQL makes any more, in a model that reads
    /// something hidden. Production's table can be older than its model.
    fn is_left_over(&self, marks: &Marks, inputs: &Inputs) -> bool {
        let mut models = Vec::new();
        for input in &inputs.values {
            let (Some(id), Some(column)) = (self.models.node_named(&input.table), &input.column)
            else {
                return false;
            };
            let is_missing = matches!(self.project()[id].kind, Kind::Model(_))
                && (self.models.traced(id)).is_some_and(|it| it.inputs_of(column).is_none())
                && self.hooks().writes_to(&input.table).next().is_none();
            if !is_missing {
                return false;
            }
            models.push(id);
        }
        models.into_iter().any(|id| self.reads_hidden(marks, id))
    }

    /// Whether its model's SQL makes it as a count or a constant, so that it is not one that a `*` beside it brings.
    fn is_made_of_no_values(&self, input: &Input) -> bool {
        let model = self.models.node_named(&input.table);
        let traced = model.and_then(|id| self.models.traced(id));
        (traced.zip(input.column.as_ref())).is_some_and(|(it, name)| it.makes_of_no_values(name))
    }

    /// What a column of a model reads, or an expression on its columns.
    pub fn expression_inputs(&self, model: NodeId, expression: &str) -> Inputs {
        let table = self.models.table_name(model);
        let mut inputs = Inputs::of(&table, Some(expression.trim_matches(['"', '`'])));
        for word in identifiers(expression).filter(|word| *word != expression) {
            inputs.add(&Inputs::of(&table, Some(word)));
            if word.eq_ignore_ascii_case(table.identifier()) || lineage::drops_names(word) {
                inputs.contents = Contents::WholeRow;
            }
        }
        inputs
    }

    /// Whether a value is made only from columns with `mask: false`.
    pub fn shows(&self, marks: &Marks, inputs: &Inputs) -> bool {
        !inputs.values.is_empty() && inputs.values.iter().all(|it| self.is_shown(marks, it))
    }

    fn is_shown(&self, marks: &Marks, input: &Input) -> bool {
        match (self.models.node_named(&input.table), &input.column) {
            (Some(id), Some(column)) => marks.show(&self.project()[id], &column.to_lowercase()),
            _ => false,
        }
    }

    /// Whether the value is hidden, or anything that flows into it. `also` can hide a relation's
    /// column, and must be the same in every call.
    pub fn hides(&self, marks: &Marks, inputs: &Inputs, also: &dyn Fn(&Input) -> bool) -> bool {
        if is_hidden_on_its_way(marks, inputs) {
            return true;
        }
        // Each column that was reached, with the place in this list of one that it flows into.
        let mut reached: Vec<(Input, Option<usize>)> =
            inputs.values.iter().map(|it| (it.clone(), None)).collect();
        let mut seen: FxHashSet<Input> = inputs.values.iter().cloned().collect();
        let mut next = 0;
        while let Some((input, _)) = reached.get(next) {
            let known = self.is_hidden.borrow().get(input).copied();
            let sources = match known {
                Some(true) => None,
                Some(false) => Some(Inputs::default()),
                None if self.is_shown(marks, input) => Some(Inputs::default()),
                None if also(input) => None,
                None => self.sources_unless_hidden(marks, input),
            };
            let Some(sources) = sources else {
                for at in std::iter::successors(Some(next), |at| reached[*at].1) {
                    (self.is_hidden.borrow_mut()).insert(reached[at].0.clone(), true);
                }
                return true;
            };
            for source in sources.values {
                if seen.insert(source.clone()) {
                    reached.push((source, Some(next)));
                }
            }
            next += 1;
        }
        (self.is_hidden.borrow_mut()).extend(seen.into_iter().map(|input| (input, false)));
        false
    }

    /// What flows into a column, one step upstream. Nothing if that step shows it to be hidden.
    fn sources_unless_hidden(&self, marks: &Marks, input: &Input) -> Option<Inputs> {
        let id = self.models.node_named(&input.table);
        if id.is_some_and(|id| marks.hide_all_of(&self.project()[id]))
            || id.is_some_and(|id| self.hooks().is_opaque(id) && self.reads_hidden(marks, id))
            || self.hooks().may_fill(&input.table)
        {
            return None;
        }
        let mut sources = match (&input.column, id) {
            (Some(column), _) if is_hidden_column(marks, input.table.identifier(), column) => {
                return None;
            }
            (Some(column), Some(id)) => self.sources_of_column(marks, id, column)?,
            (Some(_), None) => Inputs::default(),
            (None, id) => self.all_columns(id?)?,
        };
        for write in self.hooks().writes_to(&input.table) {
            let is_elsewhere = (write.column.as_ref().zip(input.column.as_ref()))
                .is_some_and(|(written, wanted)| written.to_lowercase() != wanted.to_lowercase());
            if !is_elsewhere {
                sources.add(&write.inputs);
            }
        }
        let is_hidden = is_hidden_on_its_way(marks, &sources)
            || (self.is_left_over(marks, &sources) && !self.is_made_of_no_values(input));
        (!is_hidden).then_some(sources)
    }

    fn sources_of_column(&self, marks: &Marks, id: NodeId, column: &str) -> Option<Inputs> {
        let node = &self.project()[id];
        if node.code.is_empty() {
            return Some(Inputs::default());
        }
        // A snapshot's row id is a hash of its key.
        if matches!(node.kind, Kind::Snapshot) && column.eq_ignore_ascii_case("dbt_scd_id") {
            let key: Vec<&str> = node.config.texts("unique_key").collect();
            return Some(self.expression_inputs(id, &key.join(" ")));
        }
        match self.models.traced(id) {
            // A name without a table is looked for in each, so most of them lack it.
            Some(traced) => Some(traced.inputs_of(column).unwrap_or_default()),
            None => self.untraced_inputs(marks, id, column),
        }
    }

    /// Every column of a node. Nothing if they are not known, as a source's never are.
    fn all_columns(&self, id: NodeId) -> Option<Inputs> {
        let node = &self.project()[id];
        let (mut inputs, names) = match node.kind {
            Kind::Source(_) => return None,
            Kind::Seed => (Inputs::default(), self.models.seed_header(node)?),
            _ => {
                let traced = self.models.traced(id)?;
                let names = traced.names().map(str::to_owned).collect();
                (traced.everything(), names)
            }
        };
        let table = self.models.table_name(id);
        for name in names.into_iter().chain(hidden_columns(node)) {
            inputs.add(&Inputs::of(&table, Some(&name)));
        }
        Some(inputs)
    }

    /// A guess at the inputs of a column whose SQL cannot be traced, or nothing if none is safe.
    ///
    /// Where such SQL may read something hidden, a column is trusted only if a parent seems to pass
    /// it on, or if the part of the SQL that needs no database shows where it comes from.
    pub fn untraced_inputs(&self, marks: &Marks, id: NodeId, column: &str) -> Option<Inputs> {
        let column = &column.to_lowercase();
        let node = &self.project()[id];
        let sql = self.models.sql(id);
        if !self.reads_hidden(marks, id) && !sql.may_drop_names() {
            return Some(self.in_any_parent(node, column));
        }
        if !sql.aliases(column) && self.is_named_upstream(node, column) {
            return Some(self.in_any_parent(node, column));
        }
        let sketch = sql.sketch()?;
        let traced = self.models.trace(id, sketch)?;
        if !traced.names().any(|name| name.to_lowercase() == *column) {
            return None;
        }
        let mut inputs = traced.inputs_of(column)?;
        // A template that finds no columns selects nulls under their names.
        for name in inputs.names.clone() {
            if self.is_named_upstream(node, &name.to_lowercase()) {
                inputs.add(&self.in_any_parent(node, &name));
            }
        }
        let is_in_sketch = |word: &str| {
            let mut words = sketch.iter().flat_map(|query| identifiers(query));
            words.any(|found| found.eq_ignore_ascii_case(word))
        };
        let leaves_out_hidden =
            identifiers(&node.code).any(|word| is_hidden_name(marks, word) && !is_in_sketch(word));
        (!inputs.values.is_empty() && !leaves_out_hidden).then_some(inputs)
    }

    fn in_any_parent(&self, node: &Node, column: &str) -> Inputs {
        let mut inputs = Inputs::default();
        for parent in &node.parents {
            inputs.add(&Inputs::of(&self.models.table_name(*parent), Some(column)));
        }
        inputs
    }

    fn is_named_upstream(&self, node: &Node, word: &str) -> bool {
        let has_word = |id: &NodeId| self.models.sql(*id).words().contains(word);
        node.parents.iter().any(has_word)
            || (self
                .project()
                .ancestors(node.parents.iter().copied())
                .iter())
            .any(has_word)
    }

    /// Whether a marked column of some model is a copy of this one, which then holds the same values.
    pub fn feeds_a_marked_column(&self, input: &Input) -> bool {
        let (Some(id), Some(column)) = (self.models.node_named(&input.table), &input.column) else {
            return false;
        };
        let is_this = |other: &Input| {
            self.models.node_named(&other.table) == Some(id)
                && (other.column.as_ref()).is_some_and(|name| name.eq_ignore_ascii_case(column))
        };
        for child in self.project().children(id) {
            for marked in hidden_columns(&self.project()[*child]) {
                let traced = self.models.traced(*child);
                let inputs = traced.and_then(|it| it.inputs_of(&marked));
                if inputs.is_some_and(|it| it.values.len() == 1 && it.values.iter().all(is_this)) {
                    return true;
                }
            }
        }
        false
    }

    /// Whether the node or anything upstream so much as names something hidden.
    pub fn reads_hidden(&self, marks: &Marks, id: NodeId) -> bool {
        self.holds_upstream(&self.reads_hidden, id, |id| self.names_hidden(marks, id))
    }

    fn names_hidden(&self, marks: &Marks, id: NodeId) -> bool {
        let node = &self.project()[id];
        let tables: Vec<&str> = (std::iter::once(&id).chain(&node.parents))
            .map(|id| self.project()[*id].name.as_str())
            .collect();
        let is_hidden = |word: &String| {
            is_hidden_name(marks, word) || tables.iter().any(|it| names::is_sensitive_in(it, word))
        };
        marks.hide_all_of(node)
            || hidden_columns(node).next().is_some()
            || self.models.sql(id).words().iter().any(is_hidden)
            || self.is_filled_from_elsewhere(&self.models.table_name(id))
    }

    /// Whether a hook copies values into the table from another, which need not be an ancestor.
    fn is_filled_from_elsewhere(&self, table: &TableName) -> bool {
        let id = self.models.node_named(table);
        let writes = self.hooks().writes_to(table);
        let mut sources = writes.flat_map(|write| &write.inputs.values);
        self.hooks().may_fill(table) || sources.any(|it| self.models.node_named(&it.table) != id)
    }

    /// Whether a template of the node, or of anything upstream, runs queries, and so may paste their results.
    pub fn asks_database(&self, id: NodeId) -> bool {
        self.holds_upstream(&self.asks_database, id, |id| {
            self.models.sql(id).asks_database
        })
    }

    /// Whether `holds` is true of the node or of any ancestor.
    fn holds_upstream(
        &self,
        answers: &Answers,
        id: NodeId,
        holds: impl Fn(NodeId) -> bool,
    ) -> bool {
        let answer = |id: NodeId| answers.borrow().get(&id).copied();
        for id in self.models.parents_first(id, |id| answer(id).is_some()) {
            let parents = &self.project()[id].parents;
            let found = parents.iter().any(|it| answer(*it) == Some(true)) || holds(id);
            answers.borrow_mut().insert(id, found);
        }
        answer(id) == Some(true)
    }

    /// Whether the node or anything upstream has SQL's own `pivot`, which names columns after values.
    pub fn pivots(&self, id: NodeId) -> bool {
        self.holds_upstream(&self.pivots, id, |id| {
            let sql = self.models.sql(id);
            sql.words().contains("pivot") || sql.words().contains("pivot_wider")
        })
    }

    /// Whether the project wrote this lower-case word for the node or anything upstream, so that no row is its source.
    pub fn wrote(&self, id: NodeId, word: &str) -> bool {
        // This visits each node once in the whole report, and spares a word that nobody wrote the walk upstream.
        self.holds_upstream(&self.has_words_listed, id, |id| {
            for word in self.models.sql(id).words() {
                let mut wrote = self.wrote.borrow_mut();
                wrote
                    .entry(word.clone())
                    .or_default()
                    .get_mut()
                    .insert(id, true);
            }
            false
        });
        let wrote = self.wrote.borrow();
        let Some(answers) = wrote.get(word) else {
            return false;
        };
        let has_word = |id: &NodeId| answers.borrow().get(id) == Some(&true);
        self.project()[id].parents.iter().any(has_word)
            || self.holds_upstream(answers, id, |_| false)
    }
}

/// Whether the value had a hidden name, or may be any field of a row or a document.
fn is_hidden_on_its_way(marks: &Marks, inputs: &Inputs) -> bool {
    (inputs.contents != Contents::Named && !inputs.values.is_empty())
        || inputs.names.iter().any(|name| is_hidden_name(marks, name))
}

fn is_hidden_column(marks: &Marks, table: &str, column: &str) -> bool {
    is_hidden_name(marks, column) || names::is_sensitive_in(table, &column.to_lowercase())
}

fn is_hidden_name(marks: &Marks, name: &str) -> bool {
    marks.hide(&name.to_lowercase()) || names::is_sensitive(name)
}
