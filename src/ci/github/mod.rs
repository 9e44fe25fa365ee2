//! GitHub Actions: the event that started the job, and the ways to answer it.

mod event;

use self::event::Event;
use super::job::{Job, Push, branch_name, variable};
use crate::error::{Error, Result};
use crate::git::BaseHint;

pub struct GitHub {
    event_name: String,
    event: Event,
}

impl GitHub {
    pub fn detect() -> Option<Self> {
        variable("GITHUB_ACTIONS")?;
        Some(Self { event_name: variable("GITHUB_EVENT_NAME").unwrap_or_default(), event: Event::read() })
    }

    pub fn job(&self) -> Job {
        let pull_request = self.event.pull_request.as_ref();
        let head_commit = pull_request.map(|pull| pull.head.sha.clone()).or_else(|| variable("GITHUB_SHA"));
        let server = variable("GITHUB_SERVER_URL").unwrap_or_else(|| "https://github.com".into());
        let home = variable("GITHUB_REPOSITORY").map(|repository| format!("{server}/{repository}"));
        Job {
            base_hints: self.base_hints(),
            audience: self.event.repository.audience(),
            pull_request: pull_request.and_then(|pull| pull.number).or(pull_request.and(self.event.number)),
            file_url: home.as_ref().zip(head_commit.as_ref()).map(|(home, id)| format!("{home}/blob/{id}/")),
            run_url: home.zip(variable("GITHUB_RUN_ID")).map(|(home, id)| format!("{home}/actions/runs/{id}")),
            head_commit,
        }
    }

    /// These events check out the base branch, which would pass whatever the pull request does.
    pub fn require_the_change(&self) -> Result<()> {
        match self.event_name.as_str() {
            name @ ("pull_request_target" | "issue_comment") => {
                Err(Error::new(format!("the `{name}` event does not check out the pull request"))
                    .help("run on `pull_request`; to comment on forks, add a `workflow_run` job with `rowcall report`"))
            }
            _ => Ok(()),
        }
    }

    fn base_hints(&self) -> Vec<BaseHint> {
        let event = &self.event;
        if let Some(pull) = &event.pull_request {
            // `base.sha` can lag behind the commit that was merged into, so it is never used.
            return vec![BaseHint::MergeParent { head: pull.head.sha.clone(), branch: pull.base.branch.clone() }];
        }
        if let Some(group) = &event.merge_group {
            return vec![BaseHint::Commit { id: group.base_sha.clone(), label: branch_name(&group.base_ref) }];
        }
        if let Some(branch) = variable("GITHUB_BASE_REF") {
            return vec![BaseHint::MergeBase(branch)];
        }
        let reference = event.reference.clone().or_else(|| variable("GITHUB_REF"));
        Push {
            branch: reference.filter(|name| !name.starts_with("refs/tags/")).as_deref().map(branch_name),
            default_branch: event.repository.default_branch.clone(),
            before: event.before.clone(),
        }
        .base_hints()
    }
}
