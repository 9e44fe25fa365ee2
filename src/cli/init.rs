//! `rowcall init`: write the GitHub workflow for this repository.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use clap::Args;

use super::folder;
use crate::ci::Workflow;
use crate::error::{Context, Error, Result};
use crate::git::Repository;
use crate::report::inert;

#[derive(Args)]
pub struct Init {
    /// The folder that holds dbt_project.yml [default: this one, the nearest above, or the only one below]
    #[arg(
        long,
        env = "DBT_PROJECT_DIR",
        value_name = "DIR",
        hide_env_values = true
    )]
    project_dir: Option<PathBuf>,
}

impl Init {
    pub fn run(self) -> Result<()> {
        let project = self.project()?;
        let folder = Repository::open(&project)?.prefix;
        let root = project
            .ancestors()
            .nth(folder.matches('/').count())
            .unwrap_or(&project);
        let workflow = Workflow::new(&folder, committed_profile(&project).as_deref())?;
        create(&root.join(&workflow.path), &workflow.text)?;

        println!(
            "Wrote {}. Commit it, and the next pull request is checked.",
            inert(&workflow.path)
        );
        if !workflow.secrets.is_empty() {
            println!(
                "First add these secrets to the repository: {}.",
                workflow.secrets.join(", ")
            );
        }
        Ok(())
    }

    fn project(&self) -> Result<PathBuf> {
        let named = self.project_dir.as_deref();
        // People set up CI from the repository's root, wherever the project is.
        let only_below = || {
            let mut below = folder::projects_below();
            below
                .next()
                .filter(|_| named.is_none() && below.next().is_none())
        };
        let folder = folder::find(named)
            .or_else(only_below)
            .map_or_else(|| folder::require(named), Ok)?;
        folder
            .canonicalize()
            .context(format_args!("cannot read {}", folder.display()))
    }
}

/// A profile that git ignores will not be there in CI.
fn committed_profile(project: &Path) -> Option<String> {
    fs::read_to_string(folder::files_in(project, 1).find(|path| path.ends_with("profiles.yml"))?)
        .ok()
}

fn create(path: &Path, text: &str) -> Result<()> {
    let created = path
        .parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| File::create_new(path));
    match created {
        Err(error) if error.kind() == ErrorKind::AlreadyExists && path.exists() => {
            Err(Error::new(format!("{} exists already", path.display()))
                .help("edit it, or move it away and try again"))
        }
        created => created
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .context(format_args!("cannot write {}", path.display())),
    }
}
