//! What dbt loads from a seed without a word, although the file's author hardly means it.

use std::collections::BTreeMap;

use csv::StringRecord;

use super::rows::Row;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Oddity {
    UnnamedColumn,
    SpacedName,
    EmptyRow,
    ShortRow,
    DecimalComma,
    OpenQuote,
}

/// The first line of each kind.
#[derive(Default)]
pub struct Oddities(BTreeMap<Oddity, u32>);

impl Oddities {
    pub fn add(&mut self, oddity: Oddity, line: u32) {
        let first = self.0.entry(oddity).or_insert(line);
        *first = line.min(*first);
    }

    pub fn see_header(&mut self, header: &StringRecord, quoted: bool) {
        if header.iter().any(str::is_empty) {
            self.add(Oddity::UnnamedColumn, 1);
        }
        if quoted && header.iter().any(|name| name != name.trim()) {
            self.add(Oddity::SpacedName, 1);
        }
    }

    pub fn see_row(&mut self, row: &Row, width: usize) {
        if row.cells.as_slice().trim().is_empty() {
            self.add(Oddity::EmptyRow, row.line);
        } else if row.cells.len() < width {
            self.add(Oddity::ShortRow, row.line);
        }
    }

    pub fn notes(&self, file: &str) -> impl Iterator<Item = String> {
        self.0.iter().map(move |(oddity, line)| {
            let what = match oddity {
                Oddity::UnnamedColumn => "leaves a column without a name, so dbt names it with a letter",
                Oddity::SpacedName => "has a space around a column's name, which dbt keeps as part of the name",
                Oddity::EmptyRow => "is empty, and dbt loads it as a row of nulls",
                Oddity::ShortRow => "has too few values, and dbt fills such a row with nulls",
                Oddity::DecimalComma => "has a decimal comma, which dbt drops: it would load 1,5 as 15",
                Oddity::OpenQuote => "opens a quote that never closes, so dbt loads the rest of the file as one value",
            };
            format!("{file}:{line} {what}.")
        })
    }
}

/// Whether a number's last comma is not one that sets off thousands.
pub fn has_decimal_comma(cell: &str) -> bool {
    cell.rsplit_once(',').is_some_and(|(before, after)| {
        let digits = after.bytes().take_while(u8::is_ascii_digit).count();
        digits != 3 || before.contains('.')
    })
}
