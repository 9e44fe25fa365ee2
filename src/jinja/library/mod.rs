//! What every template can use: operators, filters, tests, Python's methods and dbt's `modules`.

mod access;
mod big_integer;
mod decimal;
mod filters;
mod format;
mod globals;
mod iterators;
mod json;
mod layout;
mod methods;
mod modules;
mod operators;
mod predicates;

pub(super) use access::slice;
pub(super) use filters::{filter, find_filter};
pub(super) use globals::{Namespace, global};
pub(super) use iterators::Stream;
pub use json::JsonStyle;
pub(super) use methods::{call_method, method_named};
pub use modules::modules;
pub(super) use operators::{compare, negate, operate};
pub(super) use predicates::{find_test, test};
