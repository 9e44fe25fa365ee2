//! How the table that a deploy leaves differs from a fresh build, in a reviewer's words.

use super::environment::Environment;
use super::explain::count as count_rows;
use crate::error::Result;
use crate::outcome::RowDiff;
use crate::project::NodeId;
use crate::query::diff::Diff;
use crate::sql::TypeFamily;
use crate::warehouse::{Columns, Session};
use crate::words::{count, listed, name};

#[derive(Default)]
pub struct Drift {
    /// From the fresh build to the deployed table.
    rows: RowDiff,
    /// The columns that only the fresh build has.
    lacking: Vec<String>,
    /// The columns that only the deployed table has.
    leftover: Vec<String>,
    /// Each with its deployed type, and its fresh one.
    retyped: Vec<[String; 3]>,
}

impl Drift {
    pub fn measure(
        session: &dyn Session,
        fresh: &Environment,
        deployed: &Environment,
        id: NodeId,
    ) -> Result<Self> {
        let relations = [fresh, deployed].map(|environment| environment.relation(id));
        let wanted = session.columns(&relations[0])?;
        let held = session.columns(&relations[1])?;
        let only_in = |one: &Columns, other: &Columns| {
            let names = one.iter().map(|(name, _)| name.clone());
            names
                .filter(|name| other.iter().all(|(other, _)| other != name))
                .collect()
        };
        let mut retyped = Vec::new();
        for (column, new) in &wanted {
            // dbt widens text by itself.
            let differs = |old: &str| {
                old != new
                    && [old, new]
                        .iter()
                        .any(|it| TypeFamily::of(it) != TypeFamily::Other)
            };
            if let Some((_, old)) = held
                .iter()
                .find(|(other, old)| other == column && differs(old))
            {
                retyped.push([column.clone(), old.clone(), new.clone()]);
            }
        }

        let dialect = fresh.dialect();
        let [fresh_name, deployed_name] = relations.map(|relation| relation.to_string());
        let fresh_rows = match fresh.rows(id) {
            Some(rows) => rows,
            None => count_rows(session, &format!("from {fresh_name}"))?,
        };
        let compare = |key: &[String]| -> Result<RowDiff> {
            let diff = Diff::new(
                dialect,
                (&fresh_name, &wanted),
                (&deployed_name, &held),
                key,
            )?;
            let rows = diff.read(&session.read(&diff.query())?, fresh_rows)?;
            Ok(if key.is_empty() {
                rows.unpaired()
            } else {
                rows
            })
        };
        let key: Option<Vec<String>> = fresh.project()[id]
            .config
            .texts("unique_key")
            .map(|key| dialect.column_name(key))
            .collect();
        let rows = match key {
            // A key that is no column pairs no rows.
            Some(key) if !key.is_empty() => compare(&key).or_else(|_| compare(&[]))?,
            _ => compare(&[])?,
        };
        Ok(Self {
            rows,
            lacking: only_in(&wanted, &held),
            leftover: only_in(&held, &wanted),
            retyped,
        })
    }

    pub fn is_none(&self) -> bool {
        self.beyond(&Self::default()).is_empty()
    }

    /// Whatever is worse here than in `base`, each as words that can follow "it would".
    pub fn beyond(&self, base: &Self) -> Vec<String> {
        let mut parts = Vec::new();
        let RowDiff {
            added,
            removed,
            compared,
            key,
            columns,
            ..
        } = &self.rows;
        let extra = added.saturating_sub(base.rows.added);
        if extra > 0 && extra == *compared && !key.is_empty() {
            parts.push("hold each row twice, since its key changed".to_owned());
        } else if extra > 0 {
            parts.push(format!(
                "hold {} that a fresh build does not",
                count(extra, "row")
            ));
        }
        if *removed > base.rows.removed {
            parts.push(format!(
                "lack {} that a fresh build has",
                count(removed - base.rows.removed, "row")
            ));
        }
        for (column, rows) in columns {
            let before = base
                .rows
                .columns
                .iter()
                .find(|(other, _)| other == column)
                .map_or(0, |(_, rows)| *rows);
            if *rows > before {
                parts.push(format!(
                    "keep another {} than a fresh build in {}",
                    name(column),
                    count(rows - before, "row")
                ));
            }
        }
        let new = |own: &[String], old: &[String]| {
            own.iter()
                .filter(|name| !old.contains(name))
                .cloned()
                .collect::<Vec<_>>()
        };
        let lacking = new(&self.lacking, &base.lacking);
        if !lacking.is_empty() {
            parts.push(format!("not gain {}", listed(&lacking)));
        }
        let leftover = new(&self.leftover, &base.leftover);
        if !leftover.is_empty() {
            parts.push(format!(
                "keep {}, with nulls in new rows",
                listed(&leftover)
            ));
        }
        for [column, old, new] in self
            .retyped
            .iter()
            .filter(|column| !base.retyped.contains(column))
        {
            parts.push(format!("keep {} as {old}, not {new}", name(column)));
        }
        parts
    }

    /// Only what differs in the columns.
    pub fn without_rows(self) -> Self {
        Self {
            rows: RowDiff::default(),
            ..self
        }
    }

    /// For a seed, whose types are guessed anew from each version of its file.
    pub fn without_types(self) -> Self {
        Self {
            retyped: Vec::new(),
            ..self
        }
    }
}
