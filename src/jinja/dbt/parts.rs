//! A relation's `path` and its policies: one value each for the database, the schema and the identifier.

use crate::error::{Error, Result};
use crate::jinja::{Args, Interpreter, Object, Value};

pub const PARTS: [&str; 3] = ["database", "schema", "identifier"];

pub struct Parts {
    class: &'static str,
    values: [Value; 3],
}

impl Parts {
    pub fn policy(flags: [bool; 3]) -> Value {
        Value::object(Self {
            class: "Policy",
            values: flags.map(Value::from),
        })
    }

    pub fn path(names: [Option<String>; 3]) -> Value {
        Value::object(Self {
            class: "Path",
            values: names.map(Value::from),
        })
    }

    fn to_dict(&self) -> Value {
        Value::dict(PARTS.into_iter().zip(self.values.clone()))
    }

    fn part(&self, key: &Value) -> Result<Value> {
        self.item(key).ok_or_else(|| {
            Error::new(format!("`{key}` is not a part of a relation's name"))
                .help("use `database`, `schema` or `identifier`")
        })
    }
}

impl Object for Parts {
    fn type_name(&self) -> &'static str {
        self.class
    }

    fn item(&self, key: &Value) -> Option<Value> {
        let index = PARTS.iter().position(|part| key.as_str() == Some(part))?;
        Some(self.values[index].clone())
    }

    fn methods(&self) -> &'static [&'static str] {
        &["get", "get_part", "get_lowered_part", "to_dict"]
    }

    fn call_method(&self, name: &str, args: Args, _: &mut Interpreter) -> Result<Value> {
        if name == "to_dict" {
            return Ok(self.to_dict());
        }
        let ([key], [default]) = args.bind(name, ["key"], ["default"])?;
        match name {
            "get" => Ok(self.item(&key).or(default).into()),
            "get_part" => self.part(&key),
            _ => Ok(self.part(&key)?.as_str().map(str::to_lowercase).into()),
        }
    }

    fn repr(&self) -> String {
        let [database, schema, identifier] = &self.values;
        format!(
            "{}(database={database:?}, schema={schema:?}, identifier={identifier:?})",
            self.class
        )
    }

    fn equals(&self, other: &Value) -> bool {
        other
            .downcast::<Self>()
            .is_some_and(|other| other.values == self.values)
    }

    fn iterate(&self) -> Option<Vec<Value>> {
        Some(PARTS.map(Value::from).to_vec())
    }

    fn is_mapping(&self) -> bool {
        true
    }
}
