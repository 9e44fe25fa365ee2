//! The operations of GitHub's API that rowcall uses, as its OpenAPI description has them, for pull request 7 of
//! acme/shop. Any other path, method or body is refused.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use url::Url;

use crate::support::{Call, Reply, Request, Web};

pub const TOKEN: &str = "ghs_madeUpForTheseTests";
pub const BOT: &str = "github-actions[bot]";

pub struct FakeGitHub {
    pub web: Web,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    /// Each comment's author, unless deleted, and body. Its id is its position, counted from 1.
    pub comments: Vec<(Option<String>, String)>,
    /// The pull request's head commit, and the id of the repository that holds it.
    pub head: (String, u64),
    /// Who the token is to REST, and to GraphQL if that answers.
    pub author: String,
    pub viewer: Option<String>,
    /// Whether it has the paths of Enterprise Server.
    pub enterprise: bool,
    faults: Vec<Fault>,
}

struct Fault {
    method: &'static str,
    reply: Reply,
    after_the_write: bool,
}

impl FakeGitHub {
    pub fn new() -> Self {
        let state = Arc::new(Mutex::new(State {
            author: BOT.into(),
            viewer: Some(BOT.into()),
            ..State::default()
        }));
        let shared = state.clone();
        Self {
            web: Web::serve(move |request| shared.lock().answer(request)),
            state,
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Gives a call the token, and this server's addresses.
    pub fn connect(&self, call: Call) -> Call {
        let (rest, graphql) = self.state().prefixes();
        call.env("GITHUB_TOKEN", TOKEN)
            .env("GITHUB_API_URL", format!("{}{rest}", self.web.url))
            .env("GITHUB_GRAPHQL_URL", format!("{}{graphql}", self.web.url))
    }

    /// Answers the next REST request of this method so, and does nothing else.
    pub fn refuse(&self, method: &'static str, reply: Reply) {
        self.state().faults.push(Fault {
            method,
            reply,
            after_the_write: false,
        });
    }

    /// Carries out the next REST request of this method, and then answers so.
    pub fn stumble_after(&self, method: &'static str, reply: Reply) {
        self.state().faults.push(Fault {
            method,
            reply,
            after_the_write: true,
        });
    }

    pub fn bodies(&self) -> Vec<String> {
        self.state()
            .comments
            .iter()
            .map(|(_, body)| body.clone())
            .collect()
    }

    #[track_caller]
    pub fn only_comment(&self) -> String {
        let mut bodies = self.bodies();
        assert_eq!(bodies.len(), 1, "{bodies:#?}");
        bodies.remove(0)
    }

    /// The method of each attempt to write a comment.
    pub fn writes(&self) -> Vec<String> {
        let writes =
            |request: &Request| request.method != "GET" && request.target.contains("/comments");
        self.web
            .requests()
            .into_iter()
            .filter(writes)
            .map(|request| request.method)
            .collect()
    }
}

pub fn problem(status: u16, message: &str) -> Reply {
    Reply::json(
        status,
        &json!({ "message": message, "documentation_url": "https://docs.github.com/rest" }),
    )
}

impl State {
    fn prefixes(&self) -> (&'static str, &'static str) {
        if self.enterprise {
            ("/api/v3", "/api/graphql")
        } else {
            ("", "/graphql")
        }
    }

    fn answer(&mut self, request: &Request) -> Reply {
        let origin = Url::parse(&format!("http://{}", request.header("host").unwrap())).unwrap();
        let url = origin.join(&request.target).unwrap();
        if request.header("user-agent").is_none()
            || request.header("authorization") != Some(&format!("Bearer {TOKEN}"))
        {
            return problem(401, "Bad credentials");
        }
        if (request.method.as_str(), url.path()) == ("POST", self.prefixes().1) {
            return match &self.viewer {
                Some(login) => {
                    Reply::json(200, &json!({ "data": { "viewer": { "login": login } } }))
                }
                None => Reply::json(
                    200,
                    &json!({ "errors": [{ "message": "Resource not accessible" }] }),
                ),
            };
        }
        let Some(due) = self
            .faults
            .iter()
            .position(|fault| fault.method == request.method)
        else {
            return self.rest(request, &url);
        };
        let fault = self.faults.remove(due);
        if fault.after_the_write {
            self.rest(request, &url);
        }
        fault.reply
    }

    fn rest(&mut self, request: &Request, url: &Url) -> Reply {
        let path = url
            .path()
            .strip_prefix(self.prefixes().0)
            .unwrap_or_default();
        let parts: Vec<_> = path.split('/').skip(1).collect();
        let body = request.json()["body"]
            .as_str()
            .filter(|body| body.chars().count() <= 65_536)
            .map(str::to_owned);
        match (request.method.as_str(), parts.as_slice(), body) {
            // Later pages are linked by the repository's id.
            ("GET", ["repos", "acme", "shop", "issues", "7", "comments"], _)
            | ("GET", ["repositories", "1", "issues", "7", "comments"], _) => self.page(url),
            ("GET", ["repos", "acme", "shop", "pulls", "7"], _) => {
                let head =
                    json!({ "ref": "pr", "sha": self.head.0, "repo": { "id": self.head.1 } });
                Reply::json(
                    200,
                    &json!({ "number": 7, "state": "open", "head": head, "base": { "ref": "main" } }),
                )
            }
            ("POST", ["repos", "acme", "shop", "issues", "7", "comments"], Some(body)) => {
                self.comments.push((Some(self.author.clone()), body));
                Reply::json(201, &self.comment(self.comments.len()))
            }
            ("PATCH", ["repos", "acme", "shop", "issues", "comments", id], Some(body)) => {
                let id: usize = id.parse().unwrap();
                self.comments[id - 1].1 = body;
                Reply::json(200, &self.comment(id))
            }
            ("POST" | "PATCH", _, None) => problem(422, "Validation Failed"),
            _ => problem(404, "Not Found"),
        }
    }

    fn page(&self, url: &Url) -> Reply {
        let query = |name| {
            url.query_pairs()
                .find(|pair| pair.0 == name)
                .map(|pair| pair.1.parse::<usize>().unwrap())
        };
        let (size, page) = (
            query("per_page").unwrap_or(30).min(100),
            query("page").unwrap_or(1),
        );
        let ids = (1..=self.comments.len()).skip((page - 1) * size).take(size);
        let reply = Reply::json(200, &ids.map(|id| self.comment(id)).collect());
        if page * size >= self.comments.len() {
            return reply;
        }
        let next = format!(
            "{}/repositories/1/issues/7/comments?per_page={size}&page={}",
            self.prefixes().0,
            page + 1
        );
        reply.header(
            "link",
            format!("<{}>; rel=\"next\"", url.join(&next).unwrap()),
        )
    }

    fn comment(&self, id: usize) -> Value {
        let (author, body) = &self.comments[id - 1];
        let (url, at) = (
            "https://git.example.com/acme/shop/pull/7",
            "2026-01-01T00:00:00Z",
        );
        json!({
            "id": id, "node_id": format!("IC_{id}"), "url": url, "html_url": url, "issue_url": url, "body": body,
            "user": author.as_ref().map(|login| json!({ "login": login, "id": 1 })), "created_at": at, "updated_at": at,
        })
    }
}
