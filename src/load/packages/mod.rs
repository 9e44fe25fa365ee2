//! Installs the packages that a revision lists and lacks.

use crate::data::Map;
use crate::error::Result;
use crate::files::Files;

/// The revision's files with every listed package under its `packages-install-path`.
///
/// The work tree's go into that folder. A base revision that lists other versions gets its own, outside the checkout.
pub fn install(_files: &Files, _vars: &Map) -> Result<Files> {
    todo!()
}

/// Whether the project in `folder` lists dbt_utils.
pub fn lists_dbt_utils(_files: &Files, _folder: &str, _vars: &Map) -> bool {
    todo!()
}
