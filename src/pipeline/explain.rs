//! What a reviewer needs of a test that found something: its rows, and whether the base has them too.

use super::counts;
use super::data_test::Judged;
use super::failing_rows::{FailingRows, Sampling};
use super::layer::Layer;
use crate::error::{Error, Result};
use crate::outcome::{BaseResult, NodeResult};
use crate::warehouse::postgres::server::Connection;

/// A test's verdict, and the layer that it was reached in.
#[derive(Clone, Copy)]
pub struct Finding<'a> {
    pub judged: &'a Judged,
    pub layer: &'a Layer<'a>,
}

pub enum Baseline<'a> {
    /// The run has no base.
    None,
    Absent,
    Judged(Finding<'a>),
}

/// Each finding's result in full, with all their samples read in one round trip. What cannot be added leaves the
/// verdict as it is.
pub fn explain(
    connection: &Connection,
    findings: &[(Finding, Baseline)],
    samples: usize,
) -> Vec<NodeResult> {
    let (mut results, mut samplings) = (Vec::new(), Vec::new());
    for (finding, baseline) in findings {
        let mut result = finding.judged.result.clone();
        result.base = matches!(baseline, Baseline::Absent).then_some(BaseResult::Absent);
        match finding.add_rows(connection, baseline, samples, &mut result) {
            Ok(sampling) => samplings.extend(sampling.map(|sampling| (results.len(), sampling))),
            Err(error) => {
                result.notes.push(unread(&error));
                result.base =
                    result.base.or(matches!(baseline, Baseline::Judged(_))
                        .then_some(BaseResult::Unknown(error)));
            }
        }
        results.push(result);
    }
    let answers = connection.read_all(
        &samplings
            .iter()
            .map(|(_, sampling)| sampling.sql.as_str())
            .collect::<Vec<_>>(),
    );
    for ((place, sampling), answer) in samplings.into_iter().zip(answers) {
        let result = &mut results[place];
        match answer.map(|answer| sampling.read(answer)) {
            Ok((sample, count)) => {
                result.failing_rows = result.failing_rows.or(count);
                result.sample = (!sample.rows.is_empty()).then_some(sample);
            }
            Err(error) => result.notes.push(unread(&error)),
        }
    }
    results
}

fn unread(error: &Error) -> String {
    let code = error
        .sqlstate()
        .map(|code| format!(" (SQLSTATE {code})"))
        .unwrap_or_default();
    format!("Its failing rows could not be read{code}.")
}

impl Finding<'_> {
    /// Adds all but the sample, which it prepares.
    fn add_rows(
        &self,
        connection: &Connection,
        baseline: &Baseline,
        samples: usize,
        result: &mut NodeResult,
    ) -> Result<Option<Sampling>> {
        let (check, layer) = (&self.judged.check, self.layer);
        let rows = FailingRows::of(connection, layer, self.judged)?;
        result.reproduce = Some(layer.standalone(check.id, &rows.query));

        let mut base_rows = None;
        if let Baseline::Judged(base) = baseline {
            let compared = base.compare(connection, &rows, &mut result.failing_rows);
            let (base, rows) = compared.unwrap_or_else(|error| (BaseResult::Unknown(error), None));
            (result.base, base_rows) = (Some(base), rows);
        }
        if let Some(shape) = check
            .shape
            .as_ref()
            .filter(|_| rows.are_of_node() && result.total_rows.is_none())
        {
            result.total_rows = Some(count(
                connection,
                &format!("select count(*) {}", shape.tested_rows()),
            )?);
        }
        if samples == 0 && result.failing_rows.is_some() {
            return Ok(None);
        }
        let mut sampling = rows.sample(
            connection,
            layer,
            samples,
            result.failing_rows,
            base_rows.as_ref(),
        )?;
        sampling.empty.query =
            (!rows.are_of_node()).then(|| layer.as_loaded(check.id, &rows.query));
        Ok(Some(sampling))
    }

    /// As the base, against the head's rows, which are counted if need be. Gives its own rows if some of the head's are new.
    fn compare(
        &self,
        connection: &Connection,
        head: &FailingRows,
        head_count: &mut Option<u64>,
    ) -> Result<(BaseResult, Option<FailingRows>)> {
        let Judged {
            result, failures, ..
        } = self.judged;
        if let Some(error) = &result.error {
            return Err(error.clone());
        }
        let ran = |failing_rows, new_rows| BaseResult::Ran {
            status: result.status,
            failures: *failures,
            failing_rows,
            new_rows,
        };
        if *failures == 0 && !self.judged.found_something() {
            let all = head_count.map_or_else(|| count(connection, &head.count()), Ok)?;
            return Ok((ran(0, *head_count.insert(all)), None));
        }
        let rows = FailingRows::of(connection, self.layer, self.judged)?;
        let sql = head.comparison(&rows).ok_or_else(|| {
            Error::new("its rows in the base have no column in common with these")
        })?;
        let [failing_rows, new_rows] = counts(&connection.read(&sql)?)[..] else {
            return Err(Error::new("its rows could not be compared"));
        };
        Ok((ran(failing_rows, new_rows), (new_rows > 0).then_some(rows)))
    }
}

pub fn count(connection: &Connection, sql: &str) -> Result<u64> {
    counts(&connection.read(sql)?)
        .pop()
        .ok_or_else(|| Error::new("the database returned no count"))
}
