//! What a check leaves out of tables that are too large to build: `--empty`, `--sample` and `--event-time-*`.
//!
//! The limits are part of the invocation, so base and head get the same ones. The renderer and dbt apply them to each
//! `ref` and `source`, and the warehouses to each copy of a production table.

mod aliases;
mod window;

use serde::{Deserialize, Serialize};

pub use aliases::fit_aliases;
pub use window::{Sample, Window, parse_moment};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RowLimits {
    /// Every input gives no rows.
    pub empty: bool,
    /// An input with an `event_time` gives only the rows in this window.
    pub sample: Option<Window>,
    /// A microbatch model builds only the batches that touch this window.
    pub event_time: Option<Window>,
}

/// The rows of a relation that are read under a limit.
#[derive(Clone, Debug, PartialEq)]
pub enum Rows {
    None,
    /// Those in which this column, as SQL, lies in the window.
    Within(String, Window),
}

impl Rows {
    pub fn condition(&self) -> String {
        match self {
            Self::None => "1 = 0".to_owned(),
            Self::Within(column, window) => window.condition(column),
        }
    }
}

impl RowLimits {
    /// Whether any rows may be left out. Equal rows then prove nothing about the whole tables.
    pub fn any(&self) -> bool {
        !self.is_none()
    }

    pub fn is_none(&self) -> bool {
        *self == Self::default()
    }

    /// Whether some rows are read and others are not.
    pub fn is_partial(&self) -> bool {
        self.any() && !self.empty
    }

    /// The window of a microbatch model's batches. As in dbt, a sample's comes first.
    pub fn batches(&self) -> Option<Window> {
        self.sample.or(self.event_time)
    }

    /// What a model or a snapshot reads of an input with this event time. `None` is all of it.
    pub fn of_input(&self, event_time: Option<String>) -> Option<Rows> {
        if self.empty {
            return Some(Rows::None);
        }
        Some(Rows::Within(event_time?, self.sample?))
    }

    /// What is copied of a production table with this event time. `None` is all of it.
    pub fn of_copy(&self, event_time: Option<String>) -> Option<Rows> {
        match event_time.zip(self.batches()) {
            Some((column, window)) if !self.empty => Some(Rows::Within(column, window)),
            _ => self.any().then_some(Rows::None),
        }
    }

    /// For the report's heading.
    pub fn phrase(&self) -> Option<String> {
        if self.empty {
            return Some("no rows were read (--empty)".to_owned());
        }
        if let Some(window) = self.sample {
            return Some(format!("only events {window} were read (--sample)"));
        }
        let window = self.event_time?;
        Some(format!("only microbatches {window} were built"))
    }
}
