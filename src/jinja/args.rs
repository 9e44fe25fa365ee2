//! A call's arguments, and matching them to parameters as Python does.

use std::sync::Arc;

use super::value::Value;
use crate::error::{Error, Result};

#[derive(Clone, Debug, Default)]
pub struct Args {
    pub positional: Vec<Value>,
    pub keyword: Vec<(Arc<str>, Value)>,
}

impl Args {
    pub fn of(positional: impl IntoIterator<Item = Value>) -> Self {
        Self {
            positional: positional.into_iter().collect(),
            keyword: Vec::new(),
        }
    }

    /// Adds a keyword argument. A macro's `caller` is passed this way.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.keyword.push((name.into(), value.into()));
        self
    }

    /// Removes the first positional argument.
    pub fn shift(&mut self) -> Option<Value> {
        (!self.positional.is_empty()).then(|| self.positional.remove(0))
    }

    /// Removes a keyword argument.
    pub fn take(&mut self, name: &str) -> Option<Value> {
        let index = self.keyword.iter().position(|(key, _)| **key == *name)?;
        Some(self.keyword.remove(index).1)
    }

    /// Matches the arguments to the parameters of `function`: `let ([name], [default]) = args.bind("var", ["name"],
    /// ["default"])?`. Missing, surplus and unknown arguments are errors.
    pub fn bind<const REQUIRED: usize, const OPTIONAL: usize>(
        mut self,
        function: &str,
        required: [&str; REQUIRED],
        optional: [&str; OPTIONAL],
    ) -> Result<([Value; REQUIRED], [Option<Value>; OPTIONAL])> {
        let (most, given) = (REQUIRED + OPTIONAL, self.positional.len());
        if given > most {
            return Err(Error::new(format!(
                "`{function}` takes at most {most} argument(s), but got {given}"
            )));
        }
        let mut positional = std::mem::take(&mut self.positional).into_iter();
        let mut next = |name| positional.next().or_else(|| self.take(name));
        let (needed, extra) = (required.map(&mut next), optional.map(&mut next));
        if let Some((name, _)) = self.keyword.first() {
            return Err(unexpected_keyword(
                function,
                name,
                required.into_iter().chain(optional),
            ));
        }
        if let Some((name, _)) = required
            .iter()
            .zip(&needed)
            .find(|(_, value)| value.is_none())
        {
            return Err(Error::new(format!(
                "`{function}` needs the argument `{name}`"
            )));
        }
        Ok((needed.map(Option::unwrap_or_default), extra))
    }

    /// `bind` for a function whose parameters are all required.
    pub fn exactly<const COUNT: usize>(
        self,
        function: &str,
        names: [&str; COUNT],
    ) -> Result<[Value; COUNT]> {
        Ok(self.bind(function, names, [])?.0)
    }

    /// `bind` for a function whose parameters are all optional.
    pub fn optional<const COUNT: usize>(
        self,
        function: &str,
        names: [&str; COUNT],
    ) -> Result<[Option<Value>; COUNT]> {
        Ok(self.bind(function, [], names)?.1)
    }

    /// `bind` for a function without parameters.
    pub fn none(self, function: &str) -> Result<()> {
        self.bind(function, [], []).map(drop)
    }
}

/// The error for a keyword argument that is left over once every parameter has its value.
pub(super) fn unexpected_keyword<'a>(
    function: &str,
    name: &str,
    parameters: impl Iterator<Item = &'a str>,
) -> Error {
    let parameters: Vec<_> = parameters.collect();
    if parameters.contains(&name) {
        return Error::new(format!(
            "`{function}` got two values for the argument `{name}`"
        ));
    }
    let signature = format!("its signature is `{function}({})`", parameters.join(", "));
    Error::new(format!("`{function}` takes no keyword argument `{name}`"))
        .suggest(name, parameters, &signature)
}
