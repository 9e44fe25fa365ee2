//! How a changed model's data differs from the base's.

use super::counts;
use super::explain::count;
use super::fields::{self, Field, list};
use crate::error::{Error, Result};
use crate::outcome::{RowDiff, Sample, Shape};
use crate::project::{Relation, quote_identifier};
use crate::warehouse::postgres::build::Built;
use crate::warehouse::postgres::server::Connection;

/// A model as one revision builds it.
#[derive(Clone, Copy)]
pub struct Version<'a> {
    pub relation: &'a Relation,
    pub built: &'a Built,
    /// Its rows, if they have been counted.
    pub rows: Option<u64>,
}

impl Version<'_> {
    pub fn shape(&self, connection: &Connection) -> Result<Shape> {
        let rows = self.rows.map_or_else(
            || {
                count(
                    connection,
                    &format!("select count(*) from {}", self.relation),
                )
            },
            Ok,
        )?;
        Ok(Shape {
            rows,
            columns: self.built.columns.clone(),
        })
    }

    fn fields(&self, connection: &Connection, alias: &str) -> Result<Vec<Field>> {
        let columns = connection
            .describe(&format!("select * from {}", self.relation))?
            .into_iter();
        let field = |(name, type_name): (String, String)| Field {
            sql: format!("{alias}.{}", quote_identifier(&name)),
            name,
            type_name,
            tested: false,
        };
        Ok(columns.map(field).collect())
    }
}

/// A column that both versions have.
struct Pair {
    before: Field,
    after: Field,
}

impl Pair {
    /// Numbers are compared as numbers, so that 1 is still 1.00. Not every other type has an equality, but its text has.
    fn values(&self) -> [String; 2] {
        let numbers = self.before.is_numeric() && self.after.is_numeric();
        [&self.before, &self.after].map(|field| {
            if numbers {
                field.sql.clone()
            } else {
                format!("{}::text", field.sql)
            }
        })
    }

    fn differs(&self) -> String {
        self.values().join(" is distinct from ")
    }
}

/// Compares the two row by row.
pub fn diff(
    connection: &Connection,
    before: Version,
    after: Version,
    key: Option<Vec<String>>,
    samples: usize,
) -> Result<RowDiff> {
    let old = before.fields(connection, "before")?;
    let pair = |after: Field| {
        Some(Pair {
            before: old.iter().find(|field| field.name == after.name)?.clone(),
            after,
        })
    };
    let pairs = after
        .fields(connection, "after")?
        .into_iter()
        .filter_map(pair);
    let Some(key) = key else {
        return whole_rows(connection, [before, after], &pairs.collect::<Vec<_>>());
    };
    let (keys, others): (Vec<Pair>, Vec<Pair>) =
        pairs.partition(|pair| key.contains(&pair.after.name));
    if keys.len() != key.len() {
        return Err(Error::new(format!(
            "its key `{}` is not in both versions",
            key.join(", ")
        )));
    }

    // A repeated key would pair each of its rows with each other one.
    for (side, (version, alias)) in [(before, "before"), (after, "after")]
        .into_iter()
        .enumerate()
    {
        let values = list(&keys, |pair| pair.values()[side].clone());
        let unusable = format!(
            "select count(*) from (select from {} as {alias} group by {values} having count(*) > 1 or not row({values}) is not null limit 1) as found",
            version.relation
        );
        if count(connection, &unusable)? > 0 {
            return Err(Error::new(format!(
                "its key `{}` is repeated or null {alias} the change",
                key.join(", ")
            )));
        }
    }

    let same_key = keys
        .iter()
        .map(|pair| pair.values().join(" = "))
        .collect::<Vec<_>>()
        .join(" and ");
    let joined = format!(
        "from {} as before full join {} as after on {same_key}",
        before.relation, after.relation
    );
    let (was, is) = (
        format!("{} is not null", keys[0].before.sql),
        format!("{} is not null", keys[0].after.sql),
    );
    let any_differs = others.iter().fold("false".to_owned(), |any, pair| {
        format!("{any} or {}", pair.differs())
    });
    let changed = format!("{was} and {is} and ({any_differs})");
    let totals = [
        format!("not {was}"),
        format!("not {is}"),
        format!("{was} and {is}"),
        changed.clone(),
    ];
    let conditions = totals.into_iter().chain(
        others
            .iter()
            .map(|pair| format!("{was} and {is} and {}", pair.differs())),
    );
    let sql = format!(
        "select {} {joined}",
        list(conditions, |condition| format!(
            "count(*) filter (where {condition})"
        ))
    );
    let [added, removed, compared, changed_rows, ref by_column @ ..] =
        counts(&connection.read(&sql)?)[..]
    else {
        return Err(Error::new("its rows could not be compared"));
    };

    let columns: Vec<(&Pair, u64)> = others
        .iter()
        .zip(by_column.iter().copied())
        .filter(|(_, rows)| *rows > 0)
        .collect();
    let mut sample = Sample::default();
    if changed_rows > 0 && samples > 0 {
        let shown: Vec<&Pair> = keys
            .iter()
            .chain(columns.iter().map(|(pair, _)| *pair))
            .collect();
        let order = list(&keys, |pair| pair.after.sortable());
        sample = before_and_after(
            connection,
            &shown,
            &format!("{joined} where {changed} order by {order} limit {samples}"),
        )?;
    }
    let columns = columns
        .into_iter()
        .map(|(pair, rows)| (pair.after.name.clone(), rows))
        .collect();
    Ok(RowDiff {
        key,
        added,
        removed,
        changed: changed_rows,
        compared,
        columns,
        sample,
    })
}

/// With no key to pair them by, a changed row is one row removed and one added.
fn whole_rows(
    connection: &Connection,
    [before, after]: [Version; 2],
    pairs: &[Pair],
) -> Result<RowDiff> {
    if pairs.is_empty() {
        return Err(Error::new("the two versions have no column in common"));
    }
    let [old, new] = [0, 1].map(|side| list(pairs, |pair| pair.values()[side].clone()));
    let names = list(0..pairs.len(), |position| format!("value_{position}"));
    let sql = format!(
        "select coalesce(sum(greatest(gain, 0)), 0), coalesce(sum(greatest(-gain, 0)), 0) from (\
         select sum(side) as gain from (select -1, {old} from {} as before union all select 1, {new} from {} as after) \
         as sides (side, {names}) group by {names}) as gains",
        before.relation, after.relation
    );
    let [added, removed] = counts(&connection.read(&sql)?)[..] else {
        return Err(Error::new("its rows could not be compared"));
    };
    Ok(RowDiff {
        added,
        removed,
        ..RowDiff::default()
    })
}

fn before_and_after(connection: &Connection, pairs: &[&Pair], clauses: &str) -> Result<Sample> {
    let (shown, omitted) = pairs.split_at(pairs.len().min(Sample::MOST_COLUMNS));
    let fields = shown
        .iter()
        .map(|pair| &pair.before)
        .chain(shown.iter().map(|pair| &pair.after));
    let rows = connection
        .read(&format!(
            "select {} {clauses}",
            list(fields, |field| fields::shown(&field.sql))
        ))?
        .rows;
    Ok(Sample {
        columns: shown.iter().map(|pair| pair.after.heading()).collect(),
        rows: rows
            .iter()
            .flat_map(|row| row.chunks(shown.len()))
            .map(<[_]>::to_vec)
            .collect(),
        omitted_columns: omitted.len(),
        query: None,
    })
}
