//! The few calls that we make to GitHub, and what its refusals mean.
//!
//! These are octocrab's raw calls with small types of our own. Its typed `update_comment` sends POST where GitHub
//! documents PATCH, and its `Comment` cannot hold a deleted author.

use std::time::Duration;

use http::header::ACCEPT;
use http::{HeaderMap, StatusCode};
use octocrab::{Octocrab, Page};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::event::PullRequest;
use crate::ci::job::variable;
use crate::error::{Context, Error, Result};
use crate::http::root_cause;

pub struct Api {
    rest: Octocrab,
    /// Enterprise Server keeps GraphQL outside the REST prefix, and octocrab keeps a client within its prefix.
    graphql: Octocrab,
    /// `/repos/owner/name`
    repository: String,
}

#[derive(Deserialize)]
pub struct Comment {
    pub id: u64,
    #[serde(default)]
    pub body: String,
    pub user: Option<User>,
}

#[derive(Deserialize)]
pub struct User {
    pub login: String,
}

impl Api {
    pub fn new(client: reqwest::Client, token: &str) -> Result<Self> {
        // octocrab would panic on it.
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::new(
                "GITHUB_TOKEN holds characters that no token has",
            ));
        }
        let repository = variable("GITHUB_REPOSITORY")
            .ok_or_else(|| Error::new("GITHUB_REPOSITORY is not set"))?;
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
        })
    }

    /// Every comment on a pull request, oldest first.
    pub async fn comments(&self, number: u64) -> Result<Vec<Comment>, Failure> {
        let route = format!("{}/issues/{number}/comments?per_page=100", self.repository);
        let first: Page<Comment> = self.rest.get(route, None::<&()>).await?;
        Ok(self.rest.all_pages(first).await?)
    }

    pub async fn create_comment(&self, number: u64, body: &str) -> Result<IgnoredAny, Failure> {
        let route = format!("{}/issues/{number}/comments", self.repository);
        Ok(self
            .rest
            .post(route, Some(&json!({ "body": body })))
            .await?)
    }

    pub async fn update_comment(&self, id: u64, body: &str) -> Result<IgnoredAny, Failure> {
        let route = format!("{}/issues/comments/{id}", self.repository);
        Ok(self
            .rest
            .patch(route, Some(&json!({ "body": body })))
            .await?)
    }

    pub async fn pull_request(&self, number: u64) -> Result<PullRequest, Failure> {
        Ok(self
            .rest
            .get(format!("{}/pulls/{number}", self.repository), None::<&()>)
            .await?)
    }

    /// Whose token this is. REST will not tell an installation token, which is what a workflow has.
    pub async fn viewer(&self) -> Result<String, Failure> {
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

pub struct Failure {
    pub kind: FailureKind,
    pub error: Error,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FailureKind {
    /// GitHub or the network stumbled. A write may still have happened.
    Passing,
    /// A rate limit, which lifts after this long.
    Limited(Duration),
    /// GitHub will not take this content.
    Invalid,
    /// Asking again would change nothing.
    Refused,
}

impl From<octocrab::Error> for Failure {
    fn from(error: octocrab::Error) -> Self {
        match error {
            octocrab::Error::GitHub { source, .. } => {
                let kind = kind_of(
                    source.status_code,
                    &source.headers.unwrap_or_default(),
                    &source.message,
                );
                // A gateway's answer is a whole page of HTML.
                let message: String = source
                    .message
                    .chars()
                    .take_while(|letter| *letter != '\n')
                    .take(200)
                    .collect();
                Self {
                    kind,
                    error: Error::new(format!(
                        "GitHub answered {} ({message})",
                        source.status_code.as_u16()
                    )),
                }
            }
            octocrab::Error::Graphql { source, .. } => Self {
                kind: FailureKind::Refused,
                error: Error::new(source.to_string()),
            },
            other => Self {
                kind: FailureKind::Passing,
                error: root_cause(&other),
            },
        }
    }
}

fn kind_of(status: StatusCode, headers: &HeaderMap, message: &str) -> FailureKind {
    let number = |name| headers.get(name)?.to_str().ok()?.parse::<u64>().ok();
    let limited = |seconds| FailureKind::Limited(Duration::from_secs(seconds));
    match status.as_u16() {
        403 | 429 => match (
            number("retry-after"),
            number("x-ratelimit-remaining"),
            number("x-ratelimit-reset"),
        ) {
            (Some(seconds), ..) => limited(seconds),
            (None, Some(0), Some(reset)) => {
                limited(reset.saturating_sub(jiff::Timestamp::now().as_second().unsigned_abs()))
            }
            _ if status == StatusCode::TOO_MANY_REQUESTS || message.contains("rate limit") => {
                limited(60)
            }
            _ => FailureKind::Refused,
        },
        422 => FailureKind::Invalid,
        500.. => FailureKind::Passing,
        _ => FailureKind::Refused,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_limit_that_names_no_time_lasts_a_minute() {
        let (none, minute) = (
            HeaderMap::new(),
            FailureKind::Limited(Duration::from_secs(60)),
        );
        assert_eq!(kind_of(StatusCode::TOO_MANY_REQUESTS, &none, ""), minute);
        assert_eq!(
            kind_of(
                StatusCode::FORBIDDEN,
                &none,
                "You have exceeded a secondary rate limit"
            ),
            minute
        );
        assert_eq!(
            kind_of(StatusCode::FORBIDDEN, &none, "Resource not accessible"),
            FailureKind::Refused
        );
    }
}
