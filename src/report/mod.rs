//! One serialisable report, from which every output and the exit status derive.

mod entry;
mod model;
mod verdict;
mod words;

use std::path::Path;
use std::time::Duration;

pub use entry::{Baseline, Cell, Detail, Entry, EntryKind, Heading, Mute, Problem, Table};
pub use model::{DataChange, Diff, Finding, Model, Retyped};
pub use verdict::{Counts, Verdict};

use crate::engine::Progress;
use crate::error::{Error, Result};
use crate::outcome::Outcome;
use crate::revision::Revision;
use crate::scope::Scope;

/// Everything in it is masked, and nothing is escaped: each format does that for itself.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Report {
    pub version: u32,
    #[serde(default)]
    pub verdict: Verdict,
    #[serde(default)]
    pub counts: Counts,
    pub about: About,
    #[serde(default)]
    pub seconds: f64,
    /// Why rowcall could not do its job.
    pub error: Option<Problem>,
    /// The most pressing first.
    pub results: Vec<Entry>,
    #[serde(default)]
    pub findings: Vec<Finding>,
    /// What a change reaches. Empty in a run with no base.
    #[serde(default)]
    pub models: Vec<Model>,
    /// Tested models that have no rows, so that their tests prove nothing.
    #[serde(default)]
    pub empty: Vec<String>,
    /// Sentences about the run as a whole.
    #[serde(default)]
    pub notes: Vec<String>,
    /// Doubts about the project's files.
    #[serde(default)]
    pub warnings: Vec<Problem>,
}

/// Facts about a run that hold whether or not it got anywhere.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct About {
    /// `check`, `test`, `freshness` or `report`.
    pub command: String,
    /// The dbt project's name, once it is known.
    pub project: Option<String>,
    /// The project's folder within its repository: empty, or ending in `/`.
    pub folder: String,
    /// `native` or `dbt`.
    pub engine: Option<String>,
    /// What a reviewer calls the base, such as `main`.
    pub base_label: Option<String>,
    pub base_commit: Option<String>,
    /// The pull request's own head, where CI checks out a merge of it.
    pub head_commit: Option<String>,
    pub pull_request: Option<u64>,
    /// A repository-relative path and `#L14` after this give a link to that line at the head commit.
    pub file_url: Option<String>,
    /// The CI job's page.
    pub run_url: Option<String>,
    /// The command that repeats this run locally, without any selection.
    pub rerun: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailOn {
    /// Any failing test
    #[default]
    Any,
    /// Any failing test, unless it fails on the same rows in the base
    New,
    /// Any test that fails or warns
    Warn,
}

/// Whether values from the database may be shown. Personal and secret ones never are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Audience {
    Private,
    Public,
    /// A CI system that does not say.
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub fail_on: FailOn,
    /// `Private` under `--show-values`.
    pub audience: Audience,
    /// Text that must appear in no output: passwords, tokens and `DBT_ENV_SECRET_*` values.
    pub secrets: Vec<String>,
}

/// A run that reached an engine.
pub struct Run<'a> {
    pub head: &'a Revision,
    pub base: Option<&'a Revision>,
    pub scope: &'a Scope,
    pub outcome: Outcome,
    pub elapsed: Duration,
}

impl Report {
    /// Labels, masks and weighs an outcome.
    pub fn new(_about: About, _policy: &Policy, _run: Run) -> Self {
        todo!()
    }

    /// The report of a run that could not do its job.
    pub fn fatal(about: About, _policy: &Policy, error: &Error) -> Self {
        let error = Problem { message: error.message.clone(), trace: error.trace.clone(), help: error.help.clone() };
        let mut report = Self { version: 1, about, error: Some(error), ..Self::default() };
        report.weigh();
        report
    }

    /// Reads a results.json, which may come from anyone.
    pub fn read(_path: &Path) -> Result<Self> {
        todo!()
    }

    /// Markdown of at most `most_bytes`, from the team's Handlebars template or the built-in one.
    pub fn markdown(&self, _template: Option<&str>, _most_bytes: usize) -> Result<String> {
        todo!()
    }

    /// Writes junit.xml, summary.md and results.json.
    pub fn write(&self, _folder: &Path, _template: Option<&str>) -> Result<()> {
        todo!()
    }

    /// Prints the verdict and the failing rows on standard output, and a fatal error on standard error.
    pub fn print(&self) {
        todo!()
    }
}

/// A progress bar on a terminal; plain lines elsewhere.
pub fn progress(_head: &Revision) -> Box<dyn Progress + '_> {
    todo!()
}

/// Text that is safe to print: no control characters, and nothing that a CI system takes for a command.
pub fn inert(_text: &str) -> String {
    todo!()
}
