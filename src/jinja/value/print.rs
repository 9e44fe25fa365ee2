//! Python's `str()` and `repr()` of a value.

use std::fmt;
use std::sync::Arc;

use super::Value;
use crate::data::print;
use crate::error::Result;
use crate::jinja::limits;

impl Value {
    /// Python's `repr()`.
    pub fn repr(&self) -> String {
        let mut out = String::new();
        if self.write_repr(&mut out, &mut Vec::new()).is_err() {
            return "...".into();
        }
        out
    }

    /// Python's `str()`, without copying a string.
    pub fn text(&self) -> Arc<str> {
        match self {
            Self::Str(text) => text.clone(),
            other => other.to_string().into(),
        }
    }

    /// Appends Python's `str()`, within the limit on a text's size.
    pub fn write(&self, out: &mut String) -> Result<()> {
        match self {
            Self::Undefined { .. } => {}
            Self::Str(text) => out.push_str(text),
            Self::Object(object) => out.push_str(&limits::descend(|| Ok(object.text()))?),
            other => other.write_repr(out, &mut Vec::new())?,
        }
        limits::text_fits(out.len())
    }

    /// `open` has the collections that are being printed, since one may contain itself.
    fn write_repr(&self, out: &mut String, open: &mut Vec<Option<usize>>) -> Result<()> {
        match self {
            Self::Undefined { .. } => out.push_str("Undefined"),
            Self::None => out.push_str("None"),
            Self::Bool(flag) => out.push_str(print::boolean(*flag)),
            Self::Int(number) => out.push_str(&number.to_string()),
            Self::Float(number) => out.push_str(&print::float(*number)),
            Self::Str(text) => {
                out.push_str(&limits::spend(text.len() / 16).map(|()| print::quoted(text))?)
            }
            Self::Object(object) => out.push_str(&limits::descend(|| Ok(object.repr()))?),
            Self::Set(members) if members.is_empty() => out.push_str("set()"),
            Self::Tuple(items) if items.len() == 1 => self.write_items("(", ",)", out, open)?,
            Self::Tuple(_) => self.write_items("(", ")", out, open)?,
            Self::List(_) => self.write_items("[", "]", out, open)?,
            Self::Dict(_) | Self::Set(_) => self.write_items("{", "}", out, open)?,
        }
        limits::text_fits(out.len())
    }

    fn write_items(
        &self,
        start: &str,
        end: &str,
        out: &mut String,
        open: &mut Vec<Option<usize>>,
    ) -> Result<()> {
        out.push_str(start);
        if open.contains(&self.address()) {
            out.push_str("...");
        } else {
            open.push(self.address());
            for (index, item) in self.iterate()?.iter().enumerate() {
                out.push_str(if index == 0 { "" } else { ", " });
                limits::descend(|| {
                    item.write_repr(out, open)?;
                    let Self::Dict(dict) = self else {
                        return Ok(());
                    };
                    out.push_str(": ");
                    dict.get(item).unwrap_or_default().write_repr(out, open)
                })?;
            }
            open.pop();
        }
        out.push_str(end);
        Ok(())
    }
}

/// Python's `str()`.
impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        out.write_str(if self.write(&mut text).is_ok() {
            &text
        } else {
            "..."
        })
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.repr())
    }
}
