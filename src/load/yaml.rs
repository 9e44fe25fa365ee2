//! YAML as PyYAML reads it.

use crate::data::Data;
use crate::error::Result;

/// One document as plain data. `file` names it in errors.
pub fn parse_data(_text: &str, _file: &str) -> Result<Data> {
    todo!()
}
