//! What each CI system tells us, and what we tell it.

use std::path::Path;

use crate::git::BaseHint;
use crate::report::{About, Audience, Report};

/// The CI system that runs us, if there is one.
pub struct Ci {}

/// How a finished report is published.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Publishing {}

impl Ci {
    pub fn detect() -> Self {
        todo!()
    }

    /// Where the base is, best first. Outside CI, the default branch.
    pub fn base_hints(&self) -> Vec<BaseHint> {
        todo!()
    }

    /// Outside CI, `Private`.
    pub fn audience(&self) -> Audience {
        todo!()
    }

    /// Fills in the head commit, the pull request and the links.
    pub fn describe(&self, _about: &mut About) {
        todo!()
    }

    /// The comment, job summary, annotations, step outputs and webhook. Whatever fails is a printed warning.
    pub fn publish(&self, _report: &Report, _how: &Publishing, _template: Option<&str>, _out: &Path) {
        todo!()
    }
}
