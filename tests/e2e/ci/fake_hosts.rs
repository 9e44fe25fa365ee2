//! The operations of GitLab's and Azure DevOps's APIs that rowcall uses, for pull request 7. Any other path, method or
//! body is refused.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use url::Url;

use crate::support::{Call, Project, Reply, Request, Web};

pub const TOKEN: &str = "made-up-for-these-tests";
/// The id of the token's owner.
pub const BOT: u64 = 99;

#[derive(Clone, Copy, Debug)]
pub enum Service {
    GitLab,
    Azure,
}

impl Service {
    pub fn token_variable(self) -> &'static str {
        match self {
            Self::GitLab => "GITLAB_TOKEN",
            Self::Azure => "SYSTEM_ACCESSTOKEN",
        }
    }
}

pub struct FakeHost {
    pub web: Web,
    service: Service,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    /// Each comment's author and body. Its id is its position, counted from 1. One without a body is deleted.
    pub comments: Vec<(u64, Option<String>)>,
    pub head: String,
    /// What to answer the next request of a method, and whether to carry it out first.
    pub faults: Vec<(&'static str, Reply, bool)>,
}

impl FakeHost {
    pub fn new(service: Service) -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        Self {
            web: Web::serve(move |request| shared.lock().answer(service, request)),
            service,
            state,
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// A job for the commit that is checked out, which becomes the pull request's head.
    pub fn job(&self, project: &Project, arguments: &str) -> Call {
        let head = project.git("rev-parse HEAD");
        self.state().head = head.clone();
        let call = project
            .rowcall(arguments)
            .env(self.service.token_variable(), TOKEN);
        match self.service {
            Service::GitLab => call.envs([
                ("GITLAB_CI", "true"),
                ("CI_API_V4_URL", &format!("{}/api/v4", self.web.url)),
                ("CI_MERGE_REQUEST_PROJECT_ID", "5"),
                ("CI_MERGE_REQUEST_IID", "7"),
                ("CI_COMMIT_SHA", &head),
                ("CI_PROJECT_VISIBILITY", "private"),
            ]),
            Service::Azure => call.envs([
                ("TF_BUILD", "True"),
                ("SYSTEM_COLLECTIONURI", &format!("{}/acme/", self.web.url)),
                ("SYSTEM_TEAMPROJECTID", "data"),
                ("BUILD_REPOSITORY_PROVIDER", "TfsGit"),
                ("BUILD_REPOSITORY_ID", "shop"),
                ("SYSTEM_PULLREQUEST_PULLREQUESTID", "7"),
                ("SYSTEM_PULLREQUEST_SOURCECOMMITID", &head),
            ]),
        }
    }

    /// Answers the next request of this method so, and does nothing else.
    pub fn refuse(&self, method: &'static str, reply: Reply) {
        self.state().faults.push((method, reply, false));
    }

    /// The only comment of the token's owner that is not deleted.
    #[track_caller]
    pub fn own_comment(&self) -> String {
        let comments = self.state().comments.clone();
        let own = comments.into_iter().filter(|(author, _)| *author == BOT);
        let mut bodies: Vec<_> = own.filter_map(|(_, body)| body).collect();
        assert_eq!(bodies.len(), 1, "{bodies:#?}");
        bodies.remove(0)
    }

    pub fn writes(&self) -> usize {
        let requests = self.web.requests();
        requests.iter().filter(|it| it.method != "GET").count()
    }
}

pub fn problem(status: u16, message: &str) -> Reply {
    Reply::json(status, &json!({ "message": message }))
}

impl State {
    fn answer(&mut self, service: Service, request: &Request) -> Reply {
        let mut faults = self.faults.iter();
        let Some(due) = faults.position(|fault| fault.0 == request.method) else {
            return self.carry_out(service, request);
        };
        let (_, reply, after_the_write) = self.faults.remove(due);
        if after_the_write {
            self.carry_out(service, request);
        }
        reply
    }

    fn carry_out(&mut self, service: Service, request: &Request) -> Reply {
        let origin = Url::parse(&format!("http://{}", request.header("host").unwrap())).unwrap();
        let url = origin.join(&request.target).unwrap();
        let is_known = request.header("authorization") == Some(&format!("Bearer {TOKEN}"));
        match service {
            Service::GitLab if is_known => self.gitlab(request, &url),
            Service::GitLab => problem(401, "401 Unauthorized"),
            Service::Azure if is_known => self.azure(request, &url),
            Service::Azure => Reply::new(203, "<html>Sign in</html>"),
        }
    }

    fn gitlab(&mut self, request: &Request, url: &Url) -> Reply {
        if url.path() == "/api/v4/user" {
            return Reply::json(200, &json!({ "id": BOT, "username": "project_5_bot" }));
        }
        let Some(parts) = parts_after(url, "/api/v4/projects/5/merge_requests/7") else {
            return problem(404, "404 Not found");
        };
        match (request.method.as_str(), parts.as_slice()) {
            ("GET", []) => Reply::json(200, &json!({ "iid": 7, "sha": self.head })),
            ("GET", ["notes"]) => self.page_of_notes(url),
            ("POST", ["notes"]) => self.store(None, &request.json()["body"], 1_000_000),
            ("PUT", ["notes", id]) => self.store(Some(id), &request.json()["body"], 1_000_000),
            _ => problem(404, "404 Not found"),
        }
    }

    fn page_of_notes(&self, url: &Url) -> Reply {
        let size = query(url, "per_page").map_or(20, |size| size.parse().unwrap());
        let size: usize = size.min(100);
        let page: usize = query(url, "page").map_or(1, |page| page.parse().unwrap());
        let mut notes = Vec::new();
        for (index, (author, body)) in self.comments.iter().enumerate() {
            if body.is_some() {
                notes.push(json!({ "id": index + 1, "body": body, "author": { "id": author } }));
            }
        }
        if query(url, "sort").as_deref() != Some("asc") {
            notes.reverse();
        }
        let next = (page * size < notes.len()).then(|| (page + 1).to_string());
        let shown = notes.into_iter().skip((page - 1) * size).take(size);
        Reply::json(200, &shown.collect()).header("x-next-page", next.unwrap_or_default())
    }

    fn azure(&mut self, request: &Request, url: &Url) -> Reply {
        if url.path() == "/acme/_apis/connectionData" {
            let user = json!({ "id": BOT.to_string() });
            return Reply::json(200, &json!({ "authenticatedUser": user }));
        }
        if query(url, "api-version").is_none() {
            return problem(400, "No api-version was supplied");
        }
        let pull_request = "/acme/data/_apis/git/repositories/shop/pullRequests/7";
        let Some(parts) = parts_after(url, pull_request) else {
            return problem(404, "Not found");
        };
        let sent = request.json();
        match (request.method.as_str(), parts.as_slice()) {
            ("GET", []) => {
                let head = json!({ "commitId": self.head });
                Reply::json(200, &json!({ "lastMergeSourceCommit": head }))
            }
            ("GET", ["threads"]) => Reply::json(200, &self.threads()),
            ("POST", ["threads"]) => self.store(None, &sent["comments"][0]["content"], 150_000),
            ("PATCH", ["threads", id, "comments", "1"]) => {
                self.store(Some(id), &sent["content"], 150_000)
            }
            _ => problem(404, "Not found"),
        }
    }

    fn threads(&self) -> Value {
        let mut threads = Vec::new();
        for (index, (author, body)) in self.comments.iter().enumerate() {
            let comment = json!({
                "id": 1, "author": { "id": author.to_string() }, "content": body, "isDeleted": body.is_none(),
            });
            threads.push(
                json!({ "id": index + 1, "comments": [comment], "isDeleted": body.is_none() }),
            );
        }
        json!({ "count": threads.len(), "value": threads })
    }

    fn store(&mut self, id: Option<&str>, body: &Value, longest: usize) -> Reply {
        let Some(body) = body.as_str().filter(|it| it.chars().count() <= longest) else {
            return problem(400, "The comment is missing or too long");
        };
        let comment = (BOT, Some(body.trim_end().to_owned()));
        match id.map(|id| &mut self.comments[id.parse::<usize>().unwrap() - 1]) {
            Some((BOT, Some(text))) => *text = body.trim_end().to_owned(),
            Some(_) => return problem(403, "Only its author can edit a comment"),
            None => self.comments.push(comment),
        }
        Reply::json(200, &json!({}))
    }
}

fn parts_after<'a>(url: &'a Url, prefix: &str) -> Option<Vec<&'a str>> {
    let rest = url.path().strip_prefix(prefix)?;
    Some(rest.split('/').skip(1).collect())
}

fn query(url: &Url, name: &str) -> Option<String> {
    let (_, value) = url.query_pairs().find(|pair| pair.0 == name)?;
    Some(value.into_owned())
}
