//! The rows that make a test fail, as something to count, compare and sample.

use super::data_test::{Check, Judged, data_test};
use super::fields::{self, Field, list};
use super::layer::Layer;
use crate::error::Result;
use crate::jinja::QueryResult;
use crate::outcome::Sample;
use crate::plan::sample::{self, Candidate};
use crate::plan::shape::{ROW, Shape};
use crate::project::{NodeId, quote_identifier, quote_literal};
use crate::sql;
use crate::warehouse::postgres::server::Connection;

const ROWS_WORTH_BOUNDING: u64 = 1_000;

pub struct FailingRows {
    /// `from … where …`.
    clauses: String,
    fields: Vec<Field>,
    /// The node whose rows they are; absent for the rows of the test's own query.
    node: Option<NodeId>,
    /// The names that identify a row, where the project declares them.
    key: Option<Vec<String>>,
    /// The query that a person would run to see them.
    pub query: String,
}

/// A sample that has yet to be read.
pub struct Sampling {
    pub sql: String,
    pub empty: Sample,
    most: usize,
}

impl Sampling {
    /// The sample, and the count of all the rows if that was asked for.
    pub fn read(self, answer: QueryResult) -> (Sample, Option<u64>) {
        let count = answer
            .rows
            .first()
            .map_or(Some(0), |row| row[0].as_ref()?.parse().ok());
        let rows = answer
            .rows
            .into_iter()
            .take(self.most)
            .map(|mut row| row.split_off(1))
            .collect();
        (Sample { rows, ..self.empty }, count)
    }
}

impl FailingRows {
    /// A generic test's are rows of the tested relation, where its shape tells which. Any other's are its own.
    pub fn of(connection: &Connection, layer: &Layer, judged: &Judged) -> Result<Self> {
        let check = &judged.check;
        let test = &layer.project()[check.id];
        let of_relation = check
            .shape
            .as_ref()
            .filter(|shape| shape.is_of_subject(test));
        match of_relation.map(|shape| Self::of_relation(connection, layer, judged, shape)) {
            Some(Ok(rows)) => Ok(rows),
            _ => Self::of_query(connection, layer, check),
        }
    }

    fn of_relation(
        connection: &Connection,
        layer: &Layer,
        judged: &Judged,
        shape: &Shape,
    ) -> Result<Self> {
        let (test, clauses) = (judged.check.id, shape.failing_rows());
        let declared = layer.project()[test]
            .generic_test()
            .and_then(|test| test.column_name());
        let expression = declared.filter(|column| {
            sql::column_name(column).is_none()
                && shape.expressions().iter().any(|sql| sql.contains(column))
        });
        let extra = expression
            .map(|expression| format!(", {expression}"))
            .unwrap_or_default();
        let query = format!("select {ROW}.*{extra}\n{clauses}");

        // A scan that counted the rows has shown the shape to be valid. Otherwise its query may be refused here.
        let mut columns = match (judged.result.failing_rows, expression) {
            (Some(_), None) => layer.columns(connection, &shape.relation)?,
            _ => connection.describe(&query)?,
        };
        let expression = expression.and_then(|sql| {
            Some(Field {
                name: sql.to_owned(),
                sql: format!("({sql})"),
                type_name: columns.pop()?.1,
                tested: true,
            })
        });
        let tested = shape.mentioned();
        let fields = columns
            .into_iter()
            .filter(|(name, _)| name != Shape::COPIES)
            .map(|(name, type_name)| Field {
                sql: format!("{ROW}.{}", quote_identifier(&name)),
                tested: tested.contains(&name),
                name,
                type_name,
            });
        let fields = fields.chain(expression).collect();
        Ok(Self {
            clauses,
            fields,
            node: Some(shape.node),
            key: sample::key(layer.project(), shape.node),
            query,
        })
    }

    fn of_query(connection: &Connection, layer: &Layer, check: &Check) -> Result<Self> {
        let compile = || layer.at(connection, |site| data_test(site, check.id).sql());
        let query = check.sql.clone().map_or_else(compile, Ok)?;
        let tested = check
            .shape
            .as_ref()
            .map(Shape::mentioned)
            .unwrap_or_default();
        // By position, since a query may select two columns of one name.
        let field = |(place, (name, type_name))| Field {
            sql: format!("c{place}"),
            tested: tested.contains(&name),
            name,
            type_name,
        };
        let fields: Vec<Field> = connection
            .describe(&query)?
            .into_iter()
            .enumerate()
            .map(field)
            .collect();
        let names = if fields.is_empty() {
            String::new()
        } else {
            format!("({})", list(&fields, |field| field.sql.clone()))
        };
        Ok(Self {
            clauses: format!("from ({query}) as {ROW} {names}"),
            fields,
            node: None,
            key: None,
            query,
        })
    }

    pub fn are_of_node(&self) -> bool {
        self.node.is_some()
    }

    pub fn count(&self) -> String {
        format!("select count(*) {}", self.clauses)
    }

    /// For each side, an expression that is equal for the same failure: the key and the tested values or, without a
    /// key, all the columns that both sides have.
    fn identities(&self, base: &Self) -> Option<(String, String)> {
        let in_base = |field: &Field| base.fields.iter().find(|other| other.name == field.name);
        let mut pairs: Vec<(&Field, &Field)> = self
            .fields
            .iter()
            .filter_map(|field| Some((field, in_base(field)?)))
            .collect();
        if let Some(key) = &self.key
            && key
                .iter()
                .all(|name| pairs.iter().any(|(field, _)| field.name == *name))
        {
            pairs.retain(|(field, _)| field.tested || key.contains(&field.name));
        }
        let (ours, theirs): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        let comparable = self.are_of_node() == base.are_of_node() && !ours.is_empty();
        comparable.then(|| (fields::identity(ours), fields::identity(theirs)))
    }

    /// A query for the count of the base's rows, and of these rows that are not among them.
    pub fn comparison(&self, base: &Self) -> Option<String> {
        let (ours, theirs) = self.identities(base)?;
        Some(format!(
            "select coalesce(sum(before), 0), coalesce(sum(greatest(after - before, 0)), 0) from (\
             select sum(side) as after, sum(1 - side) as before from (\
             select {ours} as identity, 1 as side {}\nunion all select {theirs}, 0 {}\n) as sides group by identity) as counts",
            self.clauses, base.clauses
        ))
    }

    /// The query for the first rows, those that `base` lacks before the others, and the count of all, unless that is known.
    pub fn sample(
        &self,
        connection: &Connection,
        layer: &Layer,
        most: usize,
        counted: Option<u64>,
        base: Option<&Self>,
    ) -> Result<Sampling> {
        let candidates = self.fields.iter().map(|field| Candidate {
            name: &field.name,
            tested: field.tested,
            temporal: field.is_temporal(),
        });
        let candidates: Vec<Candidate> = candidates.collect();
        let places = sample::columns(layer.project(), self.node, &candidates);
        let chosen: Vec<&Field> = places
            .into_iter()
            .map(|place| &self.fields[place])
            .collect();

        let (count, limit) = (counted.is_none(), most.max(1));
        let is_worth_bounding =
            counted.is_some_and(|rows| rows > ROWS_WORTH_BOUNDING) && base.is_none();
        let bound = chosen
            .first()
            .filter(|_| is_worth_bounding)
            .map(|first| self.bound(connection, first, limit));
        let bound = bound
            .transpose()?
            .flatten()
            .map(|bound| format!("where s0 <= {}", quote_literal(&bound)));

        let (identity, join, known) =
            match base.and_then(|base| Some((self.identities(base)?, base))) {
                Some(((ours, theirs), base)) => {
                    let known = format!("select distinct {theirs} as known {}\n", base.clauses);
                    (
                        ours,
                        format!("left join ({known}) as base on known = identity"),
                        "known is not null",
                    )
                }
                None => ("null".to_owned(), String::new(), "identity is null"),
            };
        let each = |sql: &dyn Fn(usize) -> String| {
            (0..chosen.len())
                .map(|place| format!(", {}", sql(place)))
                .collect::<String>()
        };
        let sql = format!(
            "select {total}{shown} from (select {identity} as identity{sortable} {clauses}\n) as failing {join} \
             {bound} order by {known}{order} limit {limit}",
            total = if count { "count(*) over ()" } else { "null" },
            shown = each(&|place| fields::shown(&format!("s{place}"))),
            sortable = each(&|place| format!("{} as s{place}", chosen[place].sortable())),
            clauses = self.clauses,
            order = each(&|place| format!("s{place}")),
            bound = bound.unwrap_or_default(),
        );
        let empty = Sample {
            columns: chosen.iter().map(|field| field.heading()).collect(),
            omitted_columns: if self.are_of_node() {
                0
            } else {
                self.fields.len() - chosen.len()
            },
            ..Sample::default()
        };
        Ok(Sampling { sql, empty, most })
    }

    /// A value of `field` that at least `rows` of the rows do not exceed. Any few rows give one, and the first rows in
    /// its order then need neither the test's condition nor a sort for all that lie beyond.
    fn bound(&self, connection: &Connection, field: &Field, rows: usize) -> Result<Option<String>> {
        if !field.is_numeric() && !field.is_temporal() {
            return Ok(None);
        }
        let (value, clauses) = (&field.sql, &self.clauses);
        let sql = format!(
            "select max(found) from (select {value} as found {clauses}\nlimit {rows}) as few having count(found) = {rows}"
        );
        Ok(connection
            .read(&sql)?
            .rows
            .pop()
            .and_then(|mut row| row.pop()?))
    }
}
