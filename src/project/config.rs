//! A node's effective config.

use std::sync::Arc;

use crate::data::{Data, Map};
use crate::error::Location;

/// The settings that the project gives a node, merged in dbt's order. dbt's defaults are not stored: the accessors supply them.
///
/// Hooks stand unrendered under `pre-hook` and `post-hook`, as lists of `{sql, transaction}`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config(pub Arc<Map>);

#[derive(Clone, Debug, PartialEq)]
pub struct Hook {
    /// Unrendered.
    pub sql: String,
    pub transaction: bool,
    pub location: Location,
}

impl Config {
    /// The setting, unless it is missing or null.
    pub fn get(&self, key: &str) -> Option<&Data> {
        self.0.get(key).filter(|value| **value != Data::Null)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get(key).map(Data::is_true)
    }

    /// A setting that takes one text or a list of them.
    pub fn texts(&self, key: &str) -> impl Iterator<Item = &str> {
        self.get(key)
            .into_iter()
            .flat_map(Data::items)
            .filter_map(Data::as_str)
    }

    pub fn only_warns(&self) -> bool {
        self.text("severity")
            .is_some_and(|severity| severity.eq_ignore_ascii_case("warn"))
    }

    pub fn fail_calc(&self) -> &str {
        self.text("fail_calc").unwrap_or("count(*)")
    }

    pub fn warn_if(&self) -> &str {
        self.text("warn_if").unwrap_or("!= 0")
    }

    pub fn error_if(&self) -> &str {
        self.text("error_if").unwrap_or("!= 0")
    }
}
