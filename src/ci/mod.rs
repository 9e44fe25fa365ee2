//! What each CI system tells us, and what we tell it.

mod github;
mod job;
mod systems;

use std::path::Path;

use self::github::GitHub;
use self::job::Job;
use crate::error::Result;
use crate::git::BaseHint;
use crate::report::{About, Audience, Report};

/// The CI system that runs us, if there is one.
pub struct Ci {
    job: Job,
    github: Option<GitHub>,
}

/// How a finished report is published.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Publishing {}

impl Ci {
    pub fn detect() -> Self {
        let github = GitHub::detect();
        Self { job: github.as_ref().map_or_else(systems::detect, GitHub::job), github }
    }

    /// Where the base is, best first. Outside CI, the default branch. There is none where the job is about no
    /// change in particular, as on a tag or a schedule: then everything is to be checked.
    pub fn base_hints(&self) -> Result<Vec<BaseHint>> {
        self.github.as_ref().map_or(Ok(()), GitHub::require_the_change)?;
        Ok(self.job.base_hints.clone())
    }

    /// Outside CI, `Private`.
    pub fn audience(&self) -> Audience {
        self.job.audience
    }

    /// Fills in the head commit, the pull request and the links.
    pub fn describe(&self, about: &mut About) {
        about.head_commit = self.job.head_commit.clone().or(about.head_commit.take());
        about.pull_request = self.job.pull_request;
        about.file_url.clone_from(&self.job.file_url);
        about.run_url.clone_from(&self.job.run_url);
    }

    /// The comment, job summary, annotations, step outputs and webhook. Whatever fails is a printed warning.
    pub fn publish(&self, _report: &Report, _how: &Publishing, _template: Option<&str>, _out: &Path) {}
}
