//! From a file's bytes to its text.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;

use crate::error::{Context, Error, Location, Result};

/// The most that a SQL or YAML file may hold. Seeds are streamed, and have no limit.
const LARGEST_MEGABYTES: u64 = 32;
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// The text without its byte order mark and with `\n` line ends. `path` names the file in errors.
pub fn read(source: impl Read, path: &str) -> Result<Arc<str>> {
    let limit = LARGEST_MEGABYTES << 20;
    let mut bytes = Vec::with_capacity(8192);
    source
        .take(limit + 1)
        .read_to_end(&mut bytes)
        .context(format_args!("cannot read {path}"))?;
    if bytes.len() as u64 > limit {
        return Err(
            Error::new(format!("{path} is larger than {LARGEST_MEGABYTES} MB"))
                .at(&Location::new(path, 1))
                .help("split the file, or name it in .dbtignore"),
        );
    }
    let text = str::from_utf8(&bytes).map_err(|fault| {
        let line = bytes[..fault.valid_up_to()]
            .split(|byte| *byte == b'\n')
            .count();
        Error::new(format!("{path} is not UTF-8 text"))
            .at(&Location::new(path, line as u32))
            .help("save it as UTF-8")
    })?;
    let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
    Ok(if text.contains('\r') {
        text.replace("\r\n", "\n").into()
    } else {
        text.into()
    })
}

/// Whether two streams hold the same lines, whatever ends them.
pub fn same_lines(one: impl Read, other: impl Read) -> io::Result<bool> {
    let (mut one, mut other) = (lines(one)?, lines(other)?);
    loop {
        match (one.next().transpose()?, other.next().transpose()?) {
            (None, None) => return Ok(true),
            (ours, theirs) if ours != theirs => return Ok(false),
            _ => {}
        }
    }
}

fn lines(source: impl Read) -> io::Result<impl Iterator<Item = io::Result<Vec<u8>>>> {
    let mut source = BufReader::new(source);
    if source.fill_buf()?.starts_with(BYTE_ORDER_MARK.as_bytes()) {
        source.consume(BYTE_ORDER_MARK.len());
    }
    Ok(source.split(b'\n').map(|line| {
        let mut line = line?;
        line.pop_if(|byte| *byte == b'\r');
        Ok(line)
    }))
}
