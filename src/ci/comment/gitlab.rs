//! A merge request's notes, through GitLab's REST API.

use http::Method;
use serde::Deserialize;
use serde_json::json;

use super::rest::Rest;
use super::{Comment, Failure, Host, required, written_by};
use crate::ci::job::variable;
use crate::error::Result;

pub struct GitLab {
    rest: Rest,
    /// The merge request's path in the API.
    path: String,
    /// The commit that was checked.
    head: String,
}

#[derive(Deserialize)]
struct Note {
    id: u64,
    body: Option<String>,
    author: Option<User>,
}

#[derive(Deserialize)]
struct User {
    id: u64,
}

#[derive(Deserialize)]
struct MergeRequest {
    sha: Option<String>,
}

impl GitLab {
    /// The job's own token can read notes, but not write them.
    pub const TOKEN: &str = "GITLAB_TOKEN";

    pub fn hosts_this_job() -> bool {
        variable("GITLAB_CI").is_some()
    }

    pub fn new(client: reqwest::Client, token: String, number: u64, head: &str) -> Result<Self> {
        // In a fork's pipeline, this is still the project that the merge request goes into.
        let project = required("CI_MERGE_REQUEST_PROJECT_ID")?;
        Ok(Self {
            rest: Rest::new("GitLab", client, &required("CI_API_V4_URL")?, token)?,
            path: format!("/projects/{project}/merge_requests/{number}"),
            head: head.to_owned(),
        })
    }
}

impl Host for GitLab {
    const MOST_BYTES: usize = 1_000_000;
    const ADVICE: &str = "GITLAB_TOKEN must be a project, group or personal access token with the scope `api` \
        and the role Reporter; the job's own token cannot comment";

    async fn comments(&self) -> Result<Vec<Comment>, Failure> {
        let mut comments = Vec::new();
        for page in 1.. {
            // Oldest first, so that a note which arrives meanwhile moves none to another page.
            let path = format!("{}/notes?sort=asc&per_page=100&page={page}", self.path);
            let (notes, headers) = self.rest.get_with_headers::<Vec<Note>>(&path).await?;
            comments.extend(notes.into_iter().map(|note| Comment {
                id: note.id.to_string(),
                body: note.body.unwrap_or_default(),
                author: note.author.map(|author| author.id.to_string()),
            }));
            // Notes that the token may not see are left out after paging, so a short page need not be the last.
            let next = headers.get("x-next-page");
            if next.is_none_or(|next| *next != (page + 1).to_string()) {
                break;
            }
        }
        Ok(comments)
    }

    async fn own(&self, comments: Vec<Comment>) -> Result<Vec<Comment>, Failure> {
        let user: User = self.rest.get("/user").await?;
        Ok(written_by(&user.id.to_string(), comments))
    }

    async fn is_current(&self) -> Result<bool, Failure> {
        let request: MergeRequest = self.rest.get(&self.path).await?;
        Ok(request.sha.is_none_or(|sha| sha == self.head))
    }

    async fn create(&self, body: &str) -> Result<(), Failure> {
        let path = format!("{}/notes", self.path);
        let note = json!({ "body": body });
        self.rest.write(Method::POST, &path, &note).await
    }

    async fn update(&self, id: &str, body: &str) -> Result<(), Failure> {
        let path = format!("{}/notes/{id}", self.path);
        let note = json!({ "body": body });
        self.rest.write(Method::PUT, &path, &note).await
    }
}
