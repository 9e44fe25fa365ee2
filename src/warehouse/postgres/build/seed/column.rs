//! The type that dbt infers for a seed's column, and its cells in COPY's text format.

use std::fmt::Write;

use super::value::{self, Number};

/// The digits that Python's decimals hold. dbt takes a whole number with more for a float.
const DECIMAL_DIGITS: i64 = 28;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Reading {
    Number,
    Date,
    SpacedTime,
    IsoTime,
    Boolean,
    Text,
}

/// What the cells seen so far allow a column to be.
#[derive(Clone, Debug, Default)]
pub struct Inference {
    /// Absent while there have been only nulls. No cell has two readings but for text, so the first one decides.
    reading: Option<Reading>,
    whole_places: i64,
    decimal_places: i64,
    zoned: bool,
}

impl Inference {
    /// For a column with a declared type, whose cells PostgreSQL reads as they are written.
    pub fn as_written() -> Self {
        Self {
            reading: Some(Reading::Text),
            ..Self::default()
        }
    }

    pub fn see(&mut self, cell: &str) {
        if self.reading == Some(Reading::Text) || value::is_null(cell) {
            return;
        }
        let readings = [
            Reading::Number,
            Reading::Date,
            Reading::SpacedTime,
            Reading::IsoTime,
            Reading::Boolean,
        ];
        let so_far = self.reading;
        let mut possible = readings
            .into_iter()
            .filter(|reading| so_far.is_none_or(|so_far| so_far == *reading));
        self.reading = possible
            .find(|reading| self.reads(*reading, cell))
            .or(Some(Reading::Text));
    }

    fn reads(&mut self, reading: Reading, cell: &str) -> bool {
        match reading {
            Reading::Number => Number::parse(cell).is_some_and(|number| {
                let (whole, decimal) = number.places();
                self.whole_places = self.whole_places.max(whole);
                self.decimal_places = self.decimal_places.max(decimal);
                true
            }),
            Reading::Date => value::date(cell).is_some(),
            Reading::SpacedTime => value::spaced_time(cell).is_some(),
            Reading::IsoTime => value::iso_time(cell)
                .inspect(|(_, zone)| self.zoned |= !zone.is_empty())
                .is_some(),
            Reading::Boolean => value::boolean(cell).is_some(),
            Reading::Text => true,
        }
    }

    /// The type to load the cells into.
    pub fn sql_type(&self) -> &'static str {
        match self.reading {
            Some(Reading::Number)
                if self.decimal_places > 0 || self.whole_places > DECIMAL_DIGITS =>
            {
                "float8"
            }
            Some(Reading::Number) | None => "integer",
            Some(Reading::Date) => "date",
            Some(Reading::IsoTime) if self.zoned => "timestamptz",
            Some(Reading::SpacedTime | Reading::IsoTime) => "timestamp",
            Some(Reading::Boolean) => "boolean",
            Some(Reading::Text) => "text",
        }
    }

    pub fn is_numeric(&self) -> bool {
        self.reading == Some(Reading::Number)
    }

    /// Whether the column holds times with zones, which dbt turns into the session's local time.
    pub fn is_zoned(&self) -> bool {
        self.reading == Some(Reading::IsoTime) && self.zoned
    }

    /// Whether PostgreSQL reads it, as it is written, to the value that dbt would send.
    fn is_plain_number(&self, cell: &str) -> bool {
        cell.bytes()
            .all(|byte| byte.is_ascii_digit() || byte == b'.' && self.decimal_places > 0)
    }

    pub fn write(&self, cell: &str, out: &mut String) {
        let written = match self.reading {
            _ if value::is_null(cell) => out.write_str("\\N").ok(),
            Some(Reading::Number) if self.is_plain_number(cell) => None,
            Some(Reading::Number) => {
                Number::parse(cell).and_then(|number| write!(out, "{number}").ok())
            }
            Some(Reading::IsoTime) => {
                value::iso_time(cell).and_then(|(time, zone)| write!(out, "{time}{zone}").ok())
            }
            Some(Reading::Boolean) => {
                value::boolean(cell).and_then(|flag| write!(out, "{flag}").ok())
            }
            // PostgreSQL reads a date that starts with its year in one way, whatever its DateStyle.
            _ => None,
        };
        if written.is_none() {
            escape(cell, out);
        }
    }
}

fn escape(mut text: &str, out: &mut String) {
    while let Some(at) = text
        .bytes()
        .position(|byte| matches!(byte, b'\\' | b'\t' | b'\n'))
    {
        out.push_str(&text[..at]);
        out.push_str(match text.as_bytes()[at] {
            b'\t' => "\\t",
            b'\n' => "\\n",
            _ => "\\\\",
        });
        text = &text[at + 1..];
    }
    out.push_str(text);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn inferred(cells: &[&str]) -> Inference {
        let mut column = Inference::default();
        cells.iter().for_each(|cell| column.see(cell));
        column
    }

    #[test]
    fn every_cell_has_a_say_in_the_type() {
        let cases: [(&[&str], &str); 10] = [
            (&["", " NULL "], "integer"),
            (&["1", "2.0", "1e3"], "integer"),
            (&["1", "", "2.5"], "float8"),
            (&["123456789012345678901234567890"], "float8"),
            (&["1", "none"], "text"),
            (&["TRUE", "false"], "boolean"),
            (&["true", "1"], "text"),
            (&["yes", "no"], "text"),
            (&["2024-01-05", "2024-01-05 09:30:00"], "text"),
            (&["2024-01-05T09:30", "2024-01-05T09:30:00"], "timestamp"),
        ];
        for (cells, expected) in cases {
            assert_eq!(inferred(cells).sql_type(), expected, "{cells:?}");
        }
    }

    #[test]
    fn text_keeps_its_spaces_and_cannot_end_a_field_or_the_data() {
        let mut out = String::new();
        Inference::as_written().write(" a\tb\n\\.\n\\N ", &mut out);
        assert_eq!(out, r" a\tb\n\\.\n\\N ");
    }
}
