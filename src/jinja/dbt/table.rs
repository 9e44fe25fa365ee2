//! A query's result, shaped like the agate table that dbt gives.

use std::sync::Arc;

use super::QueryResult;
use super::cell::{CellType, cell};
use crate::error::{Error, Result};
use crate::jinja::{Args, Interpreter, Object, Value};

pub fn from_result(result: QueryResult) -> Value {
    let (names, types): (Vec<_>, Vec<_>) = result.columns.into_iter().unzip();
    let typed = |row: Vec<Option<String>>| {
        row.iter()
            .zip(&types)
            .map(|(text, kind)| text.as_ref().map(|text| cell(text, kind)).into())
            .collect()
    };
    // A name that comes again is numbered.
    let distinct = names.iter().enumerate().map(|(index, name)| {
        match names[..index]
            .iter()
            .filter(|earlier| *earlier == name)
            .count()
        {
            0 => Value::from(name),
            repeats => format!("{name}_{}", repeats + 1).into(),
        }
    });
    Table::value(
        distinct.collect(),
        result.rows.into_iter().map(typed).collect(),
    )
}

struct Table {
    names: Arc<[Value]>,
    /// Each is a `Sequence`.
    rows: Arc<[Value]>,
}

impl Table {
    fn value(names: Arc<[Value]>, rows: Vec<Arc<[Value]>>) -> Value {
        let row = |values| {
            Value::object(Sequence {
                values,
                keys: names.clone(),
                name: None,
            })
        };
        Value::object(Self {
            rows: rows.into_iter().map(row).collect(),
            names,
        })
    }

    fn cells(&self) -> impl Iterator<Item = &Arc<[Value]>> {
        self.rows
            .iter()
            .filter_map(|row| Some(&row.downcast::<Sequence>()?.values))
    }

    fn column(&self, index: usize) -> Value {
        let values = self.cells().map(|row| row[index].clone()).collect();
        Value::object(Sequence {
            values,
            keys: Arc::default(),
            name: Some(self.names[index].clone()),
        })
    }

    fn select(&self, names: Vec<Value>) -> Result<Value> {
        let position = |name| self.names.iter().position(|own| own == name);
        let find = |name| {
            position(name).ok_or_else(|| Error::new(format!("the result has no column `{name}`")))
        };
        let indexes = names.iter().map(find).collect::<Result<Vec<_>>>()?;
        let rows = self
            .cells()
            .map(|row| indexes.iter().map(|&index| row[index].clone()).collect())
            .collect();
        Ok(Self::value(names.into(), rows))
    }
}

impl Object for Table {
    fn type_name(&self) -> &'static str {
        "agate.Table"
    }

    fn attribute(&self, name: &str) -> Option<Value> {
        let sequence = |values, keys| {
            Value::object(Sequence {
                values,
                keys,
                name: None,
            })
        };
        match name {
            "column_names" => Some(Value::tuple(self.names.iter().cloned())),
            "column_types" => Some(Value::tuple(
                (0..self.names.len()).map(|index| self.column(index).attribute("data_type")),
            )),
            "rows" => Some(sequence(self.rows.clone(), Arc::default())),
            "columns" => Some(sequence(
                (0..self.names.len())
                    .map(|index| self.column(index))
                    .collect(),
                self.names.clone(),
            )),
            _ => None,
        }
    }

    fn item(&self, key: &Value) -> Option<Value> {
        self.rows.get(key.position_in(self.rows.len())?).cloned()
    }

    fn methods(&self) -> &'static [&'static str] {
        &[
            "select",
            "limit",
            "rename",
            "print_table",
            "print_csv",
            "print_json",
            "print_structure",
        ]
    }

    fn call_method(&self, method: &str, args: Args, _: &mut Interpreter) -> Result<Value> {
        match method {
            "select" => {
                let [key] = args.exactly(method, ["key"])?;
                self.select(if key.as_str().is_some() {
                    vec![key]
                } else {
                    key.iterate()?
                })
            }
            "limit" => {
                let count = usize::try_from(args.exactly(method, ["start_or_stop"])?[0].integer()?)
                    .unwrap_or_default();
                Ok(Self::value(
                    self.names.clone(),
                    self.cells().take(count).cloned().collect(),
                ))
            }
            "rename" => {
                let [new] = args.exactly(method, ["column_names"])?;
                let renamed = |(index, old): (usize, &Value)| match new {
                    Value::Dict(ref names) => names.get(old).unwrap_or_else(|| old.clone()),
                    _ => new.item(&index.into()).unwrap_or_else(|| old.clone()),
                };
                Ok(Self::value(
                    self.names.iter().enumerate().map(renamed).collect(),
                    self.cells().cloned().collect(),
                ))
            }
            _ => Ok(Value::None),
        }
    }

    fn iterate(&self) -> Option<Vec<Value>> {
        Some(self.rows.to_vec())
    }

    fn length(&self) -> Option<usize> {
        Some(self.rows.len())
    }
}

/// A row, a column, or a table's rows or columns: values that are found by position, and perhaps by key.
struct Sequence {
    values: Arc<[Value]>,
    keys: Arc<[Value]>,
    /// A column's.
    name: Option<Value>,
}

impl Object for Sequence {
    fn type_name(&self) -> &'static str {
        "agate.MappedSequence"
    }

    fn attribute(&self, name: &str) -> Option<Value> {
        let own = self.name.clone()?;
        match name {
            "name" => Some(own),
            "data_type" => Some(Value::object(CellType::of(&self.values))),
            _ => None,
        }
    }

    fn item(&self, key: &Value) -> Option<Value> {
        let by_key = || self.keys.iter().position(|own| own == key);
        self.values
            .get(key.position_in(self.values.len()).or_else(by_key)?)
            .cloned()
    }

    fn methods(&self) -> &'static [&'static str] {
        &[
            "values",
            "keys",
            "items",
            "dict",
            "get",
            "values_distinct",
            "values_without_nulls",
        ]
    }

    fn call_method(&self, method: &str, args: Args, _: &mut Interpreter) -> Result<Value> {
        let (keys, values) = (self.keys.iter().cloned(), self.values.iter().cloned());
        Ok(match method {
            "values" => Value::tuple(values),
            "keys" => Value::tuple(keys),
            "items" => Value::tuple(
                keys.zip(values)
                    .map(|(key, value)| Value::tuple([key, value])),
            ),
            "dict" => Value::dict(keys.zip(values)),
            "values_distinct" => Value::tuple(Value::set(values)?.iterate()?),
            "values_without_nulls" => Value::tuple(values.filter_map(Value::given)),
            _ => {
                let ([key], [default]) = args.bind(method, ["key"], ["default"])?;
                self.item(&key).or(default).into()
            }
        })
    }

    fn repr(&self) -> String {
        format!(
            "<{}: {}>",
            self.type_name(),
            Value::tuple(self.values.iter().cloned())
        )
    }

    fn equals(&self, other: &Value) -> bool {
        other.as_str().is_none() && other.iterate().is_ok_and(|items| *items == *self.values)
    }

    fn iterate(&self) -> Option<Vec<Value>> {
        Some(self.values.to_vec())
    }

    fn length(&self) -> Option<usize> {
        Some(self.values.len())
    }
}
