//! The course of `check`, `test` and `freshness`: load, run an engine, and report whatever happens.

use std::path::{Path, PathBuf};
use std::time::Instant;

use super::options::{ChangeOptions, Engine, RunOptions};
use super::workspace::{Setup, Workspace};
use super::{engine, folder, interrupt, warn_error};
use crate::ci::Ci;
use crate::engine::dbt::Session;
use crate::error::{Context, Error, Result};
use crate::git::Repository;
use crate::job::{Cancel, Job, Mode, Options};
use crate::outcome::Outcome;
use crate::pipeline::{self, Pool};
use crate::report::{self, About, Audience, Policy, Report};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Task {
    Check { diff: bool, keep_schema: bool },
    Test { store_failures: bool },
    Freshness,
    Plan,
}

impl Task {
    pub fn builds(self) -> bool {
        matches!(self, Self::Check { .. } | Self::Plan)
    }

    fn mode(self) -> Mode {
        if self.builds() {
            Mode::Check
        } else {
            Mode::InPlace
        }
    }

    fn name(self) -> &'static str {
        if self.builds() {
            "check"
        } else {
            self.dbt_command()
        }
    }

    pub fn dbt_command(self) -> &'static str {
        match self {
            Self::Check { .. } | Self::Plan => "build",
            Self::Test { .. } => "test",
            Self::Freshness => "freshness",
        }
    }
}

pub struct Run {
    pub task: Task,
    pub change: ChangeOptions,
    pub options: RunOptions,
    pub ci: Ci,
}

/// What the report needs even if the run gets nowhere. It is filled in as the run learns more.
#[derive(Clone)]
struct Heading {
    about: About,
    policy: Policy,
    template: Option<String>,
}

impl Heading {
    fn fatal(&self, error: &Error) -> Report {
        Report::fatal(self.about.clone(), &self.policy, error)
    }
}

impl Run {
    /// Runs to the end, and writes, prints and publishes the report.
    pub fn finish(self) -> Report {
        let (mut heading, out) = (self.heading(), self.out());
        let cancel = interrupt::watch({
            let (heading, out) = (heading.clone(), out.clone());
            move || drop(deliver(heading.fatal(&Cancel::error()), &heading, &out))
        });
        let report = self
            .attempt(&mut heading, &out, &cancel)
            .unwrap_or_else(|error| {
                // The folder tells which comment is this project's.
                let repository = self
                    .folder()
                    .and_then(|folder| Repository::open(&folder).ok());
                heading.about.folder = repository
                    .map(|repository| repository.prefix)
                    .unwrap_or_default();
                heading.fatal(&error)
            });
        let report = deliver(report, &heading, &out);
        if !cancel.is_set() {
            self.ci.publish(
                &report,
                &self.options.report.publishing,
                heading.template.as_deref(),
                &out,
            );
        }
        report
    }

    fn heading(&self) -> Heading {
        let mut about = About {
            command: self.task.name().to_owned(),
            ..About::default()
        };
        self.ci.describe(&mut about);
        let options = &self.options.report;
        let audience = if options.show_values {
            Audience::Private
        } else {
            self.ci.audience()
        };
        let policy = Policy {
            fail_on: options.fail_on,
            audience,
        };
        Heading {
            about,
            policy,
            template: None,
        }
    }

    fn folder(&self) -> Option<PathBuf> {
        folder::find(self.options.project.project_dir.as_deref())
    }

    fn out(&self) -> PathBuf {
        let project = || self.folder().unwrap_or_default();
        self.options
            .report
            .out
            .clone()
            .unwrap_or_else(|| project().join("target/rowcall"))
    }

    fn attempt(&self, heading: &mut Heading, out: &Path, cancel: &Cancel) -> Result<Report> {
        let started = Instant::now();
        // Better to learn this now than after the work.
        std::fs::create_dir_all(out).context(format_args!(
            "cannot write the reports to {}",
            out.display()
        ))?;
        if let Some(path) = &self.options.report.template {
            let template = std::fs::read_to_string(path)
                .context(format_args!("cannot read {}", path.display()))?;
            heading
                .fatal(&Error::default())
                .markdown(Some(&template), usize::MAX)?;
            heading.template = Some(template);
        }
        let setup = Setup::read(
            &self.options.project,
            self.options.database.get(),
            &self.change,
            self.task,
        )?;
        let options = self.engine_options(&setup);

        let (workspace, mut outcome) =
            match engine::dbt_from_the_start(&self.options.engine, &setup)? {
                None => self.natively(&setup, &options, heading, cancel)?,
                Some(reason) => self.through_dbt(&setup, &options, heading, cancel, &reason)?,
            };
        outcome.notes.splice(0..0, workspace.notes.iter().cloned());
        let Workspace {
            head, base, scope, ..
        } = &workspace;
        warn_error::apply(&head.project, &mut outcome)?;
        let run = report::Run {
            head,
            base: base.as_ref(),
            scope,
            outcome,
            elapsed: started.elapsed(),
        };
        let report = Report::new(heading.about.clone(), &heading.policy, run);
        // The process is about to end, and freeing a large project node by node would show in its time.
        std::mem::forget(workspace);
        Ok(report)
    }

    fn natively(
        &self,
        setup: &Setup,
        options: &Options,
        heading: &mut Heading,
        cancel: &Cancel,
    ) -> Result<(Workspace, Outcome)> {
        // The connections open while the project loads.
        let endpoint = setup.warehouse.endpoint()?;
        let pool = endpoint.map(|endpoint| Pool::open(&endpoint, options));
        let workspace = self.load(setup, None, &mut heading.about)?;
        if self.options.engine.engine == Engine::Auto
            && let Some(reason) = engine::dbt_for_the_scope(&workspace, self.task.builds())
            && engine::find_dbt(&self.options.engine.dbt, setup, cancel).is_ok()
        {
            drop(pool);
            return self.through_dbt(setup, options, heading, cancel, &reason);
        }
        let outcome = self.work(&workspace, options, cancel, |job| {
            let Some(pool) = pool else {
                let server = setup
                    .warehouse
                    .embedded(&job.head.project, self.task.builds())?;
                let mut outcome = pipeline::run(job, Pool::open(&server.endpoint(), options))?;
                outcome.notes.insert(
                    0,
                    "This ran on a private, throwaway PostgreSQL, filled from the project's seeds."
                        .to_owned(),
                );
                return Ok(outcome);
            };
            pipeline::run(job, pool)
        })?;
        Ok((workspace, outcome))
    }

    fn through_dbt(
        &self,
        setup: &Setup,
        options: &Options,
        heading: &mut Heading,
        cancel: &Cancel,
        reason: &str,
    ) -> Result<(Workspace, Outcome)> {
        let session = Session::new(
            engine::find_dbt(&self.options.engine.dbt, setup, cancel)?,
            self.task.mode(),
            options.run_hooks,
        );
        let workspace = self.load(setup, Some(&session), &mut heading.about)?;
        let mut outcome = self.work(&workspace, options, cancel, |job| Ok(session.run(job)))?;
        outcome
            .notes
            .insert(0, format!("dbt ran the SQL, since {reason}."));
        Ok((workspace, outcome))
    }

    fn load(&self, setup: &Setup, dbt: Option<&Session>, about: &mut About) -> Result<Workspace> {
        about.engine = Some(if dbt.is_some() { "dbt" } else { "native" }.to_owned());
        let mut workspace = Workspace::load(
            setup,
            &self.change,
            &(&self.options.select).into(),
            &self.ci,
            dbt,
        )?;
        crate::logging::allow_words_of(&workspace.head.project);
        self.narrow(&mut workspace);
        self.describe(&workspace, about);
        Ok(workspace)
    }

    /// Hands the scope to an engine, unless it is empty.
    fn work(
        &self,
        workspace: &Workspace,
        options: &Options,
        cancel: &Cancel,
        engine: impl FnOnce(&Job) -> Result<Outcome>,
    ) -> Result<Outcome> {
        let Workspace {
            head, base, scope, ..
        } = workspace;
        if scope.nodes.is_empty() && scope.freshness.is_empty() {
            return Ok(Outcome::default());
        }
        let (mode, production, progress) = (
            self.task.mode(),
            workspace.production(),
            &*report::progress(head),
        );
        engine(&Job {
            mode,
            head,
            base: base.as_ref(),
            production,
            scope,
            options,
            progress,
            cancel,
        })
    }

    fn engine_options(&self, setup: &Setup) -> Options {
        let options = &self.options.engine;
        Options {
            threads: options
                .threads
                .map_or(setup.warehouse.target.threads, usize::from)
                .max(1),
            samples: self.options.report.samples.rows.into(),
            diff: matches!(self.task, Task::Check { diff: true, .. }),
            keep_schema: matches!(
                self.task,
                Task::Check {
                    keep_schema: true,
                    ..
                }
            ),
            fail_fast: options.fail_fast,
            writable_schemas: options.allow_writes.clone(),
            run_hooks: options.run_hooks,
            statement_timeout: options.statement_timeout,
            lock_timeout: options.lock_timeout,
        }
    }

    /// Takes out of the scope what this command does not do.
    fn narrow(&self, Workspace { head, scope, .. }: &mut Workspace) {
        match self.task {
            Task::Test { .. } => {
                scope.freshness.clear();
                scope.nodes.retain(|id, _| head.project[*id].is_test());
            }
            Task::Freshness => {
                scope.nodes.clear();
                scope.findings.clear();
            }
            Task::Check { .. } | Task::Plan => {}
        }
    }

    fn describe(&self, workspace: &Workspace, about: &mut About) {
        about.project = Some(workspace.head.project.name().to_owned());
        if let Some(repository) = &workspace.repository {
            about.folder.clone_from(&repository.prefix);
            about.head_commit = about.head_commit.take().or_else(|| repository.head.clone());
        }
        about.base_label = workspace
            .base_commit
            .as_ref()
            .map(|base| base.label.clone());
        about.base_commit = workspace
            .base_commit
            .as_ref()
            .map(|base| base.commit.clone());
        about.rerun = self.rerun(about);
    }

    /// The command that repeats this run from the repository's root, under the developer's own target.
    fn rerun(&self, about: &About) -> String {
        let mut words = vec!["rowcall", self.task.name()];
        match &about.base_label {
            Some(base) => words.extend(["--base", base]),
            None if self.task.builds() => words.push("--all"),
            None => {}
        }
        let project = &self.options.project;
        let given = [
            ("--project-dir", about.folder.strip_suffix('/')),
            (
                "--database",
                self.options
                    .database
                    .get()
                    .filter(|database| *database == "embedded"),
            ),
            (
                "--target",
                project.target.as_deref().filter(|_| !self.task.builds()),
            ),
        ];
        words.extend(
            given
                .into_iter()
                .filter_map(|(option, value)| Some([option, value?]))
                .flatten(),
        );
        let command = shlex::try_join(words).unwrap_or_default();
        // Variables may hold anything, so they are not repeated.
        if project.vars.is_some() {
            command + " --vars \"$VARS\""
        } else {
            command
        }
    }
}

/// Writes and prints a report. One that cannot be written gives way to a report of that.
fn deliver(report: Report, heading: &Heading, out: &Path) -> Report {
    let written = report.write(out, heading.template.as_deref());
    report.print();
    match written {
        Err(error) if report.exit_status() != 2 => {
            let report = heading.fatal(&error);
            report.print();
            // A template may have been the cause, and an older run's files must not stand in for this one's.
            report.write(out, None).ok();
            report
        }
        _ => report,
    }
}
