//! What every template can use: filters, tests, Python's methods and dbt's `modules`.

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::Offset;

use super::Value;
use crate::error::Result;

/// The options of Python's `json.dumps`.
#[derive(Clone, Copy, Debug, Default)]
pub struct JsonStyle {
    pub sort_keys: bool,
    pub indent: Option<usize>,
}

/// dbt's `modules`: `datetime`, `pytz`, `re` and `itertools`.
pub fn modules() -> Value {
    todo!()
}

impl Value {
    pub fn date(_date: Date) -> Self {
        todo!()
    }

    pub fn time(_time: Time) -> Self {
        todo!()
    }

    pub fn datetime(_moment: DateTime, _offset: Option<Offset>) -> Self {
        todo!()
    }

    pub fn timedelta(_duration: jiff::SignedDuration) -> Self {
        todo!()
    }

    /// Python's `Decimal(text)`.
    pub fn decimal(_text: &str) -> Option<Self> {
        todo!()
    }

    /// Python's `json.dumps`.
    pub fn to_json(&self, _style: JsonStyle) -> Result<String> {
        todo!()
    }

    /// `value.name`, as a template sees it.
    pub fn attribute(&self, _name: &str) -> Option<Self> {
        todo!()
    }

    /// `value[key]`, as a template sees it.
    pub fn item(&self, _key: &Self) -> Option<Self> {
        todo!()
    }
}
