//! Attributes, items and slices.

use super::iterators::Range;
use super::methods;
use super::predicates::is_sequence;
use crate::error::{Error, Result};
use crate::jinja::{Value, limits};

impl Value {
    /// `value.name`, as a template sees it: a method or an attribute, or else an item.
    pub fn attribute(&self, name: &str) -> Option<Self> {
        self.own_attribute(name).or_else(|| match self {
            Self::Dict(dict) => dict.field(name),
            Self::Object(object) => object.item(&name.into()),
            _ => None,
        })
    }

    /// `value[key]`, as a template sees it: an item, or else a method or an attribute.
    pub fn item(&self, key: &Self) -> Option<Self> {
        let item = match self {
            Self::Dict(dict) => dict.get(key),
            Self::List(items) | Self::Tuple(items) => key
                .position_in(items.len())
                .and_then(|index| items.get(index)),
            Self::Str(text) => {
                let _ = limits::scan(text);
                key.position_in(text.chars().count())
                    .and_then(|index| text.chars().nth(index))
                    .map(Self::from)
            }
            Self::Object(object) => object.item(key),
            _ => None,
        };
        item.or_else(|| self.own_attribute(key.as_str()?))
    }

    pub(super) fn own_attribute(&self, name: &str) -> Option<Self> {
        methods::bound(self, name).or_else(|| match self {
            Self::Object(object) => object.attribute(name),
            _ => None,
        })
    }

    /// Where this index, which counts from the end if negative, falls among `length` items.
    pub fn position_in(&self, length: usize) -> Option<usize> {
        let index = self.as_int()?;
        let distance = usize::try_from(index.unsigned_abs()).ok()?;
        if index < 0 {
            length.checked_sub(distance)
        } else {
            (distance < length).then_some(distance)
        }
    }
}

/// `sequence[start:stop:step]`.
pub fn slice(sequence: &Value, bounds: [Value; 3]) -> Result<Value> {
    let refusal = || sequence.expected("a list or a string to slice");
    match sequence {
        Value::Undefined {
            absorbing: true, ..
        } => Ok(sequence.clone()),
        Value::Str(text) => {
            limits::spend(text.len() / 64)?;
            Ok(pick(&text.chars().collect::<Vec<_>>(), bounds)?
                .collect::<String>()
                .into())
        }
        Value::List(_) => Ok(Value::list(pick(&sequence.iterate()?, bounds)?)),
        Value::Object(_) if let Some(range) = sequence.downcast::<Range>() => Ok(Value::object(
            range.slice(positions(sequence.length().unwrap_or(0), bounds)?),
        )),
        Value::Object(object) if object.is_mapping() || !is_sequence(sequence) => Err(refusal()),
        Value::Tuple(_) | Value::Object(_) => Ok(Value::tuple(pick(&sequence.iterate()?, bounds)?)),
        _ => Err(refusal()),
    }
}

fn pick<T: Clone>(items: &[T], bounds: [Value; 3]) -> Result<impl Iterator<Item = T>> {
    Ok(positions(items.len(), bounds)?
        .numbers()
        .filter_map(|index| items.get(usize::try_from(index).ok()?).cloned()))
}

/// The positions that a slice picks among `length` items.
pub(super) fn positions(length: usize, [start, stop, step]: [Value; 3]) -> Result<Range> {
    let step = step.given().map_or(Ok(1), |step| step.integer())?;
    if step == 0 {
        return Err(Error::new("a slice's step cannot be zero"));
    }
    let length = length as i64;
    let (lowest, highest) = if step > 0 {
        (0, length)
    } else {
        (-1, length - 1)
    };
    let (first, last) = if step > 0 {
        (lowest, highest)
    } else {
        (highest, lowest)
    };
    let bound = |bound: Value, absent: i64| {
        let Some(bound) = bound.given() else {
            return Ok(absent);
        };
        bound
            .integer()
            .map(|index| if index < 0 { index + length } else { index }.clamp(lowest, highest))
    };
    Ok(Range {
        start: bound(start, first)?,
        stop: bound(stop, last)?,
        step,
    })
}
