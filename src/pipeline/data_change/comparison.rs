//! Compares the two versions of one model: first by a scan of each, and row by row only for what that finds.

use std::collections::BTreeSet;

use super::suspects::{Difference, Suspects};
use crate::error::Result;
use crate::job::Options;
use crate::outcome::{MovedColumn, Movement, RowDiff, Sample};
use crate::query::diff::Diff;
use crate::query::totals::{self, ColumnTotals, Scan, Scanned, Totals, tolerance, type_of};
use crate::sql::TypeFamily;
use crate::sql::dialect::Dialect;
use crate::warehouse::{Columns, Session};

/// Pairing rows costs several scans. Above this many, the rows that differ are counted in a sample of the keys.
pub const MOST_ROWS_TO_PAIR: u64 = 250_000;
const ROWS_IN_SAMPLE: u64 = 40_000;

/// A model as one revision has built it.
#[derive(Clone)]
pub struct Version {
    pub relation: String,
    pub columns: Columns,
}

/// What the project says of a model's columns.
pub struct Declared<'a> {
    pub key: Vec<String>,
    /// Whether tests have just shown that the key is never null or repeated.
    pub key_is_proven: bool,
    pub is_measure: &'a dyn Fn(&str) -> bool,
}

pub struct Comparison {
    /// Before and after.
    pub versions: [Version; 2],
    pub scan: Scan,
    /// Whether the scan leaves out columns that lineage has cleared.
    is_narrow: bool,
}

/// What the scans found.
pub struct Scans {
    /// Before and after.
    pub totals: [Totals; 2],
    /// The columns that differ between any two builds.
    pub unstable: BTreeSet<String>,
}

impl Scans {
    fn has_same_keys(&self) -> bool {
        let [before, after] = &self.totals;
        before.rows == after.rows && before.keys == after.keys
    }

    fn has_same_whole_rows(&self) -> bool {
        self.totals[0].whole_rows == self.totals[1].whole_rows
    }
}

impl Comparison {
    pub fn new(
        dialect: &'static dyn Dialect,
        versions: [Version; 2],
        declared: &Declared,
        suspects: &Suspects,
    ) -> Self {
        let mut shared = Vec::new();
        for (name, new_type) in &versions[1].columns {
            if let Some((_, old_type)) = versions[0].columns.iter().find(|(it, _)| it == name) {
                shared.push((name, [old_type, new_type]));
            }
        }
        let names = shared.iter().map(|(name, _)| (*name).clone());
        let mut steady: Vec<String> = names.filter(|name| !suspects.is_doubtful(name)).collect();
        let mut key = steady.clone();
        key.retain(|name| declared.key.contains(&dialect.comparable(name)));
        if key.len() != declared.key.len() {
            key.clear();
        }
        if declared.key_is_proven && !key.is_empty() {
            steady.clear();
        }

        let is_narrow = !suspects.has_everything();
        let mut columns = Vec::new();
        for (name, types) in shared {
            let is_suspect = !is_narrow
                || types[0] != types[1]
                || suspects.has(name)
                || suspects.is_doubtful(name);
            let is_number = types.iter().all(|it| TypeFamily::of(it).is_numeric());
            if is_suspect && !key.contains(name) {
                columns.push(Scanned {
                    name: name.clone(),
                    has_total: is_number && (declared.is_measure)(name),
                });
            }
        }
        let scan = Scan {
            dialect,
            key,
            whole_row: steady,
            columns,
        };
        Self {
            versions,
            scan,
            is_narrow,
        }
    }

    /// Scans `relation`, which has the columns of the version at `side`.
    pub fn totals(&self, session: &dyn Session, side: usize, relation: &str) -> Result<Totals> {
        let query = self.scan.query((relation, &self.versions[side].columns));
        self.scan.read(&session.read(&query)?)
    }

    /// The stable columns whose fingerprints differ, each with its totals before and after.
    pub fn differing<'s>(&'s self, scans: &'s Scans) -> Vec<(&'s str, [&'s ColumnTotals; 2])> {
        let mut columns = self.stable(scans);
        columns.retain(|(_, [before, after])| before.fingerprint != after.fingerprint);
        columns
    }

    fn stable<'s>(&'s self, scans: &'s Scans) -> Vec<(&'s str, [&'s ColumnTotals; 2])> {
        let mut columns = Vec::new();
        for (place, Scanned { name, .. }) in self.scan.columns.iter().enumerate() {
            if !scans.unstable.contains(name) {
                let totals = scans.totals.each_ref().map(|side| &side.columns[place]);
                columns.push((&**name, totals));
            }
        }
        columns
    }

    fn types(&self, column: &str) -> [&str; 2] {
        (self.versions.each_ref()).map(|version| type_of(column, &version.columns))
    }

    fn is_retyped(&self, column: &str) -> bool {
        let [before, after] = self.types(column);
        before != after
    }

    pub fn is_identical(&self, scans: &Scans) -> bool {
        scans.has_same_keys() && scans.has_same_whole_rows() && self.differing(scans).is_empty()
    }

    /// Like [`Self::difference`], but with no column taken to be the same unless whole rows, or lineage, show it.
    pub fn proven_difference(&self, scans: &Scans, suspects: &Suspects) -> Option<Difference> {
        let Difference { names, .. } = self.difference(scans);
        let has_same_rows = scans.has_same_keys() && scans.has_same_whole_rows();
        let is_same = |name: &String| match has_same_rows {
            true => self.scan.whole_row.contains(name),
            false => !suspects.has(name) && !suspects.is_doubtful(name),
        };
        if !has_same_rows && (!self.is_narrow || !scans.has_same_keys()) {
            return None;
        }
        let shared = names[1].iter().filter(|name| names[0].contains(name));
        let moved = shared.filter(|name| !is_same(name) || self.is_retyped(name));
        Some(Difference {
            columns: moved.map(|name| name.to_lowercase()).collect(),
            names,
            ..Difference::default()
        })
    }

    /// What the models that read this one must know.
    pub fn difference(&self, scans: &Scans) -> Difference {
        let names = (self.versions.each_ref())
            .map(|version| Vec::from_iter(version.columns.iter().map(|(name, _)| name.clone())));
        // Without a key to tie values to their rows, a column with the same fingerprint may still have been shuffled.
        let may_be_shuffled = !scans.has_same_whole_rows();
        let differing = if may_be_shuffled {
            self.stable(scans)
        } else {
            self.differing(scans)
        };
        let mut columns =
            BTreeSet::from_iter(differing.iter().map(|(name, _)| name.to_lowercase()));
        let retyped = names[1].iter().filter(|name| self.is_retyped(name));
        columns.extend(retyped.map(|name| name.to_lowercase()));
        if may_be_shuffled {
            columns.extend(self.scan.key.iter().map(|name| name.to_lowercase()));
        }
        Difference {
            rows: !scans.has_same_keys() || (may_be_shuffled && !self.is_narrow),
            columns,
            unstable: scans.unstable.iter().map(|it| it.to_lowercase()).collect(),
            names,
        }
    }

    /// What moved, and the comparison by key if one was made of all rows.
    pub fn movement(
        &self,
        session: &dyn Session,
        scans: &Scans,
        options: &Options,
    ) -> Result<(Movement, Option<RowDiff>)> {
        let mut movement = Movement {
            unstable: scans.unstable.iter().cloned().collect(),
            ..Movement::default()
        };
        if self.is_identical(scans) {
            let diff = RowDiff {
                key: self.scan.key.clone(),
                compared: scans.totals[0].rows,
                ..RowDiff::default()
            };
            return Ok((movement, Some(diff)));
        }
        let share = self.share_to_pair(scans, options);
        let pairs = share.map(|share| self.pair(session, scans, share, options));
        let pairs = pairs.transpose()?;
        let is_exact = share == Some(1);
        let has_key = !self.scan.key.is_empty();
        // The fingerprints also differ for rounding, and for the same number in another type.
        let is_cleared = is_exact && pairs.as_ref().is_some_and(RowDiff::is_none);
        let is_aligned = is_exact && pairs.as_ref().is_some_and(|it| it.added + it.removed == 0);

        for (name, [before, after]) in self.stable(scans) {
            let rows = pairs
                .as_ref()
                .map_or(0, |pairs| pairs.rows_with_other(name));
            let by_fingerprint = before.fingerprint != after.fingerprint && !is_aligned;
            let has_other_values = match scans.has_same_keys() {
                true => rows > 0 || (by_fingerprint && !(has_key && is_exact)),
                false => rows > 0 && has_key,
            };
            if has_other_values || has_other_totals(before, after) {
                let mut total = before.total.zip(after.total).map(<[f64; 2]>::from);
                if !has_other_sum(before, after) {
                    total = total.map(|[_, after]| [after, after]);
                }
                movement.columns.push(MovedColumn {
                    name: name.to_owned(),
                    total,
                    nulls: [before.nulls, after.nulls],
                    rows: (has_key && rows > 0).then_some(rows),
                    has_other_values,
                    cause: None,
                });
            }
        }
        movement.has_moved = !is_cleared || !movement.columns.is_empty();
        movement.is_estimate = share.is_some() && !is_exact;
        let Some(pairs) = pairs else {
            return Ok((movement, None));
        };
        if !has_key {
            return Ok((movement, Some(pairs.unpaired())));
        }
        movement.rows_added = pairs.added;
        movement.rows_removed = pairs.removed;
        Ok((movement, is_exact.then_some(pairs)))
    }

    /// One key in how many is compared row by row, if that is worth doing.
    fn share_to_pair(&self, scans: &Scans, options: &Options) -> Option<u64> {
        let rows = scans.totals[0].rows.max(scans.totals[1].rows);
        let differing = self.differing(scans);
        let is_sure = |(name, [before, after]): &(&str, [&ColumnTotals; 2])| {
            let is_number = TypeFamily::of(self.types(name)[1]).is_numeric();
            has_other_totals(before, after) || !(is_number || self.is_retyped(name))
        };
        let is_in_doubt = differing.is_empty() || !differing.iter().all(is_sure);
        let key = &self.scan.key;
        if options.diff || (scans.has_same_keys() && is_in_doubt) {
            Some(1)
        } else if key.is_empty() {
            None
        } else if rows <= MOST_ROWS_TO_PAIR || key.iter().any(|name| self.is_retyped(name)) {
            Some(1)
        } else {
            Some(rows / ROWS_IN_SAMPLE)
        }
    }

    /// Where the model has no key: the columns that seem not to have moved, which tell what did.
    fn stand_in_key(&self, scans: &Scans) -> Vec<String> {
        let differing = self.differing(scans);
        let mut key = self.scan.whole_row.clone();
        key.retain(|name| {
            self.types(name).map(tolerance) == [0.0; 2]
                && !scans.unstable.contains(name)
                && differing.iter().all(|(other, _)| other != name)
        });
        if differing.is_empty() && self.is_narrow {
            key.retain(|name| self.scan.columns.iter().all(|it| it.name != *name));
        } else if differing.is_empty() {
            // Values have only swapped between rows, and a model's first column most often says what a row is about.
            key.truncate(1);
        }
        key
    }

    /// Compares one key in `share` row by row, and gives the counts as for all of them.
    fn pair(
        &self,
        session: &dyn Session,
        scans: &Scans,
        share: u64,
        options: &Options,
    ) -> Result<RowDiff> {
        let Scan {
            dialect, whole_row, ..
        } = &self.scan;
        let has_key = !self.scan.key.is_empty();
        let key = match has_key {
            true => self.scan.key.clone(),
            false => self.stand_in_key(scans),
        };
        let differing = self.differing(scans);
        let is_wanted = |name: &String| {
            key.contains(name)
                || (whole_row.contains(name) && !scans.unstable.contains(name))
                || differing.iter().any(|(other, _)| other == name)
        };
        let mut versions = self.versions.clone();
        for Version { relation, columns } in &mut versions {
            if share > 1 {
                *relation = totals::some_keys(*dialect, (relation, columns), &key, share);
            }
            columns.retain(|(name, _)| is_wanted(name));
        }
        let [before, after] = (versions.each_ref()).map(|it| (&*it.relation, &*it.columns));
        if after.1.is_empty() {
            let [before, after] = scans.totals.each_ref().map(|it| it.rows);
            return Ok(RowDiff {
                added: after.saturating_sub(before),
                removed: before.saturating_sub(after),
                ..RowDiff::default()
            });
        }
        let query = Diff::new(*dialect, before, after, &key)?;
        let rows_before = scans.totals[0].rows;
        let mut diff = query.read(&session.read(&query.query())?, rows_before)?;
        if share > 1 {
            let counts = diff.columns.iter_mut().map(|(_, rows)| rows);
            for rows in counts.chain([&mut diff.added, &mut diff.removed]) {
                *rows *= share;
            }
        }
        diff.sample = if options.diff && has_key && diff.changed > 0 && options.samples > 0 {
            query.read_sample(&diff, &session.read(&query.sample(&diff, options.samples))?)
        } else {
            Sample::default()
        };
        Ok(diff)
    }
}

fn has_other_sum(before: &ColumnTotals, after: &ColumnTotals) -> bool {
    let totals = before.total.zip(after.total);
    totals.is_some_and(|(old, new)| (new - old).abs() > before.rounding.max(after.rounding))
}

fn has_other_totals(before: &ColumnTotals, after: &ColumnTotals) -> bool {
    before.nulls != after.nulls || has_other_sum(before, after)
}
