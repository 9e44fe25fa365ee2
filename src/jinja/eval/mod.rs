//! Runs templates and macros.

use std::sync::Arc;

use super::{Args, Macro, Template, Value};
use crate::error::{Location, Result};

/// What a template sees beyond its own variables.
pub trait Host {
    /// The value of a name that is not a local. `range`, `dict`, `namespace`, `cycler`, `joiner` and `return` are
    /// supplied if this gives none. `vm.current_macro()` says who is asking.
    fn resolve(&self, name: &str, vm: &mut Interpreter) -> Result<Option<Value>>;

    /// Runs the function that `Value::hosted(name)` stands for.
    fn call(&self, name: &str, args: Args, vm: &mut Interpreter) -> Result<Value>;

    /// The run's fixed clock.
    fn now(&self) -> jiff::Timestamp;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// In the template itself, though not in the macros that it calls, undefined absorbs attributes, items and calls.
    Parse,
    Run,
}

/// The state of one render. Making one allocates nothing.
pub struct Interpreter<'host> {
    host: &'host dyn Host,
}

impl<'host> Interpreter<'host> {
    pub fn new(host: &'host dyn Host, _phase: Phase) -> Self {
        Self { host }
    }

    pub fn host(&self) -> &'host dyn Host {
        self.host
    }

    /// The macro whose text is running, if it is not the template's.
    pub fn current_macro(&self) -> Option<&Arc<Macro>> {
        todo!()
    }

    /// The line that is running.
    pub fn location(&self) -> Location {
        todo!()
    }

    /// The line of the template that is running, or that called the macros that are.
    pub fn outermost_location(&self) -> Location {
        todo!()
    }

    /// Renders a template whose text starts at `at`. A host's function may call this again.
    pub fn render(&mut self, _template: &Template, _at: &Location) -> Result<String> {
        todo!()
    }

    /// Renders as dbt does in YAML: a lone `{{ expression }}` keeps its type, and `as_bool` and its kin convert.
    pub fn render_native(&mut self, _template: &Template, _at: &Location) -> Result<Value> {
        todo!()
    }

    /// Calls a macro (`Value::from(Arc<Macro>)`) or any other callable value.
    pub fn call(&mut self, _callee: &Value, _args: Args) -> Result<Value> {
        todo!()
    }
}

impl Value {
    /// A function that the host runs.
    pub fn hosted(_name: &'static str) -> Self {
        todo!()
    }
}

impl From<Arc<Macro>> for Value {
    fn from(_definition: Arc<Macro>) -> Self {
        todo!()
    }
}
