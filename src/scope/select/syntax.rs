//! Reads a selection from the command line or from selectors.yml.

use std::cell::Cell;

use super::method::Method;
use crate::data::Data;
use crate::error::{Error, Location, Result};

/// Selectors may name each other to this depth. Deeper, one must be naming itself.
const DEEPEST_REFERENCE: usize = 16;
/// A few selectors that each name the next one often would otherwise take for ever to spell out.
const MOST_REFERENCES: usize = 1000;

/// Which tests come with the nodes that a selector matches.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Indirect {
    /// Those that read any of them.
    #[default]
    Eager,
    /// Those that read only them.
    Cautious,
    /// Those that read only them, their ancestors and sources.
    Buildable,
    Empty,
}

impl Indirect {
    pub fn parse(name: &str) -> Result<Self> {
        match name.to_ascii_lowercase().as_str() {
            "eager" => Ok(Self::Eager),
            "cautious" => Ok(Self::Cautious),
            "buildable" => Ok(Self::Buildable),
            "empty" => Ok(Self::Empty),
            _ => Err(
                Error::new(format!("`{name}` is not a kind of indirect selection"))
                    .help("use eager, cautious, buildable or empty"),
            ),
        }
    }
}

#[derive(Debug)]
pub enum Expression {
    Everything,
    Criterion(Criterion),
    /// The mode says which tests the combined parts bring, beyond those that each brings alone.
    Union(Vec<Expression>, Indirect),
    Intersection(Vec<Expression>, Indirect),
    Difference(Box<[Expression; 2]>),
    /// One word of the command line, which must match something.
    Typed(String, Box<Expression>),
}

/// One method with its graph operators, such as `2+tag:nightly+`.
#[derive(Debug)]
pub struct Criterion {
    pub method: Method,
    /// How many generations to add.
    pub parents: usize,
    pub children: usize,
    /// `@`: the descendants, and all that they need.
    pub childrens_parents: bool,
    pub indirect: Indirect,
}

pub struct Parser<'a> {
    /// The entries of selectors.yml.
    selectors: &'a [(Data, Location)],
    indirect: Indirect,
    references: Cell<usize>,
}

impl<'a> Parser<'a> {
    pub fn new(selectors: &'a [(Data, Location)], indirect: Indirect) -> Self {
        Self {
            selectors,
            indirect,
            references: Cell::new(0),
        }
    }

    /// The values of `--select` or `--exclude`: spaces unite, commas intersect.
    pub fn typed(&self, arguments: &[String]) -> Result<Expression> {
        let words = arguments
            .iter()
            .flat_map(|argument| argument.split_whitespace())
            .map(|word| {
                let parts = word
                    .split(',')
                    .map(|part| self.criterion(part, 0))
                    .collect::<Result<_>>()?;
                Ok(Expression::Typed(
                    word.to_owned(),
                    Box::new(Expression::Intersection(parts, self.indirect)),
                ))
            });
        Ok(Expression::Union(
            words.collect::<Result<_>>()?,
            self.indirect,
        ))
    }

    /// The selector that applies when the command line selects nothing.
    pub fn default_name(&self) -> Result<Option<&str>> {
        let is_default = |entry: &Data| {
            entry
                .get("default")
                .is_some_and(|flag| match flag.as_str() {
                    Some(text) => text.trim().eq_ignore_ascii_case("true"),
                    None => flag.is_true(),
                })
        };
        let mut defaults = self.selectors.iter().filter(|(entry, _)| is_default(entry));
        match (defaults.next(), defaults.next()) {
            (_, Some((_, at))) => {
                Err(Error::new("more than one selector has `default: true`").at(at))
            }
            (only, None) => Ok(only.and_then(|(entry, _)| name_of(entry))),
        }
    }

    pub fn named(&self, name: &str, depth: usize) -> Result<Expression> {
        let Some((entry, at)) = self
            .selectors
            .iter()
            .find(|(entry, _)| name_of(entry) == Some(name))
        else {
            let known = self
                .selectors
                .iter()
                .filter_map(|(entry, _)| name_of(entry));
            let problem = Error::new(format!("there is no selector named `{name}`"));
            return Err(problem.suggest(name, known, "define it in selectors.yml"));
        };
        self.references.update(|count| count + 1);
        let expression = match entry.get("definition") {
            _ if self.references.get() > MOST_REFERENCES => Err(Error::new(format!(
                "selectors name each other more than {MOST_REFERENCES} times"
            ))),
            _ if depth > DEEPEST_REFERENCE => Err(Error::new(format!(
                "the selector `{name}` is defined by itself"
            ))),
            Some(definition) => self.definition(definition, depth + 1),
            None => Err(Error::new(format!(
                "the selector `{name}` has no `definition`"
            ))),
        };
        expression.map_err(|problem| {
            if problem.trace.is_empty() {
                problem.at(at)
            } else {
                problem
            }
        })
    }

    fn criterion(&self, text: &str, depth: usize) -> Result<Expression> {
        let generations = |digits: &str| match digits {
            "" => Some(usize::MAX),
            _ => digits
                .bytes()
                .all(|byte| byte.is_ascii_digit())
                .then(|| digits.parse().unwrap_or(usize::MAX)),
        };
        let rest = text.strip_prefix('@').unwrap_or(text);
        let childrens_parents = rest.len() < text.len();
        let (parents, rest) = rest
            .split_once('+')
            .and_then(|(digits, rest)| Some((generations(digits)?, rest)))
            .unwrap_or((0, rest));
        let (children, rest) = rest
            .rsplit_once('+')
            .and_then(|(rest, digits)| Some((generations(digits)?, rest)))
            .unwrap_or((0, rest));
        if childrens_parents && children > 0 {
            return Err(
                Error::new(format!("`{text}` has both `@` and a closing `+`"))
                    .help("`@` includes descendants"),
            );
        }
        let is_method = |name: &str| {
            !name.is_empty()
                && name
                    .chars()
                    .all(|c| c.is_alphanumeric() || "_.".contains(c))
        };
        let method = match rest.split_once(':').filter(|(name, _)| is_method(name)) {
            Some(("selector", name)) if rest == text => return self.named(name, depth),
            Some((name, value)) => Method::new(name, value)?,
            None => Method::implied(rest)?,
        };
        Ok(Expression::Criterion(Criterion {
            method,
            parents,
            children,
            childrens_parents,
            indirect: self.indirect,
        }))
    }

    fn definition(&self, definition: &Data, depth: usize) -> Result<Expression> {
        if let Some(text) = definition.as_str() {
            return self.criterion(text, depth);
        }
        if let Some(parts) = definition.get("union") {
            return self.group(definition, parts, Expression::Union, depth);
        }
        if let Some(parts) = definition.get("intersection") {
            return self.group(definition, parts, Expression::Intersection, depth);
        }
        let only = definition
            .as_map()
            .filter(|map| map.len() == 1)
            .and_then(|map| map.first());
        let (name, value) = match (definition.get("method"), definition.get("value"), only) {
            (Some(name), Some(value), _) => (name.to_string(), value.to_string()),
            (None, None, Some((name, value))) => (name.clone(), value.to_string()),
            _ => {
                return Err(Error::new(format!(
                    "cannot read the selector definition {definition}"
                ))
                .help("give a `method` and a `value`, a `union` or an `intersection`"));
            }
        };
        let kept = if name == "selector" {
            self.named(&value, depth)?
        } else {
            self.spelled_out(definition, &name, &value)?
        };
        self.without(
            kept,
            definition.get("exclude").into_iter().flat_map(Data::items),
            depth,
        )
    }

    fn spelled_out(&self, definition: &Data, name: &str, value: &str) -> Result<Expression> {
        let flag = |key: &str| definition.get(key).is_some_and(Data::is_true);
        let generations = |key: &str| match definition
            .get(&format!("{key}_depth"))
            .filter(|depth| depth.is_true())
        {
            _ if !flag(key) => Ok(0),
            Some(depth) => depth
                .to_string()
                .parse()
                .map_err(|_| Error::new(format!("`{key}_depth` must be a whole number"))),
            None => Ok(usize::MAX),
        };
        let indirect = definition
            .get("indirect_selection")
            .map(|name| Indirect::parse(&name.to_string()));
        Ok(Expression::Criterion(Criterion {
            method: Method::new(name, value)?,
            parents: generations("parents")?,
            children: generations("children")?,
            childrens_parents: flag("childrens_parents"),
            indirect: indirect.unwrap_or(Ok(self.indirect))?,
        }))
    }

    fn group(
        &self,
        definition: &Data,
        parts: &Data,
        combine: fn(Vec<Expression>, Indirect) -> Expression,
        depth: usize,
    ) -> Result<Expression> {
        // dbt takes a part with `exclude` for nothing but an exclusion from the whole group.
        let (excluding, kept): (Vec<_>, Vec<_>) = parts
            .items()
            .iter()
            .partition(|part| part.get("exclude").is_some());
        let kept = kept
            .into_iter()
            .map(|part| self.definition(part, depth))
            .collect::<Result<_>>()?;
        let excluded = excluding
            .into_iter()
            .chain([definition])
            .filter_map(|part| part.get("exclude"));
        self.without(
            combine(kept, Indirect::Eager),
            excluded.flat_map(Data::items),
            depth,
        )
    }

    fn without<'d>(
        &self,
        kept: Expression,
        excluded: impl Iterator<Item = &'d Data>,
        depth: usize,
    ) -> Result<Expression> {
        let excluded: Vec<_> = excluded
            .map(|part| self.definition(part, depth))
            .collect::<Result<_>>()?;
        Ok(match excluded.is_empty() {
            true => kept,
            false => Expression::Difference(Box::new([
                kept,
                Expression::Union(excluded, Indirect::Eager),
            ])),
        })
    }
}

fn name_of(entry: &Data) -> Option<&str> {
    entry.get("name")?.as_str()
}
