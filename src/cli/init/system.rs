//! The CI systems for which `init` writes a job: which one a repository uses, and where that job's files go.

use std::path::Path;

use clap::ValueEnum;

use super::script;
use crate::ci::Workflow;
use crate::error::Result;
use crate::git::Git;

const GITLAB_FILE: &str = ".gitlab-ci.yml";

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum System {
    /// GitHub Actions
    Github,
    /// GitLab CI
    Gitlab,
    /// Azure Pipelines
    Azure,
}

/// A job's file, and what the team must do before it runs.
pub struct JobFile {
    /// From the repository's root.
    pub path: String,
    pub text: String,
    pub advice: Vec<String>,
}

impl System {
    /// By the host of `origin`, or else by the CI files that are there.
    pub fn of_repository(root: &Path) -> Self {
        // A repository need not have a remote.
        let origin = Git::new(root).line(["remote", "get-url", "origin"]);
        let origin = origin.unwrap_or_default().to_lowercase();
        let address = origin.split_once("://").map_or(&*origin, |(_, rest)| rest);
        let authority = address.split('/').next().unwrap_or_default();
        let host = authority.rsplit('@').next().unwrap_or_default();
        let host = host.split(':').next().unwrap_or_default();
        if host.contains("github") {
            Self::Github
        } else if host.ends_with("dev.azure.com") || host.ends_with("visualstudio.com") {
            Self::Azure
        } else if host.contains("gitlab") || root.join(GITLAB_FILE).exists() {
            Self::Gitlab
        } else if root.join("azure-pipelines.yml").exists() {
            Self::Azure
        } else {
            Self::Github
        }
    }

    /// The folder that holds the system's files.
    pub fn folder(self) -> &'static str {
        match self {
            Self::Github => ".github",
            Self::Gitlab => ".gitlab",
            Self::Azure => ".azure-pipelines",
        }
    }

    /// Ends the sentence "First add these ...".
    pub fn secrets_go(self) -> &'static str {
        match self {
            Self::Github => "secrets to the repository",
            Self::Gitlab => "CI/CD variables to the project, masked and not protected",
            Self::Azure => "secret variables to the pipeline",
        }
    }

    pub fn job(self, workflow: &Workflow, root: &Path) -> Result<JobFile> {
        let own_path = format!("{}/{}.yml", self.folder(), Workflow::name(workflow.folder));
        match self {
            Self::Github => Ok(JobFile {
                path: workflow.path(),
                text: workflow.text()?,
                advice: Vec::new(),
            }),
            Self::Gitlab => gitlab_job(workflow, root, own_path),
            Self::Azure => Ok(JobFile {
                text: script::azure(workflow)?,
                advice: vec![
                    format!(
                        "Make a pipeline from {own_path}. In Azure Repos, add it to the branch's policy as a build validation."
                    ),
                    "For the comment, let the project's build service contribute to pull requests."
                        .to_owned(),
                ],
                path: own_path,
            }),
        }
    }
}

/// GitLab reads one file. Where the team has that already, the job goes in another, for them to include.
fn gitlab_job(workflow: &Workflow, root: &Path, own_path: String) -> Result<JobFile> {
    let mut advice = vec![
        "For the comment, add the variable GITLAB_TOKEN: a project access token with the scope `api`.".to_owned(),
        "The job gets every variable that is not protected, so protect those that hold production's login.".to_owned(),
    ];
    let mut path = GITLAB_FILE.to_owned();
    if root.join(GITLAB_FILE).exists() {
        advice.insert(0, format!(
            "Add `include: [{{local: {own_path}}}]` to {GITLAB_FILE}. That file must have the stage `test`, \
             and a rule of its own that starts merge request pipelines."
        ));
        path = own_path;
    }
    Ok(JobFile {
        path,
        text: script::gitlab(workflow)?,
        advice,
    })
}
