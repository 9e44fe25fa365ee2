//! The methods of Python's basic types.

mod containers;
mod strings;

pub use containers::update;
pub use strings::{
    Side, capitalize, is_lower, is_space, is_upper, join, lines, pad, replace, strip,
};

use crate::error::Result;
use crate::jinja::{Args, Interpreter, Object, Value, limits};

/// The method's name, if the value has such a method.
pub fn method_named(value: &Value, name: &str) -> Option<&'static str> {
    let methods = match value {
        Value::Str(_) => strings::METHODS,
        Value::List(_) => containers::LIST_METHODS,
        Value::Tuple(_) => &["count", "index"],
        Value::Dict(_) => containers::DICT_METHODS,
        Value::Set(_) => containers::SET_METHODS,
        Value::Float(_) => &["is_integer"],
        Value::Object(object) => object.methods(),
        _ => &[],
    };
    methods.iter().copied().find(|method| *method == name)
}

/// `name` has come from `method_named`.
pub fn call_method(value: &Value, name: &str, args: Args, vm: &mut Interpreter) -> Result<Value> {
    match value {
        Value::Str(text) => {
            limits::spend(text.len() / 64).and_then(|()| strings::call(text, name, args))
        }
        Value::List(list) | Value::Tuple(list) => containers::call_list(list, name, args, vm),
        Value::Dict(dict) => containers::call_dict(dict, name, args),
        Value::Set(set) => containers::call_set(set, name, args),
        Value::Object(object) => object.call_method(name, args, vm),
        number => args
            .none(name)
            .and_then(|()| Ok((number.float()?.fract() == 0.0).into())),
    }
}

/// A method as a value, for when it is not called at once.
pub fn bound(value: &Value, name: &str) -> Option<Value> {
    method_named(value, name).map(|name| {
        Value::object(Method {
            receiver: value.clone(),
            name,
        })
    })
}

struct Method {
    receiver: Value,
    name: &'static str,
}

impl Object for Method {
    fn type_name(&self) -> &'static str {
        "method"
    }

    fn repr(&self) -> String {
        format!(
            "<built-in method {} of {} object>",
            self.name,
            self.receiver.type_name()
        )
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, args: Args, vm: &mut Interpreter) -> Result<Value> {
        limits::descend(|| call_method(&self.receiver, self.name, args, vm))
    }
}
