//! What a template names, known without running it.

use std::collections::BTreeSet;

use super::tree::{Argument, Expression};

/// What a template could use, whichever branches run.
#[derive(Debug, Default, PartialEq)]
pub struct Mentions {
    /// Each name that may not be a local, with the attributes that follow it: `var`, `dbt_utils.star`, `target.name`.
    pub names: BTreeSet<String>,
    /// Each call of such a name.
    pub calls: Vec<Call>,
}

#[derive(Debug, PartialEq)]
pub struct Call {
    /// Such as `var` or `adapter.dispatch`.
    pub name: String,
    /// Each argument's text, if it is a string literal. `*items` and `**pairs` count as one that is not.
    pub positional: Vec<Option<String>>,
    pub keyword: Vec<(String, Option<String>)>,
}

impl Call {
    pub(super) fn new(name: String, arguments: &[Argument]) -> Self {
        let literal = |expression: &Expression| match expression {
            Expression::Constant(value) => value.as_str().map(str::to_owned),
            _ => None,
        };
        let mut call = Self {
            name,
            positional: Vec::new(),
            keyword: Vec::new(),
        };
        for argument in arguments {
            match argument {
                Argument::Positional(value) => call.positional.push(literal(value)),
                Argument::Keyword(name, value) => {
                    call.keyword.push((name.to_string(), literal(value)))
                }
                Argument::Items(_) | Argument::Pairs(_) => call.positional.push(None),
            }
        }
        call
    }
}
