//! What a report says of the change itself: the models in scope, their data, and findings about the tests.

use serde::{Deserialize, Serialize};

use super::Table;
use crate::error::Location;
use crate::scope::FindingKind;

/// A model, seed, snapshot or source that the change reaches.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Model {
    pub name: String,
    pub location: Location,
    /// Whether the change alters it directly.
    pub changed: bool,
    /// Why it is here: "SQL changed", "reads `orders`".
    pub reason: String,
    /// Those of its parents that the report lists.
    pub parents: Vec<String>,
    /// The exposures downstream of a changed model.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exposures: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<DataChange>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DataChange {
    pub rows_before: Option<u64>,
    pub rows_after: u64,
    pub columns_added: Vec<String>,
    pub columns_removed: Vec<String>,
    pub columns_retyped: Vec<Retyped>,
    pub diff: Option<Diff>,
    /// Why `--diff` gave no comparison.
    pub no_diff: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Retyped {
    pub name: String,
    pub before: String,
    pub after: String,
}

/// The rows of a changed model, compared by key.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Diff {
    pub key: Vec<String>,
    pub added: u64,
    pub removed: u64,
    pub changed: u64,
    /// The rows whose key is on both sides.
    pub compared: u64,
    /// Each column that changed, with the rows in which it did.
    pub columns: Vec<(String, u64)>,
    pub sample: Option<Table>,
}

/// Something about the change that a reviewer should know.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub kind: FindingKind,
    pub subject: String,
    /// One line, which names the subject.
    pub sentence: String,
    pub location: Option<Location>,
    pub fails_run: bool,
}
