//! The one comment that a project keeps up to date on a pull request.

use std::time::{Duration, Instant};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::api::{Api, Comment, Failure, FailureKind};
use super::event::Head;
use crate::ci::{CommentMode, Publishing};
use crate::error::Result;
use crate::report::Report;

/// GitHub takes 65,536 characters. Counting bytes is on the safe side.
const MOST_BYTES: usize = 65_000;
/// For a second try, should GitHub reject the first: any verdict is better than an earlier run's.
const FEW_BYTES: usize = 4_000;
const ATTEMPTS: u32 = 4;
/// Enough for one secondary rate limit. A primary one can last an hour, and is not waited for.
const PATIENCE: Duration = Duration::from_secs(90);
const WORKFLOW_AUTHOR: &str = "github-actions[bot]";

/// The pull request that a report is about.
pub struct Subject<'a> {
    pub number: u64,
    /// What was checked.
    pub head: Head,
    /// False when the number comes from a saved report, which a fork's author can write.
    pub trusted: bool,
    pub report: &'a Report,
}

pub struct Sticky<'a> {
    subject: Subject<'a>,
    template: Option<&'a str>,
    marker: String,
    /// Whether to post when there is no comment yet. One that is there is always brought up to date.
    worth_posting: bool,
}

impl<'a> Sticky<'a> {
    pub fn new(subject: Subject<'a>, how: &Publishing, template: Option<&'a str>) -> Self {
        let report = subject.report;
        // Not the project's name, which a run that cannot load the project does not know.
        let key = [
            &report.about.command,
            &report.about.folder,
            how.comment_key.as_deref().unwrap_or_default(),
        ];
        let key = key.map(|part| utf8_percent_encode(part, NON_ALPHANUMERIC).to_string());
        let worth_posting = match how.comment {
            CommentMode::Always => report.touches_project(),
            CommentMode::OnFailure | CommentMode::Off => report.exit_status() != 0,
        };
        Self {
            subject,
            template,
            marker: format!("<!-- rowcall:{} -->", key.join(":")),
            worth_posting,
        }
    }

    /// Each attempt starts by looking for the comment, since a write that seemed to fail may have happened.
    pub async fn keep(&self, api: &Api) -> Result<()> {
        let started = Instant::now();
        let (mut room, mut attempts) = (MOST_BYTES, 0);
        loop {
            let Err(Failure { kind, error }) = self.attempt(api, &self.body(room)?).await else {
                return Ok(());
            };
            attempts += 1;
            let wait = match kind {
                FailureKind::Passing => Duration::from_secs(attempts.into()),
                FailureKind::Limited(wait) => wait.max(Duration::from_secs(1)),
                FailureKind::Invalid if room == MOST_BYTES => {
                    room = FEW_BYTES;
                    Duration::ZERO
                }
                FailureKind::Invalid => return Err(error),
                FailureKind::Refused => {
                    return Err(error.help(
                        "the job needs `permissions: pull-requests: write`; pull requests from forks never get it, \
                         and need a `workflow_run` job with `rowcall report`",
                    ));
                }
            };
            if attempts == ATTEMPTS || wait > PATIENCE.saturating_sub(started.elapsed()) {
                return Err(error);
            }
            tokio::time::sleep(wait).await;
        }
    }

    fn body(&self, room: usize) -> Result<String> {
        let markdown = self
            .subject
            .report
            .markdown(self.template, room.saturating_sub(self.marker.len() + 1))?;
        Ok(format!("{}\n{markdown}", self.marker))
    }

    async fn attempt(&self, api: &Api, body: &str) -> Result<(), Failure> {
        let ours = self.find(api).await?;
        if ours.is_empty() && !self.worth_posting {
            return Ok(());
        }
        if !self.is_current(api).await? {
            eprintln!(
                "No comment: this commit is not, or no longer, the head of pull request {}.",
                self.subject.number
            );
            return Ok(());
        }
        if ours.is_empty() {
            api.create_comment(self.subject.number, body).await?;
        }
        // Two first runs at once can each post. Neither comment may then go stale.
        for comment in ours.iter().filter(|comment| comment.body != body) {
            api.update_comment(comment.id, body).await?;
        }
        Ok(())
    }

    /// Anyone can paste the marker, so the author must match too.
    async fn find(&self, api: &Api) -> Result<Vec<Comment>, Failure> {
        let mut marked = api.comments(self.subject.number).await?;
        marked.retain(|comment| comment.body.starts_with(&self.marker));
        if marked.is_empty() {
            return Ok(marked);
        }
        let author = match api.viewer().await {
            Ok(login) => login,
            Err(failure) if failure.kind == FailureKind::Refused => WORKFLOW_AUTHOR.to_owned(),
            Err(_) if marked.iter().any(|comment| is_by(comment, WORKFLOW_AUTHOR)) => {
                WORKFLOW_AUTHOR.to_owned()
            }
            Err(failure) => return Err(failure),
        };
        marked.retain(|comment| is_by(comment, &author));
        Ok(marked)
    }

    /// Whether what was checked is still the pull request's head.
    async fn is_current(&self, api: &Api) -> Result<bool, Failure> {
        let Subject {
            number,
            head,
            trusted,
            ..
        } = &self.subject;
        match api.pull_request(*number).await {
            // Anyone can push another's commit to a fork of their own, so the commit alone proves nothing.
            Ok(pull) => Ok(pull.head.sha == head.sha && (*trusted || pull.head.repo == head.repo)),
            // A token may be allowed to comment and yet not to read pull requests.
            Err(failure) if *trusted && failure.kind == FailureKind::Refused => Ok(true),
            Err(failure) => Err(failure),
        }
    }
}

/// GraphQL may name an app without the `[bot]` that REST adds.
fn is_by(comment: &Comment, author: &str) -> bool {
    let suffix = comment
        .user
        .as_ref()
        .and_then(|user| user.login.strip_prefix(author));
    matches!(suffix, Some("" | "[bot]"))
}
