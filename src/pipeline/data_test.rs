//! Judges data tests: in shared scans where their shapes allow, and otherwise alone.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use tokio_postgres::error::SqlState;

use super::catalog::Catalog;
use super::pass::Pass;
use crate::error::{Error, Result};
use crate::jinja::QueryResult;
use crate::job::Mode;
use crate::outcome::NodeResult;
use crate::plan::scan::{self, Extent, Scan};
use crate::plan::shape::{DataTest, Shape};
use crate::plan::verdict::{self, Verdict};
use crate::project::{Node, NodeId};
use crate::warehouse::postgres::build::{Site, stores_failures};
use crate::warehouse::postgres::server::{Connection, state_of};

/// A compiled data test.
pub struct Check {
    pub id: NodeId,
    pub shape: Option<Shape>,
    /// Its own query. Only a test with a shape can be without one.
    pub sql: Option<String>,
    elapsed: Duration,
}

pub struct Judged {
    pub result: NodeResult,
    pub check: Check,
    /// What `fail_calc` gave, also under the thresholds.
    pub failures: i64,
}

impl Judged {
    pub fn found_something(&self) -> bool {
        self.result.status.found_rows()
    }
}

pub enum Query {
    Shared(Scan, Vec<Check>),
    /// A test's verdict is in the last statement's answer; any before it must merely succeed.
    Alone(Vec<String>, Box<Check>),
}

/// About three tests cost as much as the scan that they share.
pub fn scan_weight(pages: u64, tests: usize) -> u64 {
    pages.saturating_mul(1 + tests as u64 / 3)
}

impl Query {
    fn statements(&self) -> &[String] {
        match self {
            Self::Shared(scan, _) => std::slice::from_ref(&scan.sql),
            Self::Alone(statements, _) => statements,
        }
    }

    fn into_checks(self) -> Vec<Check> {
        match self {
            Self::Shared(_, checks) => checks,
            Self::Alone(_, check) => vec![*check],
        }
    }

    pub fn weight(&self, catalog: &Catalog) -> u64 {
        match self {
            Self::Shared(_, checks) => scan_weight(catalog.weight(checks[0].id), checks.len()),
            Self::Alone(_, check) => catalog.weight(check.id),
        }
    }
}

impl Pass<'_> {
    fn node(&self, check: &Check) -> &Node {
        &self.layer.project()[check.id]
    }

    /// The queries for tests that have the same parents.
    pub fn compile(&self, connection: &Connection, tests: Vec<NodeId>) -> Vec<Query> {
        let mut queries = Vec::new();
        let mut shared: BTreeMap<NodeId, Vec<Check>> = BTreeMap::new();
        for id in tests {
            let mut check = Check {
                id,
                shape: None,
                sql: None,
                elapsed: Duration::ZERO,
            };
            if let Some(result) = self.held_back(id) {
                self.judge(
                    connection,
                    Judged {
                        result,
                        check,
                        failures: 0,
                    },
                );
                continue;
            }
            if let Err(error) = self
                .layer
                .at(connection, |site| self.prepare(site, &mut check))
            {
                self.fail(connection, check, error);
                continue;
            }
            let countable = Verdict::of_count(&self.node(&check).config, 0).is_some();
            match check
                .shape
                .as_ref()
                .filter(|shape| countable && shape.has_scan())
            {
                Some(shape) if shape.shares_scan() => {
                    shared.entry(shape.node).or_default().push(check)
                }
                Some(_) => queries.push(self.scan(vec![check])),
                None => queries.extend(self.alone(connection, check)),
            }
        }
        for mut checks in shared.into_values() {
            while !checks.is_empty() {
                queries.push(
                    self.scan(checks.split_off(checks.len().saturating_sub(scan::MOST_TESTS))),
                );
            }
        }
        queries
    }

    fn prepare(&self, site: &Site, check: &mut Check) -> Result<()> {
        let test = data_test(site, check.id);
        check.shape = test.built_in_shape().map(|shape| {
            if self.layer.catalog.proves(&shape) {
                shape.proved()
            } else {
                shape
            }
        });
        let stores =
            self.runner.job.mode == Mode::InPlace && stores_failures(site.revision, check.id);
        if check.shape.is_none() || stores {
            let sql = check.sql.insert(test.sql()?);
            check.shape = check.shape.take().or_else(|| test.shape_of(sql));
            if stores {
                site.store_failures(
                    check.id,
                    &verdict::limited(&site.revision.project[check.id].config, sql),
                )?;
            }
        }
        Ok(())
    }

    fn scan(&self, checks: Vec<Check>) -> Query {
        let shapes: Vec<&Shape> = checks
            .iter()
            .filter_map(|check| check.shape.as_ref())
            .collect();
        // A generic test on every row reads the whole relation anyway.
        let reads_all = |(check, shape): (&Check, &&Shape)| {
            self.node(check).generic_test().is_some() && shape.within.is_none()
        };
        let count_rows = self.is_head() && checks.iter().zip(&shapes).any(reads_all);
        let extent = match (
            count_rows,
            self.layer.project()[shapes[0].node].materialized(),
        ) {
            (false, _) => Extent::Suspects,
            (true, "view") => Extent::WholeView,
            (true, _) => Extent::Whole,
        };
        Query::Shared(Scan::new(&shapes, extent), checks)
    }

    fn alone(&self, connection: &Connection, mut check: Check) -> Option<Query> {
        let statements = self.layer.at(connection, |site| {
            let test = data_test(site, check.id);
            let config = &self.layer.project()[check.id].config;
            let sql = check.sql.take().map_or_else(|| test.sql(), Ok)?;
            let verdict = Verdict::query(config, check.sql.insert(sql));
            Ok(test.column_check().into_iter().chain([verdict]).collect())
        });
        match statements {
            Ok(statements) => Some(Query::Alone(statements, Box::new(check))),
            Err(error) => {
                self.fail(connection, check, error);
                None
            }
        }
    }

    /// Sends the queries in one round trip, and returns those that their answers call for.
    pub fn ask(&self, connection: &Connection, queries: Vec<Query>) -> Vec<Query> {
        if queries.is_empty() {
            return queries;
        }
        if let Some(reason) = self.runner.halted(self.is_head()) {
            for check in queries.into_iter().flat_map(Query::into_checks) {
                self.judge(
                    connection,
                    Judged {
                        result: NodeResult::skipped(check.id, reason),
                        check,
                        failures: 0,
                    },
                );
            }
            return Vec::new();
        }
        let started = Instant::now();
        let statements: Vec<&str> = queries
            .iter()
            .flat_map(Query::statements)
            .map(String::as_str)
            .collect();
        let mut answers = connection.read_all(&statements).into_iter();
        let elapsed = started.elapsed() / queries.len() as u32;

        let mut next = Vec::new();
        for query in queries {
            let own: Vec<_> = answers.by_ref().take(query.statements().len()).collect();
            let answer = own
                .into_iter()
                .try_fold(QueryResult::default(), |_, answer| answer);
            match query {
                Query::Shared(scan, mut checks) => {
                    let share = elapsed / checks.len() as u32;
                    checks.iter_mut().for_each(|check| check.elapsed += share);
                    next.extend(self.read_scan(connection, &scan, checks, answer));
                }
                Query::Alone(_, mut check) => {
                    check.elapsed += elapsed;
                    match answer.and_then(|answer| {
                        Verdict::of_rows(&self.node(&check).config, &answer.rows)
                    }) {
                        Ok(verdict) => self.conclude(connection, *check, verdict, None, None),
                        Err(error) => self.fail(connection, *check, error),
                    }
                }
            }
        }
        next
    }

    fn read_scan(
        &self,
        connection: &Connection,
        scan: &Scan,
        checks: Vec<Check>,
        answer: Result<QueryResult>,
    ) -> Vec<Query> {
        let counts = match answer {
            Ok(answer) => super::counts(&answer),
            // Each test would only wait for the same lock.
            Err(error) if state_of(&error) == Some(SqlState::LOCK_NOT_AVAILABLE) => {
                checks
                    .into_iter()
                    .for_each(|check| self.fail(connection, check, error.clone()));
                return Vec::new();
            }
            Err(_) => Vec::new(),
        };
        let rows = scan.rows(&counts);
        if let Some(shape) = &checks[0].shape {
            self.counted(shape.node, rows);
        }
        let mut next = Vec::new();
        for (check, found) in checks.into_iter().zip(scan.read(&counts)) {
            let verdict = found
                .and_then(|found| Verdict::of_count(&self.node(&check).config, found.failures));
            match verdict {
                Some(verdict) => self.conclude(connection, check, verdict, found, rows),
                None => next.extend(self.alone(connection, check)),
            }
        }
        next
    }

    fn conclude(
        &self,
        connection: &Connection,
        check: Check,
        verdict: Verdict,
        found: Option<scan::Counts>,
        rows: Option<u64>,
    ) {
        let generic = self.node(&check).generic_test().is_some();
        let result = NodeResult {
            failing_rows: found.map(|found| {
                if generic {
                    found.failing_rows
                } else {
                    found.failures
                }
            }),
            total_rows: rows.filter(|_| {
                generic
                    && check
                        .shape
                        .as_ref()
                        .is_some_and(|shape| shape.within.is_none())
            }),
            elapsed: check.elapsed,
            ..verdict.result(check.id)
        };
        self.judge(
            connection,
            Judged {
                result,
                check,
                failures: verdict.failures,
            },
        );
    }

    fn fail(&self, connection: &Connection, check: Check, error: Error) {
        let error = error.at(&self.node(&check).location);
        let result = NodeResult {
            elapsed: check.elapsed,
            ..NodeResult::error(check.id, error)
        };
        self.judge(
            connection,
            Judged {
                result,
                check,
                failures: 0,
            },
        );
    }
}

pub fn data_test<'a>(site: &'a Site<'a>, id: NodeId) -> DataTest<'a> {
    DataTest {
        id,
        renderer: &site.revision.renderer,
        how: site.how(),
    }
}
