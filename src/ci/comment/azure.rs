//! The threads of a pull request in Azure Repos, through the REST API of Azure DevOps.

use http::Method;
use serde::Deserialize;
use serde_json::json;

use super::rest::Rest;
use super::{Comment, Failure, Host, required, written_by};
use crate::ci::job::variable;
use crate::error::Result;

/// Azure DevOps Server 2020 has this version, and so has everything since.
const VERSION: &str = "api-version=6.0";

pub struct Azure {
    rest: Rest,
    /// The pull request's path within the organization.
    path: String,
    /// The commit that was checked.
    head: String,
}

#[derive(Deserialize)]
struct Threads {
    value: Vec<Thread>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Thread {
    id: u64,
    #[serde(default)]
    is_deleted: bool,
    #[serde(default)]
    comments: Vec<ThreadComment>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ThreadComment {
    id: u64,
    #[serde(default)]
    is_deleted: bool,
    content: Option<String>,
    author: Option<Identity>,
}

#[derive(Deserialize)]
struct Identity {
    id: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ConnectionData {
    authenticated_user: Identity,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PullRequest {
    last_merge_source_commit: Option<Commit>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Commit {
    commit_id: String,
}

impl Azure {
    /// A step has it only if its `env` maps it.
    pub const TOKEN: &str = "SYSTEM_ACCESSTOKEN";

    /// A pipeline can also build a repository on GitHub or Bitbucket, whose pull requests are not in this API.
    pub fn hosts_this_job() -> bool {
        variable("TF_BUILD").is_some()
            && variable("BUILD_REPOSITORY_PROVIDER").is_none_or(|provider| provider == "TfsGit")
    }

    pub fn new(client: reqwest::Client, token: String, number: u64, head: &str) -> Result<Self> {
        let organization = required("SYSTEM_COLLECTIONURI")?;
        let project = required("SYSTEM_TEAMPROJECTID")?;
        let repository = required("BUILD_REPOSITORY_ID")?;
        Ok(Self {
            rest: Rest::new("Azure DevOps", client, &organization, token)?,
            path: format!("/{project}/_apis/git/repositories/{repository}/pullRequests/{number}"),
            head: head.to_owned(),
        })
    }
}

impl Host for Azure {
    const MOST_BYTES: usize = 150_000;
    const ADVICE: &str = "pass the step `SYSTEM_ACCESSTOKEN: $(System.AccessToken)`, and allow the project's \
        build service \"Contribute to pull requests\" in the repository's security settings";

    /// The API lists all threads in one answer.
    async fn comments(&self) -> Result<Vec<Comment>, Failure> {
        let path = format!("{}/threads?{VERSION}", self.path);
        let threads: Threads = self.rest.get(&path).await?;
        let mut comments = Vec::new();
        for thread in threads.value {
            for comment in thread.comments {
                if thread.is_deleted || comment.is_deleted {
                    continue;
                }
                comments.push(Comment {
                    id: format!("{}/comments/{}", thread.id, comment.id),
                    body: comment.content.unwrap_or_default(),
                    author: comment.author.and_then(|author| author.id),
                });
            }
        }
        Ok(comments)
    }

    async fn own(&self, comments: Vec<Comment>) -> Result<Vec<Comment>, Failure> {
        let data: ConnectionData = self.rest.get("/_apis/connectionData").await?;
        let author = data.authenticated_user.id.unwrap_or_default();
        Ok(written_by(&author, comments))
    }

    async fn is_current(&self) -> Result<bool, Failure> {
        let pull: PullRequest = self.rest.get(&format!("{}?{VERSION}", self.path)).await?;
        let head = pull.last_merge_source_commit;
        Ok(head.is_none_or(|head| head.commit_id == self.head))
    }

    /// The thread gets no status. An active one would have to be resolved before the merge, under a common policy.
    async fn create(&self, body: &str) -> Result<(), Failure> {
        let path = format!("{}/threads?{VERSION}", self.path);
        let comment = json!({ "parentCommentId": 0, "content": body, "commentType": 1 });
        let thread = json!({ "comments": [comment] });
        self.rest.write(Method::POST, &path, &thread).await
    }

    async fn update(&self, id: &str, body: &str) -> Result<(), Failure> {
        let path = format!("{}/threads/{id}?{VERSION}", self.path);
        let comment = json!({ "content": body });
        self.rest.write(Method::PATCH, &path, &comment).await
    }
}
