//! Compares two versions of a model row by row, with a `union all` and a `group by`, which every warehouse has.

use super::fields::{self, Field};
use super::{counts, list, numbered};
use crate::error::{Error, Result};
use crate::jinja::QueryResult;
use crate::outcome::{RowDiff, Sample};
use crate::sql::TypeFamily;
use crate::sql::dialect::Dialect;

/// A model as one revision builds it: its relation, and its columns' names and types.
pub type Version<'a> = (&'a str, &'a [(String, String)]);

pub struct Diff {
    dialect: &'static dyn Dialect,
    /// The columns that both versions have, the key's first. Each is called `v<place>` in `both_sides`.
    fields: Vec<Field>,
    /// How many of them are the key. With none, whole rows are compared.
    keys: usize,
    both_sides: String,
}

impl Diff {
    pub fn new(
        dialect: &'static dyn Dialect,
        before: Version,
        after: Version,
        key: &[String],
    ) -> Result<Self> {
        let is_key = |name: &str| key.contains(&dialect.comparable(name));
        let mut shared = Vec::new();
        for (name, new_type) in after.1 {
            if let Some((_, old_type)) = before.1.iter().find(|(other, _)| other == name) {
                shared.push((name, [old_type, new_type].map(|name| TypeFamily::of(name))));
            }
        }
        shared.sort_by_key(|(name, _)| !is_key(name));
        if shared.iter().filter(|(name, _)| is_key(name)).count() != key.len() {
            return Err(Error::new(format!(
                "its key `{}` is not in both versions",
                key.join(", ")
            )));
        }
        if shared.is_empty() {
            return Err(Error::new("the two versions have no column in common"));
        }

        let mut fields = Vec::new();
        let mut values = [Vec::new(), Vec::new()];
        for (place, (name, families)) in shared.into_iter().enumerate() {
            // Numbers are compared as numbers, so that 1 is still 1.00. Not every other type has an equality, but its text has.
            let numbers = families.iter().all(|family| family.is_numeric());
            let column = dialect.quote(name);
            for (side, family) in values.iter_mut().zip(families) {
                side.push(if numbers {
                    column.clone()
                } else {
                    dialect.as_text(&column, family)
                });
            }
            let family = if numbers {
                families[1]
            } else {
                TypeFamily::Other
            };
            fields.push(Field {
                name: name.clone(),
                sql: format!("v{place}"),
                family,
                tested: false,
            });
        }
        let [old, new] = values.map(|side| numbered(side, "v"));
        let both_sides = format!(
            "(select 0 as is_new, {old} from {} union all select 1 as is_new, {new} from {}) as both_sides",
            before.0, after.0
        );
        Ok(Self {
            dialect,
            fields,
            keys: key.len(),
            both_sides,
        })
    }

    /// One row for each key, with its rows on each side, and each other column's value before and after.
    fn paired(&self) -> String {
        let keys = list(&self.fields[..self.keys], |field| field.sql.clone());
        let mut values = String::new();
        for Field { sql, .. } in &self.fields[self.keys..] {
            values += &format!(
                ", max(case when is_new = 0 then {sql} end) as old_{sql}, max(case when is_new = 1 then {sql} end) as new_{sql}"
            );
        }
        format!(
            "(select {keys}, sum(1 - is_new) as old_rows, sum(is_new) as new_rows{values} from {} group by {keys}) as paired",
            self.both_sides
        )
    }

    fn differs(Field { sql, family, .. }: &Field) -> String {
        let mut unequal = format!("old_{sql} <> new_{sql}");
        if *family == TypeFamily::Float {
            // On BigQuery, Trino and ClickHouse, NaN is unequal to itself.
            unequal += &format!(" and (old_{sql} = old_{sql} or new_{sql} = new_{sql})");
        }
        format!(
            "({unequal} or old_{sql} is null and new_{sql} is not null or old_{sql} is not null and new_{sql} is null)"
        )
    }

    const IN_BOTH: &str = "old_rows > 0 and new_rows > 0";

    fn changed(&self) -> String {
        let any: String = self.fields[self.keys..]
            .iter()
            .map(|field| format!(" or {}", Self::differs(field)))
            .collect();
        format!("{} and (1 = 0{any})", Self::IN_BOTH)
    }

    /// The query that [`Self::read`] reads.
    pub fn query(&self) -> String {
        if self.keys == 0 {
            // With no key to pair them by, a changed row is one row removed and one added.
            return format!(
                "select coalesce(sum(case when gain > 0 then gain else 0 end), 0) as added, \
                 coalesce(sum(case when gain < 0 then -gain else 0 end), 0) as removed \
                 from (select sum(2 * is_new - 1) as gain from {} group by {}) as gains",
                self.both_sides,
                list(&self.fields, |field| field.sql.clone())
            );
        }
        let nulls: String = self.fields[..self.keys]
            .iter()
            .map(|field| format!(" or {} is null", field.sql))
            .collect();
        let mut conditions = vec![
            format!("old_rows > 0 and (old_rows > 1{nulls})"),
            format!("new_rows > 0 and (new_rows > 1{nulls})"),
            "old_rows = 0".to_owned(),
            "new_rows = 0".to_owned(),
            Self::IN_BOTH.to_owned(),
            self.changed(),
        ];
        let others = &self.fields[self.keys..];
        conditions.extend(
            others
                .iter()
                .map(|field| format!("{} and {}", Self::IN_BOTH, Self::differs(field))),
        );
        let counts = conditions
            .iter()
            .map(|condition| self.dialect.count_rows(condition));
        format!("select {} from {}", numbered(counts, "c"), self.paired())
    }

    /// All but the sample.
    pub fn read(&self, answer: &QueryResult) -> Result<RowDiff> {
        let key: Vec<String> = self.fields[..self.keys]
            .iter()
            .map(|field| field.name.clone())
            .collect();
        let unusable = |when| {
            Error::new(format!(
                "its key `{}` is repeated or null {when} the change",
                key.join(", ")
            ))
        };
        match counts(answer)[..] {
            [added, removed] => Ok(RowDiff {
                added,
                removed,
                ..RowDiff::default()
            }),
            [(1..), ..] => Err(unusable("before")),
            [_, (1..), ..] => Err(unusable("after")),
            [_, _, added, removed, compared, changed, ref by_column @ ..] => {
                let names = self.fields[self.keys..]
                    .iter()
                    .map(|field| field.name.clone());
                let columns = names
                    .zip(by_column.iter().copied())
                    .filter(|(_, rows)| *rows > 0)
                    .collect();
                Ok(RowDiff {
                    key,
                    added,
                    removed,
                    changed,
                    compared,
                    columns,
                    sample: Sample::default(),
                })
            }
            _ => Err(Error::new("its rows could not be compared")),
        }
    }

    /// The key and the columns that changed, and how many of those a sample has no room for.
    fn sampled(&self, diff: &RowDiff) -> (Vec<&Field>, usize) {
        let changed = |field: &&Field| diff.columns.iter().any(|(name, _)| *name == field.name);
        let (keys, others) = self.fields.split_at(self.keys);
        let mut shown: Vec<&Field> = keys.iter().chain(others.iter().filter(changed)).collect();
        let omitted = shown.len().saturating_sub(Sample::MOST_COLUMNS);
        shown.truncate(Sample::MOST_COLUMNS);
        (shown, omitted)
    }

    /// The query that [`Self::read_sample`] reads.
    pub fn sample(&self, diff: &RowDiff, most: usize) -> String {
        let mut values = Vec::new();
        for side in ["old_", "new_"] {
            for (place, field) in self.sampled(diff).0.into_iter().enumerate() {
                let prefix = if place < self.keys { "" } else { side };
                values.push(fields::shown(
                    self.dialect,
                    &format!("{prefix}{}", field.sql),
                    field.family,
                ));
            }
        }
        format!(
            "select {} from {} where {} order by {} limit {most}",
            numbered(values, "c"),
            self.paired(),
            self.changed(),
            list(&self.fields[..self.keys], |field| field.sql.clone())
        )
    }

    pub fn read_sample(&self, diff: &RowDiff, answer: &QueryResult) -> Sample {
        let (shown, omitted_columns) = self.sampled(diff);
        Sample {
            columns: shown.iter().map(|field| field.heading()).collect(),
            rows: answer
                .rows
                .iter()
                .flat_map(|row| row.chunks(shown.len()))
                .map(<[_]>::to_vec)
                .collect(),
            omitted_columns,
            query: None,
        }
    }
}
