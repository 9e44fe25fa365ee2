//! The protocol of every value that is not one of Python's basic types.

use std::any::Any;
use std::cmp::Ordering;

use super::Value;
use crate::data::Data;
use crate::error::{Error, Result};
use crate::jinja::{Args, Interpreter};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    Power,
}

/// An object cannot borrow. One that needs the project or the database asks `vm.host()` for it.
pub trait Object: Any + Send + Sync {
    /// The name of its class, for messages.
    fn type_name(&self) -> &'static str;

    /// `object.name`. Jinja falls back on `item`.
    fn attribute(&self, _name: &str) -> Option<Value> {
        None
    }

    /// `object[key]`. Jinja falls back on `attribute`.
    fn item(&self, _key: &Value) -> Option<Value> {
        None
    }

    /// The names that `call_method` answers to.
    fn methods(&self) -> &'static [&'static str] {
        &[]
    }

    /// Called only with one of `methods`.
    fn call_method(&self, name: &str, _args: Args, _vm: &mut Interpreter) -> Result<Value> {
        Err(Error::new(format!(
            "`{}` has no method `{name}`",
            self.type_name()
        )))
    }

    fn is_callable(&self) -> bool {
        false
    }

    fn call(&self, _args: Args, _vm: &mut Interpreter) -> Result<Value> {
        Err(Error::new(format!(
            "a value of type `{}` cannot be called",
            self.type_name()
        )))
    }

    /// Python's `repr()`.
    fn repr(&self) -> String {
        format!("<{}>", self.type_name())
    }

    /// Python's `str()`.
    fn text(&self) -> String {
        self.repr()
    }

    /// An object always equals itself, whatever this says.
    fn equals(&self, other: &Value) -> bool {
        self.compare(other) == Some(Ordering::Equal)
    }

    fn compare(&self, _other: &Value) -> Option<Ordering> {
        None
    }

    /// What a loop over it yields; for a mapping, its keys. Slices are taken from this too.
    fn iterate(&self) -> Option<Vec<Value>> {
        None
    }

    fn length(&self) -> Option<usize> {
        None
    }

    /// `value in object`, where that is not a search of `iterate`.
    fn contains(&self, _value: &Value) -> Option<bool> {
        None
    }

    fn is_true(&self) -> bool {
        self.length() != Some(0)
    }

    /// Whether it passes `is mapping`. Its pairs come from `iterate` and `item`.
    fn is_mapping(&self) -> bool {
        false
    }

    /// Its value, if it is a kind of number.
    fn number(&self) -> Option<f64> {
        None
    }

    /// `object + other` and its kin, or `other + object` if `reflected`.
    fn operate(
        &self,
        _operator: Operator,
        _other: &Value,
        _reflected: bool,
    ) -> Option<Result<Value>> {
        None
    }

    /// What it becomes in a config, where that is not its text.
    fn to_data(&self) -> Option<Data> {
        None
    }
}
