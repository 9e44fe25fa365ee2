//! From files to a project: YAML, properties, config precedence, profiles and packages.

mod early;
pub mod packages;
pub mod profile;

use std::sync::Arc;

use crate::error::Result;
use crate::files::Files;
use crate::project::Invocation;
use crate::revision::Revision;

/// Loads revisions of one project, and parses once whatever they share. Shared between threads.
#[derive(Default)]
pub struct Loader {}

impl Loader {
    pub fn load(&self, _files: &Files, _invocation: Arc<Invocation>) -> Result<Revision> {
        todo!()
    }

    /// Whether anything loaded so far, the naming macros apart, names `target`. If not, another target changes only relations' names.
    pub fn depends_on_target(&self) -> bool {
        todo!()
    }
}
