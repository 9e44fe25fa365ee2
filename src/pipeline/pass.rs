//! One pass over a layer: its builds in dependency order, and each test as soon as its inputs stand.

use std::collections::BTreeMap;
use std::time::Instant;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::Runner;
use super::data_test::{Judged, Query, scan_weight};
use super::layer::{Layer, Unbuilt};
use super::pool::Task;
use crate::error::{Error, Result};
use crate::outcome::{NodeResult, Status};
use crate::plan;
use crate::project::{Kind, NodeId};
use crate::warehouse::postgres::build::Build;
use crate::warehouse::postgres::server::Connection;
use crate::warehouse::postgres::unit_test;
use crate::warehouse::scratch::Side;

pub struct Pass<'a> {
    pub runner: &'a Runner<'a>,
    pub layer: &'a Layer<'a>,
    found: Mutex<Found>,
}

#[derive(Default)]
pub struct Found {
    /// The head's builds and unit tests, and its data tests that need no explaining.
    pub settled: Vec<NodeResult>,
    /// The head's data tests that fail or warn, and every data test of another layer.
    pub judged: Vec<Judged>,
    pub row_counts: BTreeMap<NodeId, u64>,
}

enum Step {
    Build(NodeId),
    UnitTest(NodeId),
    /// Turn data tests with the same parents into queries.
    Compile(Vec<NodeId>),
    Query(Query),
}

/// Builds go before any query, since everything else waits for them.
const BUILD_WEIGHT: u64 = u64::MAX / 2;

/// In pages.
const SMALL_TABLE: u64 = 500;

impl<'a> Pass<'a> {
    pub fn run(runner: &'a Runner<'a>, layer: &'a Layer<'a>, tests: &[NodeId]) -> Result<Found> {
        let pass = Self {
            runner,
            layer,
            found: Mutex::default(),
        };
        runner.pool.run(pass.steps(tests), |connection, steps| {
            pass.take(connection, steps)
        })?;
        Ok(pass.found.into_inner())
    }

    /// Whether its results are the run's own, and not a second look.
    pub fn is_head(&self) -> bool {
        self.layer.side == Side::Head
    }

    fn steps(&self, tests: &[NodeId]) -> Vec<Task<Step>> {
        let (project, builds) = (self.layer.project(), &self.layer.builds);
        let places: FxHashMap<NodeId, usize> = builds.keys().copied().zip(0..).collect();
        let after = |id| match places.len() {
            0 => Vec::new(),
            _ => plan::inputs(project, id)
                .iter()
                .filter_map(|input| places.get(input).copied())
                .collect(),
        };
        let mut steps = Vec::new();
        for &id in builds.keys() {
            let weight = BUILD_WEIGHT
                + project
                    .children(id)
                    .iter()
                    .filter(|child| !project[**child].is_test())
                    .count() as u64;
            steps.push(Task {
                after: after(id),
                ..Task::alone(Step::Build(id), weight)
            });
        }
        let mut groups: BTreeMap<&[NodeId], Vec<NodeId>> = BTreeMap::new();
        for &id in tests {
            if project[id].is_data_test() {
                groups.entry(&project[id].parents).or_default().push(id);
            } else {
                steps.push(Task {
                    after: after(id),
                    ..Task::alone(Step::UnitTest(id), 0)
                });
            }
        }
        // Each connection learns of each relation anew, so those with common ancestors travel together.
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_by_key(|group| self.layer.catalog.origin(group[0]));
        for group in groups {
            let (after, weight) = (after(group[0]), self.layer.catalog.weight(group[0]));
            // No lighter than its own queries, so that the longest of all start first.
            let weight = scan_weight(weight, group.len());
            steps.push(Task {
                after,
                ..Task::new(Step::Compile(group), weight)
            });
        }
        steps
    }

    fn take(&self, connection: &Connection, steps: Vec<Step>) -> Vec<Task<Step>> {
        let (mut queries, mut next) = (Vec::new(), Vec::new());
        for step in steps {
            match step {
                Step::Build(id) => self.build(connection, id),
                Step::UnitTest(id) => self.unit_test(connection, id),
                Step::Compile(tests) => next.extend(self.compile(connection, tests)),
                Step::Query(query) => queries.push(query),
            }
        }
        next.extend(self.ask(connection, queries));
        let task = |query: Query| {
            let weight = query.weight(self.layer.catalog);
            Task::new(Step::Query(query), weight)
        };
        next.into_iter().map(task).collect()
    }

    /// The result of a node that cannot or should not be started.
    pub fn held_back(&self, id: NodeId) -> Option<NodeResult> {
        let Some(Unbuilt { culprit, error }) = self.layer.missing_input(id) else {
            return self
                .runner
                .halted(self.is_head())
                .map(|reason| NodeResult::skipped(id, reason));
        };
        let name = self.layer.project()[*culprit].label();
        Some(if self.is_head() {
            NodeResult::skipped(id, format!("`{name}` was not built"))
        } else {
            NodeResult::error(
                id,
                Error {
                    message: format!("`{name}` could not be built: {}", error.message),
                    ..error.clone()
                },
            )
        })
    }

    fn build(&self, connection: &Connection, id: NodeId) {
        let (slot, started) = (&self.layer.builds[&id], Instant::now());
        if let Some(result) = self.held_back(id) {
            let own = || Unbuilt {
                culprit: id,
                error: result.error.clone().unwrap_or_default(),
            };
            slot.built
                .get_or_init(|| Err(self.layer.missing_input(id).cloned().unwrap_or_else(own)));
            return self.settle(connection, result);
        }
        let build = Build {
            node: id,
            into: &slot.into,
            lazily: !self.is_head() && !self.runner.job.options.diff && self.readers(id) < 2,
            small: self.is_small(id),
            incremental_pass: self.runner.job.runs_twice(&self.layer.project()[id]),
            production: self
                .layer
                .catalog
                .production
                .get(&id)
                .filter(|_| self.is_head()),
        };
        let built = self.layer.at(connection, |site| site.build(&build));
        let result = match &built {
            Ok(built) => NodeResult {
                total_rows: built.rows,
                notes: built.notes.clone(),
                ..NodeResult::new(id, Status::Pass)
            },
            Err(error) => NodeResult::error(id, error.clone()),
        };
        self.counted(id, result.total_rows);
        slot.built
            .get_or_init(|| built.map_err(|error| Unbuilt { culprit: id, error }));
        self.settle(
            connection,
            NodeResult {
                elapsed: started.elapsed(),
                ..result
            },
        );
    }

    fn is_small(&self, id: NodeId) -> bool {
        const PAGE: u64 = 8192;
        let node = &self.layer.project()[id];
        let on_disk = || {
            Some(
                self.layer
                    .revision
                    .files
                    .root()
                    .join(&*node.location.file)
                    .metadata()
                    .ok()?
                    .len()
                    / PAGE,
            )
        };
        let pages = matches!(node.kind, Kind::Seed).then(on_disk).flatten();
        pages.unwrap_or_else(|| self.layer.catalog.weight(id)) < SMALL_TABLE
    }

    /// How many of the layer's builds read a node. A view that several read would be evaluated for each.
    fn readers(&self, id: NodeId) -> usize {
        let project = self.layer.project();
        let through = |child: &NodeId| match project[*child].is_ephemeral() {
            true => self.readers(*child),
            false => usize::from(self.layer.builds.contains_key(child)),
        };
        project.children(id).iter().map(through).sum()
    }

    fn unit_test(&self, connection: &Connection, id: NodeId) {
        let run = || self.layer.at(connection, |site| unit_test::run(site, id));
        self.settle(connection, self.held_back(id).unwrap_or_else(run));
    }

    pub fn counted(&self, id: NodeId, rows: Option<u64>) {
        self.found
            .lock()
            .row_counts
            .extend(rows.map(|rows| (id, rows)));
    }

    fn settle(&self, connection: &Connection, result: NodeResult) {
        if self.is_head() {
            let result = self.runner.finish(connection, result);
            self.found.lock().settled.push(result);
        }
    }

    pub fn judge(&self, connection: &Connection, judged: Judged) {
        if self.is_head() && !judged.found_something() {
            return self.settle(connection, judged.result);
        }
        if self.is_head() {
            self.runner.notice(&judged.result);
        }
        self.found.lock().judged.push(judged);
    }
}
