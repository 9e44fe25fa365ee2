//! What a reviewer needs of a test that found something: its rows, and whether the base has them too.

use super::counts;
use super::data_test::Judged;
use super::failing_rows::FailingRows;
use super::layer::Layer;
use crate::engine::postgres::server::Connection;
use crate::error::{Error, Result};
use crate::outcome::{BaseResult, NodeResult};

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

impl Finding<'_> {
    /// Its result in full. What cannot be added leaves the verdict as it is.
    pub fn explain(&self, connection: &Connection, baseline: &Baseline, samples: usize) -> NodeResult {
        let mut result = self.judged.result.clone();
        result.base = matches!(baseline, Baseline::Absent).then_some(BaseResult::Absent);
        if let Err(error) = self.add_rows(connection, baseline, samples, &mut result) {
            let code = error.sqlstate.as_deref().map(|code| format!(" (SQLSTATE {code})")).unwrap_or_default();
            result.notes.push(format!("Its failing rows could not be read{code}."));
            if matches!(baseline, Baseline::Judged(_)) {
                result.base.get_or_insert(BaseResult::Unknown(error));
            }
        }
        result
    }

    fn add_rows(
        &self,
        connection: &Connection,
        baseline: &Baseline,
        samples: usize,
        result: &mut NodeResult,
    ) -> Result<()> {
        let (check, layer) = (&self.judged.check, self.layer);
        let rows = FailingRows::of(connection, layer, check)?;
        result.reproduce = Some(layer.standalone(check.id, &rows.query));

        let mut base_rows = None;
        if let Baseline::Judged(base) = baseline {
            let compared = base.compare(connection, &rows, &mut result.failing_rows);
            let (base, rows) = compared.unwrap_or_else(|error| (BaseResult::Unknown(error), None));
            (result.base, base_rows) = (Some(base), rows);
        }
        if samples > 0 || result.failing_rows.is_none() {
            let (mut sample, count) =
                rows.sample(connection, layer, samples, result.failing_rows, base_rows.as_ref())?;
            sample.query = (!rows.are_of_node()).then(|| layer.as_loaded(check.id, &rows.query));
            result.failing_rows = count;
            result.sample = (!sample.rows.is_empty()).then_some(sample);
        }
        if let Some(shape) = check.shape.as_ref().filter(|_| rows.are_of_node() && result.total_rows.is_none()) {
            result.total_rows = Some(count(connection, &format!("select count(*) {}", shape.tested_rows()))?);
        }
        Ok(())
    }

    /// As the base, against the head's rows, which are counted if need be. Gives its own rows if some of the head's are new.
    fn compare(
        &self,
        connection: &Connection,
        head: &FailingRows,
        head_count: &mut Option<u64>,
    ) -> Result<(BaseResult, Option<FailingRows>)> {
        let Judged { result, check, failures } = self.judged;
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
        let rows = FailingRows::of(connection, self.layer, check)?;
        let sql = head
            .comparison(&rows)
            .ok_or_else(|| Error::new("its rows in the base have no column in common with these"))?;
        let [failing_rows, new_rows] = counts(&connection.read(&sql)?)[..] else {
            return Err(Error::new("its rows could not be compared"));
        };
        Ok((ran(failing_rows, new_rows), (new_rows > 0).then_some(rows)))
    }
}

pub fn count(connection: &Connection, sql: &str) -> Result<u64> {
    counts(&connection.read(sql)?).pop().ok_or_else(|| Error::new("the database returned no count"))
}
