//! A pull request's comments, through GitHub's API.
//!
//! These are octocrab's raw calls with small types of our own. Its typed `update_comment` sends POST where GitHub
//! documents PATCH, and its `Comment` cannot hold a deleted author.

use http::header::ACCEPT;
use octocrab::{Octocrab, Page};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::event::{Head, PullRequest};
use crate::ci::comment::{Comment, Failure, FailureKind, Host, required};
use crate::ci::job::variable;
use crate::error::{Context, Error, Result};

const WORKFLOW_AUTHOR: &str = "github-actions[bot]";

/// The pull request that a report is about.
pub struct Subject {
    pub number: u64,
    /// What was checked.
    pub head: Head,
    /// False when the number comes from a saved report, which a fork's author can write.
    pub trusted: bool,
}

pub struct Api {
    rest: Octocrab,
    /// Enterprise Server keeps GraphQL outside the REST prefix, and octocrab keeps a client within its prefix.
    graphql: Octocrab,
    /// `/repos/owner/name`
    repository: String,
    subject: Subject,
}

#[derive(Deserialize)]
struct IssueComment {
    id: u64,
    #[serde(default)]
    body: String,
    user: Option<User>,
}

#[derive(Deserialize)]
struct User {
    login: String,
}

impl Api {
    pub fn new(client: reqwest::Client, token: &str, subject: Subject) -> Result<Self> {
        let repository = required("GITHUB_REPOSITORY")?;
        let rest = variable("GITHUB_API_URL").unwrap_or_else(|| "https://api.github.com".into());
        let graphql = variable("GITHUB_GRAPHQL_URL");
        let graphql = graphql
            .as_ref()
            .map_or(rest.trim_end_matches("/v3"), |url| {
                url.trim_end_matches("/graphql")
            });
        let connect = |url: &str| {
            let builder = Octocrab::builder().personal_token(token.to_owned());
            let builder = builder
                .add_header(ACCEPT, "application/vnd.github+json".to_owned())
                .base_uri(url);
            builder
                .and_then(|it| it.build_with_reqwest(client.clone()))
                .context(format_args!("cannot use {url}"))
        };
        Ok(Self {
            rest: connect(&rest)?,
            graphql: connect(graphql)?,
            repository: format!("/repos/{repository}"),
            subject,
        })
    }

    fn comments_route(&self) -> String {
        format!(
            "{}/issues/{}/comments",
            self.repository, self.subject.number
        )
    }

    /// Whose token this is. REST will not tell an installation token, which is what a workflow has.
    async fn viewer(&self) -> Result<String, Failure> {
        #[derive(Deserialize)]
        struct Answer {
            viewer: User,
        }
        let answer: Answer = self
            .graphql
            .graphql(&json!({ "query": "{ viewer { login } }" }))
            .await?;
        Ok(answer.viewer.login)
    }
}

impl Host for Api {
    const MOST_BYTES: usize = 65_000;
    const ADVICE: &str = "the job needs `permissions: pull-requests: write`; pull requests from forks never get it, \
        and need a `workflow_run` job with `rowcall report`";

    async fn comments(&self) -> Result<Vec<Comment>, Failure> {
        let route = format!("{}?per_page=100", self.comments_route());
        let first: Page<IssueComment> = self.rest.get(route, None::<&()>).await?;
        let all = self.rest.all_pages(first).await?;
        let comments = all.into_iter().map(|comment| Comment {
            id: comment.id.to_string(),
            body: comment.body,
            author: comment.user.map(|user| user.login),
        });
        Ok(comments.collect())
    }

    async fn own(&self, mut comments: Vec<Comment>) -> Result<Vec<Comment>, Failure> {
        let author = match self.viewer().await {
            Ok(login) => login,
            Err(failure) if failure.kind == FailureKind::Refused => WORKFLOW_AUTHOR.to_owned(),
            Err(_) if comments.iter().any(|it| is_by(it, WORKFLOW_AUTHOR)) => {
                WORKFLOW_AUTHOR.to_owned()
            }
            Err(failure) => return Err(failure),
        };
        comments.retain(|comment| is_by(comment, &author));
        Ok(comments)
    }

    async fn is_current(&self) -> Result<bool, Failure> {
        let Subject {
            number,
            head,
            trusted,
        } = &self.subject;
        let route = format!("{}/pulls/{number}", self.repository);
        let answer = self.rest.get::<PullRequest, _, ()>(route, None).await;
        match answer.map_err(Failure::from) {
            // Anyone can push another's commit to a fork of their own, so the commit alone proves nothing.
            Ok(pull) => Ok(pull.head.sha == head.sha && (*trusted || pull.head.repo == head.repo)),
            // A token may be allowed to comment and yet not to read pull requests.
            Err(failure) if *trusted && failure.kind == FailureKind::Refused => Ok(true),
            Err(failure) => Err(failure),
        }
    }

    async fn create(&self, body: &str) -> Result<(), Failure> {
        let comment = json!({ "body": body });
        let _: IgnoredAny = self
            .rest
            .post(self.comments_route(), Some(&comment))
            .await?;
        Ok(())
    }

    async fn update(&self, id: &str, body: &str) -> Result<(), Failure> {
        let route = format!("{}/issues/comments/{id}", self.repository);
        let comment = json!({ "body": body });
        let _: IgnoredAny = self.rest.patch(route, Some(&comment)).await?;
        Ok(())
    }
}

/// GraphQL may name an app without the `[bot]` that REST adds.
fn is_by(comment: &Comment, author: &str) -> bool {
    let login = comment.author.as_deref();
    let suffix = login.and_then(|login| login.strip_prefix(author));
    matches!(suffix, Some("" | "[bot]"))
}

impl From<octocrab::Error> for Failure {
    fn from(error: octocrab::Error) -> Self {
        match error {
            octocrab::Error::GitHub { source, .. } => Self::answered(
                "GitHub",
                source.status_code,
                &source.headers.unwrap_or_default(),
                &source.message,
            ),
            octocrab::Error::Graphql { source, .. } => Self {
                kind: FailureKind::Refused,
                error: Error::new(source.to_string()),
            },
            other => Self::transient(&other),
        }
    }
}
