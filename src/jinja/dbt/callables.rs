//! The values that stand for the context's functions. They hold nothing of a render, and hand each call to its host.

use super::{adapter, config, functions, variables};
use crate::data::Data;
use crate::error::{Error, Result};
use crate::jinja::{Args, Interpreter, Object, Value};

pub const FUNCTIONS: &[&str] = &["ref", "source", "render", "load_result", "store_result", "store_raw_result"];
pub const FACADES: [Facade; 3] = [adapter::ADAPTER, config::CONFIG, variables::VAR];

pub fn callable(name: &str) -> Option<Value> {
    let function = FUNCTIONS.iter().chain(functions::FUNCTIONS).find(|function| **function == name);
    let facade = || FACADES.into_iter().find(|facade| facade.name == name).map(Value::object);
    function.map(|function| Value::hosted(function)).or_else(facade)
}

/// An object whose methods the host runs, under names such as `config.get`.
#[derive(Clone, Copy)]
pub struct Facade {
    pub name: &'static str,
    methods: &'static [&'static str],
}

impl Facade {
    pub const fn new(name: &'static str, methods: &'static [&'static str]) -> Self {
        Self { name, methods }
    }
}

impl Object for Facade {
    fn type_name(&self) -> &'static str {
        self.name
    }

    fn methods(&self) -> &'static [&'static str] {
        self.methods
    }

    fn call_method(&self, name: &str, args: Args, vm: &mut Interpreter) -> Result<Value> {
        vm.host().call(&[self.name, ".", name].concat(), args, vm)
    }

    fn is_callable(&self) -> bool {
        matches!(self.name, "config" | "var")
    }

    fn call(&self, args: Args, vm: &mut Interpreter) -> Result<Value> {
        if !self.is_callable() {
            return Err(Error::new(format!("`{}` cannot be called", self.name)));
        }
        vm.host().call(self.name, args, vm)
    }
}

/// `builtins`: the functions that a project's macros may have hidden.
pub struct Builtins;

impl Object for Builtins {
    fn type_name(&self) -> &'static str {
        "builtins"
    }

    fn attribute(&self, name: &str) -> Option<Value> {
        callable(name)
    }
}

/// A macro that a unit test has overridden.
pub struct Constant(Value);

impl Constant {
    pub fn of(value: &Data) -> Value {
        Value::object(Self(value.into()))
    }
}

impl Object for Constant {
    fn type_name(&self) -> &'static str {
        "macro"
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, _: Args, _: &mut Interpreter) -> Result<Value> {
        Ok(self.0.clone())
    }
}
