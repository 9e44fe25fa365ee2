//! A seed's file as a stream of rows, split as Python's `csv` module splits it.

use std::io::{self, Read};

use csv::{ByteRecord, StringRecord};

use crate::error::{Error, Location, Result};

pub struct Rows<'a> {
    reader: csv::Reader<UnixLines<'a>>,
    file: &'a Location,
    record: StringRecord,
    /// The line that `record` starts on, until it is handed out.
    record_line: Option<u64>,
    /// The blank lines before `record` that are still to be handed out.
    blank_lines: std::ops::Range<u64>,
    blank: StringRecord,
    /// The line of a row in which a quote opens and never closes, once that row has been read.
    pub open_quote: Option<u32>,
}

pub struct Row<'a> {
    pub line: u32,
    /// None at all for a blank line.
    pub cells: &'a StringRecord,
}

impl<'a> Rows<'a> {
    pub fn new(bytes: impl Read + Send + 'a, delimiter: u8, file: &'a Location) -> Self {
        let lines = UnixLines {
            bytes: Box::new(bytes),
            last: b'\n',
        };
        Self {
            reader: csv::ReaderBuilder::new()
                .has_headers(false)
                .flexible(true)
                .delimiter(delimiter)
                .from_reader(lines),
            file,
            record: StringRecord::new(),
            record_line: None,
            blank_lines: 0..0,
            blank: StringRecord::new(),
            open_quote: None,
        }
    }

    pub fn next(&mut self) -> Result<Option<Row<'_>>> {
        if self.record_line.is_none() && self.blank_lines.is_empty() {
            self.advance()?;
        }
        Ok(match self.blank_lines.next() {
            Some(line) => Some(Row {
                line: line as u32,
                cells: &self.blank,
            }),
            None => self.record_line.take().map(|line| Row {
                line: line as u32,
                cells: &self.record,
            }),
        })
    }

    /// Reads one record. The csv crate passes over blank lines, which dbt loads, so they are found by counting.
    fn advance(&mut self) -> Result<()> {
        let from = self.reader.position().line();
        let mut bytes: ByteRecord =
            std::mem::replace(&mut self.record, StringRecord::new()).into_byte_record();
        let found = self
            .reader
            .read_byte_record(&mut bytes)
            .map_err(|cause| self.error(from, cause.to_string()))?;
        let spanned = bytes
            .as_slice()
            .iter()
            .filter(|byte| **byte == b'\n')
            .count() as u64
            + u64::from(found);
        let line = self.reader.position().line().saturating_sub(spanned);
        if line < from {
            self.open_quote = Some(from as u32);
        }
        let line = line.max(from);
        self.blank_lines = from..line;
        self.record_line = found.then_some(line);
        self.record = StringRecord::from_byte_record(bytes).map_err(|_| {
            self.error(line, "this line of the seed is not UTF-8 text")
                .help("save the file as \"CSV UTF-8\"")
        })?;
        Ok(())
    }

    fn error(&self, line: u64, message: impl Into<String>) -> Error {
        Error::new(message).at(&Location::new(self.file.file.clone(), line as u32))
    }
}

/// Ends every line, the last one too, with `\n`. Python does so even inside a quoted cell.
struct UnixLines<'a> {
    bytes: Box<dyn Read + Send + 'a>,
    last: u8,
}

impl Read for UnixLines<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let mut read = self.bytes.read(buffer)?;
            if read == 0 {
                let Some(first) = buffer.first_mut().filter(|_| self.last != b'\n') else {
                    return Ok(0);
                };
                (*first, read) = (b'\n', 1);
            }
            let mut kept = 0;
            for at in 0..read {
                let byte = buffer[at];
                if (std::mem::replace(&mut self.last, byte), byte) != (b'\r', b'\n') {
                    buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                    kept += 1;
                }
            }
            if kept > 0 {
                return Ok(kept);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> Result<Vec<String>> {
        let file = Location::new("seed.csv", 1);
        let mut rows = Rows::new(bytes, b',', &file);
        let mut seen = Vec::new();
        while let Some(row) = rows.next()? {
            seen.push(format!(
                "{}:{}",
                row.line,
                row.cells.iter().collect::<Vec<_>>().join("|")
            ));
        }
        Ok(seen)
    }

    #[test]
    fn blank_lines_are_rows_whatever_ends_them() {
        for end in ["\n", "\r\n", "\r"] {
            let text = "\u{feff}\"a\",b\n\n1,\"x\n\ny\"\n2,z\n\n".replace('\n', end);
            assert_eq!(
                read(text.as_bytes()).unwrap(),
                ["1:a|b", "2:", "3:1|x\n\ny", "6:2|z", "7:"]
            );
        }
    }

    #[test]
    fn the_last_line_needs_no_end() {
        assert_eq!(read(b"a\n\n1").unwrap(), ["1:a", "2:", "3:1"]);
    }

    #[test]
    fn another_encoding_is_refused_at_its_line() {
        assert_eq!(
            read(b"name\nAnn\nJos\xe9\n").unwrap_err().trace,
            [Location::new("seed.csv", 3)]
        );
    }
}
