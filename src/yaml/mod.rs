//! YAML as PyYAML reads it, with the line of every value.

mod compose;
mod scalar;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

pub use compose::{parse, parse_strictly};

use crate::data::{Data, Map};
use crate::error::Result;

/// A value and the line on which it starts. An alias shares its anchor's collection, so a clone is cheap.
#[derive(Clone, Debug, Default)]
pub struct Yaml {
    pub line: u32,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub enum Value {
    Scalar(Data),
    List(Arc<[Yaml]>),
    Map(Arc<Mapping>),
}

impl Default for Value {
    fn default() -> Self {
        Self::Scalar(Data::Null)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Mapping {
    /// In written order, after the keys that `<<` brings. A key that is not text stands as Python prints it.
    pub fields: IndexMap<String, Field, FxBuildHasher>,
    /// The fields that a repeat of their key replaced.
    pub discarded: Vec<(String, Field)>,
}

#[derive(Clone, Debug)]
pub struct Field {
    /// The key's line.
    pub line: u32,
    pub value: Yaml,
}

/// One document as plain data. `file` names it in errors.
pub fn parse_data(text: &str, file: &str) -> Result<Data> {
    Ok(parse(text, file)?.to_data())
}

impl Yaml {
    /// Plain data, as if all of it were written on one line.
    pub fn from_data(data: Data, line: u32) -> Self {
        let field = |(key, value)| {
            (
                key,
                Field {
                    line,
                    value: Self::from_data(value, line),
                },
            )
        };
        let value = match data {
            Data::List(items) => Value::List(
                items
                    .into_iter()
                    .map(|item| Self::from_data(item, line))
                    .collect(),
            ),
            Data::Map(map) => Value::Map(Arc::new(Mapping {
                fields: map.into_iter().map(field).collect(),
                discarded: Vec::new(),
            })),
            scalar => Value::Scalar(scalar),
        };
        Self { line, value }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Scalar(Data::Null))
    }

    pub fn as_scalar(&self) -> Option<&Data> {
        match &self.value {
            Value::Scalar(data) => Some(data),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        self.as_scalar()?.as_str()
    }

    pub fn as_map(&self) -> Option<&Mapping> {
        match &self.value {
            Value::Map(mapping) => Some(mapping),
            _ => None,
        }
    }

    /// The field under `key`, even if it is null.
    pub fn field(&self, key: &str) -> Option<&Field> {
        self.as_map()?.fields.get(key)
    }

    /// A mapping's fields; none for anything else.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &Field)> {
        self.as_map()
            .into_iter()
            .flat_map(|mapping| &mapping.fields)
            .map(|(key, field)| (key.as_str(), field))
    }

    /// The value under `key`, unless it is missing or null.
    pub fn get(&self, key: &str) -> Option<&Yaml> {
        self.field(key)
            .map(|field| &field.value)
            .filter(|value| !value.is_null())
    }

    /// A list's items; null as none; anything else as one item.
    pub fn items(&self) -> &[Yaml] {
        match &self.value {
            Value::Scalar(Data::Null) => &[],
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn to_data(&self) -> Data {
        match &self.value {
            Value::Scalar(data) => data.clone(),
            Value::List(items) => Data::List(items.iter().map(Self::to_data).collect()),
            Value::Map(_) => self.to_map().into(),
        }
    }

    /// A mapping as plain data; empty for anything else.
    pub fn to_map(&self) -> Map {
        self.fields()
            .map(|(key, field)| (key.to_owned(), field.value.to_data()))
            .collect()
    }
}
