//! The report of a dbt job that has already run.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::Publish;
use crate::ci::Ci;
use crate::cli::options::{ChangeOptions, ProjectOptions};
use crate::cli::run::Task;
use crate::cli::workspace::Setup;
use crate::cli::{engine, folder};
use crate::engine::dbt::Saved;
use crate::error::{Error, Result};
use crate::files::Files;
use crate::git::Repository;
use crate::job::Cancel;
use crate::load::Loader;
use crate::project::{Invocation, Target};
use crate::report::{About, Policy, Report, Run};
use crate::scope::{Reason, Scope};

impl Publish {
    /// The artifacts are enough for the verdicts. Failing rows also need the project, its profile and dbt.
    pub(super) fn of_dbt_job(
        &self,
        folder: &Path,
        ci: &Ci,
        mut about: About,
        policy: Policy,
    ) -> Result<Report> {
        let saved = Saved::read(folder)?;
        let beside = ProjectOptions {
            project_dir: Some(folder.join("..")),
            ..self.project.clone()
        };
        let project = if self.project.project_dir.is_none()
            && folder::find(beside.project_dir.as_deref()).is_some()
        {
            &beside
        } else {
            &self.project
        };
        let target = project.target.clone().or(saved.target().map(str::to_owned));
        let project = ProjectOptions {
            target,
            ..project.clone()
        };
        let setup = Setup::read(
            &project,
            None,
            &ChangeOptions::default(),
            Task::Test {
                store_failures: false,
            },
        );

        let files = Files::work_tree(
            &folder::find(project.project_dir.as_deref()).unwrap_or_else(|| folder.to_owned()),
        )?;
        let adapter = saved.manifest["metadata"]["adapter_type"]
            .as_str()
            .unwrap_or_default()
            .to_owned();
        let unknown = || {
            Arc::new(Invocation {
                target: Target {
                    adapter,
                    ..Target::default()
                },
                started_at: jiff::Timestamp::now(),
                ..Invocation::default()
            })
        };
        let invocation = setup
            .as_ref()
            .map_or_else(|_| unknown(), |setup| setup.invocation.clone());
        let head = Loader::default().load_manifest(&saved.manifest, &files, invocation)?;

        let dbt = setup.and_then(|setup| {
            if ci.follows_another_run() {
                return Err(Error::new(
                    "the SQL in another workflow's artifacts is not run",
                ));
            }
            engine::find_dbt(&self.dbt, &setup, &Cancel::default())
        });
        let outcome = saved.outcome(&head, dbt, self.samples.rows.into())?;
        let ran = outcome
            .results
            .iter()
            .map(|result| (result.node, Reason::Selected));
        let (freshness, nodes) = ran.partition(|(id, _)| head.project[*id].source().is_some());
        let scope = Scope {
            nodes,
            freshness,
            ..Scope::default()
        };

        about.project = Some(head.project.name().to_owned());
        about.engine = Some("dbt".to_owned());
        about.rerun = "dbt test".to_owned();
        about.folder = Repository::open(files.root())
            .map(|repository| repository.prefix)
            .unwrap_or_default();
        let elapsed = outcome
            .results
            .iter()
            .map(|result| result.elapsed)
            .fold(Duration::ZERO, Duration::saturating_add);
        Ok(Report::new(
            about,
            &policy,
            Run {
                head: &head,
                base: None,
                scope: &scope,
                outcome,
                elapsed,
            },
        ))
    }
}
