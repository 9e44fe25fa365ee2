//! The failing rows of a test that dbt ran, and whether the base has them too, in SQL that any warehouse takes.

use serde::Deserialize;
use serde_json::json;

use super::errands::{Answers, Errands, Ticket};
use super::layout::Layout;
use crate::error::Result;
use crate::jinja::Compile;
use crate::outcome::{BaseResult, NodeResult, Sample, SampleColumn, Status};
use crate::plan::sample::{self, Candidate};
use crate::plan::shape::{DataTest, ROW, Shape};
use crate::project::NodeId;
use crate::sql;

/// A failing test's rows as a query.
struct FailingRows {
    query: String,
    /// Present when they are rows of the tested relation, and not of the test's own query.
    shape: Option<Shape>,
    tested: Vec<String>,
}

impl FailingRows {
    fn of(layout: &Layout, id: NodeId) -> Option<Self> {
        let (project, renderer) = (&layout.revision.project, &layout.revision.renderer);
        let own = sql::without_terminator(layout.results.get(&id)?.sql.as_deref()?).trim();
        let relations = |id| layout.relation(id);
        let target = &renderer.invocation().target;
        let test = DataTest {
            id,
            renderer,
            how: Compile::offline(project, &relations, target),
        };
        let in_our_spelling = || {
            layout.renamed(id, own, |input| {
                (layout.name(input), relations(input).to_string())
            })
        };
        let shape = test
            .built_in_shape()
            .or_else(|| test.shape_of(&in_our_spelling()));
        let tested = shape.as_ref().map(Shape::mentioned).unwrap_or_default();
        // A name that only rowcall has quoted is another name on Snowflake, and a string on BigQuery.
        let as_written = |shape: &Shape| {
            shape
                .expressions()
                .iter()
                .all(|sql| !sql.starts_with('"') || has_name(own, sql))
        };
        let shape = shape.filter(|shape| shape.is_of_subject(&project[id]) && as_written(shape));
        let query = shape.as_ref().map_or_else(
            || own.to_owned(),
            |shape| {
                spelt(
                    layout,
                    id,
                    &format!("select {ROW}.*\n{}", shape.failing_rows()),
                )
            },
        );
        Some(Self {
            query,
            shape,
            tested,
        })
    }
}

/// Whether `query` has the quoted name with which `expression` starts.
fn has_name(query: &str, expression: &str) -> bool {
    expression
        .split('"')
        .nth(1)
        .is_some_and(|name| query.contains(&format!("\"{name}\"")))
}

/// SQL of rowcall's with its relations as the warehouse spells them.
fn spelt(layout: &Layout, test: NodeId, sql: &str) -> String {
    layout.renamed(test, sql, |input| {
        (layout.relation(input).to_string(), layout.name(input))
    })
}

#[derive(Deserialize)]
struct Table {
    columns: Vec<Heading>,
    rows: Vec<Vec<Option<String>>>,
}

#[derive(Deserialize)]
struct Heading {
    name: String,
    numeric: bool,
    temporal: bool,
}

#[derive(Deserialize)]
struct Failing {
    failing_rows: u64,
    total_rows: Option<u64>,
    table: Table,
}

#[derive(Deserialize)]
struct Compared {
    failing_rows: u64,
    new_rows: u64,
    table: Table,
}

/// What has been asked about one failing test.
pub struct Explanation<'a> {
    layout: &'a Layout<'a>,
    rows: FailingRows,
    failing: Ticket<Failing>,
    compared: Option<Ticket<Compared>>,
    most: usize,
}

impl<'a> Explanation<'a> {
    /// `None` unless it is a data test that found something. `base` is its counterpart, if that has been run.
    pub fn ask(
        errands: &mut Errands,
        layout: &'a Layout<'a>,
        id: NodeId,
        base: Option<(&Layout, NodeId)>,
        most: usize,
    ) -> Option<Self> {
        let project = &layout.revision.project;
        layout.found_rows(id).then_some(())?;
        let rows = FailingRows::of(layout, id)?;
        let key = rows
            .shape
            .as_ref()
            .and_then(|shape| sample::key(project, shape.node))
            .unwrap_or_default();
        let all = rows
            .shape
            .as_ref()
            .map(|shape| spelt(layout, id, &format!("select * {}", shape.tested_rows())));
        let (order, longest) = ([&key[..], &rows.tested].concat(), Sample::LONGEST_VALUE);
        let failing = errands.ask(
            "failing",
            json!({"rows": rows.query, "tested": all, "order": order, "most": most, "longest": longest}),
        );

        let base = base.filter(|(base, id)| base.status(*id).is_some_and(Status::found_rows));
        let compared = base.and_then(|(base, id)| FailingRows::of(base, id)).map(|base| {
            let arguments = json!({"rows": rows.query, "base": base.query, "key": key, "tested": rows.tested, "most": most, "longest": longest});
            errands.ask("compared", arguments)
        });
        Some(Self {
            layout,
            rows,
            failing,
            compared,
            most,
        })
    }

    /// Adds what came back. `base` is the counterpart's result.
    pub fn add_to(&self, result: &mut NodeResult, answers: &Answers, base: Option<&NodeResult>) {
        result.reproduce = Some(self.layout.standalone(result.node, &self.rows.query));
        let failing = answers.get(&self.failing);
        let mut compared = self.compared.as_ref().map(|ticket| answers.get(ticket));
        let new_first = compared
            .iter_mut()
            .flatten()
            .flat_map(|compared| std::mem::take(&mut compared.table.rows))
            .collect();
        result.base = base.map(|base| {
            let counts = || match &compared {
                Some(compared) => compared
                    .as_ref()
                    .map(|it| (it.failing_rows, it.new_rows))
                    .map_err(Clone::clone),
                None => failing
                    .as_ref()
                    .map(|failing| (0, failing.failing_rows))
                    .map_err(Clone::clone),
            };
            base_result(base, counts).unwrap_or_else(BaseResult::Unknown)
        });
        match failing {
            Ok(Failing {
                failing_rows,
                total_rows,
                table,
            }) => {
                (result.failing_rows, result.total_rows) = (Some(failing_rows), total_rows);
                result.sample = Some(self.sample(result.node, table, new_first))
                    .filter(|sample| !sample.rows.is_empty());
            }
            Err(_) => result
                .notes
                .push("Its failing rows could not be read.".to_owned()),
        }
    }

    fn sample(&self, test: NodeId, table: Table, mut rows: Vec<Vec<Option<String>>>) -> Sample {
        let project = &self.layout.revision.project;
        let others: Vec<_> = table
            .rows
            .into_iter()
            .filter(|row| !rows.contains(row))
            .collect();
        rows.extend(others);
        rows.truncate(self.most);

        let columns = table
            .columns
            .iter()
            .take_while(|column| !column.name.eq_ignore_ascii_case(Shape::COPIES));
        let tested = |name: &str| {
            self.rows
                .tested
                .iter()
                .any(|tested| tested.eq_ignore_ascii_case(name))
        };
        let candidates: Vec<_> = columns
            .map(|column| Candidate {
                name: &column.name,
                tested: tested(&column.name),
                temporal: column.temporal,
            })
            .collect();
        let node = self.rows.shape.as_ref().map(|shape| shape.node);
        let places = sample::columns(project, node, &candidates);
        let heading = |&place: &usize| SampleColumn {
            name: table.columns[place].name.clone(),
            numeric: table.columns[place].numeric,
            tested: candidates[place].tested,
        };
        let as_loaded = |input: NodeId| {
            (
                self.layout.name(input),
                project[input].loaded_relation().to_string(),
            )
        };
        Sample {
            columns: places.iter().map(heading).collect(),
            rows: rows
                .iter()
                .map(|row| {
                    places
                        .iter()
                        .map(|place| row.get(*place).cloned().flatten())
                        .collect()
                })
                .collect(),
            omitted_columns: if node.is_some() {
                0
            } else {
                candidates.len() - places.len()
            },
            query: node
                .is_none()
                .then(|| self.layout.renamed(test, &self.rows.query, as_loaded)),
        }
    }
}

fn base_result(
    base: &NodeResult,
    counts: impl FnOnce() -> Result<(u64, u64)>,
) -> Result<BaseResult> {
    if let Some(error) = &base.error {
        return Err(error.clone());
    }
    let (failing_rows, new_rows) = counts()?;
    Ok(BaseResult::Ran {
        status: base.status,
        failures: base.failures.unwrap_or(0),
        failing_rows,
        new_rows,
    })
}
