//! Values from Rust's types and from plain data, and back.

use std::sync::Arc;

use super::Value;
use crate::data::{Data, Map};
use crate::error::Result;
use crate::jinja::limits;

impl Value {
    /// A deep copy as plain data. Undefined becomes null, a tuple or set a list, and a key or an object its text.
    pub fn to_data(&self) -> Result<Data> {
        limits::descend(|| {
            limits::allocated(size_of::<Data>() + self.as_str().map_or(0, str::len));
            if let Some(pairs) = self.pairs() {
                let pairs = pairs
                    .iter()
                    .map(|(key, value)| Ok((key.to_string(), value.to_data()?)));
                return pairs.collect::<Result<Map>>().map(Data::from);
            }
            Ok(match self {
                Self::Undefined { .. } | Self::None => Data::Null,
                Self::Bool(flag) => Data::Bool(*flag),
                Self::Int(number) => Data::Int(*number),
                Self::Float(number) => Data::Float(*number),
                Self::Str(text) => Data::from(&**text),
                Self::Object(object) => object.to_data().unwrap_or_else(|| object.text().into()),
                items => Data::List(
                    items
                        .iterate()?
                        .iter()
                        .map(Self::to_data)
                        .collect::<Result<_>>()?,
                ),
            })
        })
    }
}

impl From<&Data> for Value {
    fn from(data: &Data) -> Self {
        match data {
            Data::Null => Self::None,
            Data::Bool(flag) => Self::Bool(*flag),
            Data::Int(number) => Self::Int(*number),
            Data::Float(number) => Self::Float(*number),
            Data::Str(text) => text.into(),
            Data::Date(date) => Self::date(*date),
            Data::DateTime(moment, offset) => Self::datetime(*moment, *offset),
            Data::List(items) => Self::list(items),
            Data::Map(map) => Self::from(&**map),
        }
    }
}

impl From<&Map> for Value {
    fn from(map: &Map) -> Self {
        Self::dict(map)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        let _ = limits::text_fits(text.len());
        limits::allocated(text.len() + size_of::<Self>());
        Self::Str(text.into())
    }
}

impl From<&String> for Value {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<Arc<str>> for Value {
    fn from(text: Arc<str>) -> Self {
        Self::Str(text)
    }
}

impl From<char> for Value {
    fn from(letter: char) -> Self {
        Self::from(&*letter.encode_utf8(&mut [0; 4]))
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Int(number)
    }
}

impl From<usize> for Value {
    fn from(count: usize) -> Self {
        Self::Int(i64::try_from(count).unwrap_or(i64::MAX))
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Self::Float(number)
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::None, Into::into)
    }
}
