//! Finds the commit that a change is compared with, and fetches what the clone lacks of it.

use super::Repository;
use crate::error::{Error, Result};

/// What the user or the CI system says about the base.
#[derive(Clone, Debug, PartialEq)]
pub enum BaseHint {
    /// The merge base of HEAD with this branch, tag or commit.
    MergeBase(String),
    /// Exactly this commit; `label` names it in reports.
    Commit { id: String, label: String },
    /// HEAD's first parent, if HEAD merges the commit `head` into `branch`; otherwise the merge base with the remote's `branch`.
    MergeParent { head: String, branch: String },
    /// The merge base with the default branch.
    DefaultBranch,
    /// A push, on a CI system that does not say which branch is the default one. On a topic branch, the merge base
    /// with the default branch; on that branch itself, the commit `before` the push, or else no base.
    Push {
        branch: Option<String>,
        before: Option<String>,
    },
}

#[derive(Clone, Debug)]
pub struct Base {
    pub commit: String,
    /// What a reviewer calls it, such as `main`.
    pub label: String,
}

impl Repository {
    /// The first hint that can be followed, fetching what a shallow clone lacks. `None` if the job is about no change
    /// in particular, so that everything is to be checked.
    pub fn base(&self, hints: &[BaseHint]) -> Result<Option<Base>> {
        if hints.is_empty() {
            return Ok(None);
        }
        if self.head.is_none() {
            return Err(Error::new(
                "the repository has no commit yet, so there is no base to compare with",
            )
            .help("pass --all to check the whole project"));
        }
        let mut first_problem = None;
        for hint in hints {
            match self.follow(hint) {
                Ok(base) => return Ok(base),
                Err(problem) => first_problem.get_or_insert(problem),
            };
        }
        Err(first_problem.unwrap_or_else(|| Error::new("cannot tell which revision is the base")).help(
            "name a branch, tag or commit with --base, fetch more history (`fetch-depth: 0` on GitHub), or pass --all",
        ))
    }

    /// Exactly this branch, tag or commit, fetched if need be.
    pub fn resolve(&self, name: &str) -> Result<String> {
        if name.len() >= 40 && name.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return self.commit(name);
        }
        self.obtain(name)
    }

    /// The message of this commit, or else of HEAD.
    pub fn message(&self, id: Option<&str>) -> Option<String> {
        let read = || {
            self.git.line([
                "log",
                "-1",
                "--format=%B",
                &self.commit(id.unwrap_or("HEAD"))?,
            ])
        };
        read()
            .inspect_err(|error| {
                tracing::debug!("cannot read the commit's message: {}", error.message)
            })
            .ok()
    }

    fn follow(&self, hint: &BaseHint) -> Result<Option<Base>> {
        let (commit, label) = match hint {
            BaseHint::MergeBase(name) => (self.named_base(name)?, name.clone()),
            BaseHint::Commit { id, label } => (self.commit(id)?, label.clone()),
            BaseHint::MergeParent { head, branch } => match self.parents()?.as_slice() {
                [first, second] if second == head => (self.commit(first)?, branch.clone()),
                _ => (self.remote_base(branch)?, branch.clone()),
            },
            BaseHint::DefaultBranch => {
                let name = self.default_branch()?;
                (
                    self.merge_base(&name)?,
                    name.strip_prefix("origin/").unwrap_or(&name).to_owned(),
                )
            }
            BaseHint::Push { branch, before } => {
                return self.base_of_push(branch.as_deref(), before.as_deref());
            }
        };
        Ok(Some(Base { commit, label }))
    }

    fn base_of_push(&self, branch: Option<&str>, before: Option<&str>) -> Result<Option<Base>> {
        // The remote knows best: a clone's `origin/HEAD` may be missing, or older than a change of the default.
        let default = match self.advertised_default() {
            Some(name) => name,
            None => self.default_branch()?,
        };
        let default = default.strip_prefix("origin/").unwrap_or(&default);
        if branch != Some(default) {
            let commit = self.remote_base(default)?;
            // Where the default branch holds all of HEAD, comparing the two would check nothing.
            if !self.is_head(&commit) {
                let label = default.to_owned();
                return Ok(Some(Base { commit, label }));
            }
        }
        let Some(before) = before else {
            return Ok(None);
        };
        Ok(Some(Base {
            commit: self.commit(before)?,
            label: branch.unwrap_or(default).to_owned(),
        }))
    }

    fn advertised_default(&self) -> Option<String> {
        let reply = self
            .git
            .line(["ls-remote", "--symref", "origin", "HEAD"])
            .inspect_err(|error| tracing::debug!("cannot ask the remote: {}", error.message))
            .ok()?;
        let name = reply.strip_prefix("ref: refs/heads/")?.split('\t').next()?;
        Some(format!("origin/{name}"))
    }

    /// Read from the commit itself, which names its parents even where a shallow clone lacks them.
    fn parents(&self) -> Result<Vec<String>> {
        let commit = self.git.line(["cat-file", "commit", "HEAD"])?;
        let header = commit.lines().take_while(|line| !line.is_empty());
        Ok(header
            .filter_map(|line| line.strip_prefix("parent "))
            .map(str::to_owned)
            .collect())
    }

    /// A local branch is the last resort: it may hold unpushed work, and some CI systems leave it at HEAD.
    fn default_branch(&self) -> Result<String> {
        self.first_of(&[
            "refs/remotes/origin/HEAD",
            "refs/remotes/origin/main",
            "refs/remotes/origin/master",
        ])
        .or_else(|| self.advertised_default())
        .or_else(|| self.first_of(&["refs/heads/main", "refs/heads/master"]))
        .ok_or_else(|| Error::new("cannot find the default branch"))
    }

    /// The short name of the first ref that exists, or of the one that it points to.
    fn first_of(&self, refs: &[&str]) -> Option<String> {
        let format = "--format=%(refname) %(if)%(symref)%(then)%(symref:lstrip=2)%(else)%(refname:lstrip=2)%(end)";
        let known = self
            .git
            .line(["for-each-ref", format].iter().chain(refs))
            .ok()?;
        let name_of = |wanted: &&str| {
            known
                .lines()
                .find_map(|line| line.strip_prefix(wanted)?.strip_prefix(' '))
        };
        refs.iter().find_map(name_of).map(str::to_owned)
    }

    /// Some CI systems move the local branch to the commit under test. Where it holds all of HEAD, the remote's is meant.
    fn named_base(&self, name: &str) -> Result<String> {
        let commit = self.merge_base(name)?;
        let tracking = format!("refs/remotes/origin/{name}");
        if self.is_head(&commit) && name != "HEAD" && self.lookup(&tracking).is_ok() {
            return self.merge_base(&format!("origin/{name}"));
        }
        Ok(commit)
    }

    /// The merge base with the remote's branch. The local one stands in only if it cannot hide the whole change.
    fn remote_base(&self, branch: &str) -> Result<String> {
        self.refresh(branch);
        self.merge_base(&format!("origin/{branch}"))
            .or_else(|problem| {
                self.merge_base(branch)
                    .ok()
                    .filter(|commit| !self.is_head(commit))
                    .ok_or(problem)
            })
    }

    /// An agent that reuses its checkout fetches only the commit to build, so its copy of another branch can be old.
    /// A job may have no right to fetch, and then that copy has to do.
    fn refresh(&self, branch: &str) {
        let tracking = format!("refs/remotes/origin/{branch}");
        if self.lookup(&tracking).is_ok()
            && let Err(error) = self.fetch(None, Some(&format!("+refs/heads/{branch}:{tracking}")))
        {
            tracing::debug!("cannot bring {tracking} up to date: {}", error.message);
        }
    }

    fn is_head(&self, commit: &str) -> bool {
        self.head.as_deref() == Some(commit)
    }

    fn commit(&self, id: &str) -> Result<String> {
        self.lookup(id).or_else(|_| {
            self.fetch(self.shallow.then_some("--depth=1"), Some(id))
                .map_err(|cause| missing(id, &cause))?;
            self.lookup(id)
        })
    }

    fn lookup(&self, name: &str) -> Result<String> {
        self.git.line([
            "rev-parse",
            "--verify",
            "--end-of-options",
            &format!("{name}^{{commit}}"),
        ])
    }

    fn merge_base(&self, name: &str) -> Result<String> {
        let common = |other: &str| {
            self.git
                .line(["merge-base", "--end-of-options", "HEAD", other])
        };
        if let Ok(commit) = common(name) {
            return Ok(commit);
        }
        let other = self.obtain(name)?;
        let steps: &[&str] = if self.shallow {
            &["--deepen=50", "--deepen=1000", "--unshallow"]
        } else {
            &[]
        };
        let mut steps = steps.iter();
        loop {
            if let Ok(commit) = common(&other) {
                return Ok(commit);
            }
            let step = steps.next().ok_or_else(|| {
                Error::new(format!("HEAD shares no history with the base `{name}`"))
            })?;
            self.fetch(Some(step), Some(&other)).map_err(|cause| {
                Error::new(format!(
                    "this shallow clone does not reach back to where HEAD left `{name}`; {cause}"
                ))
            })?;
        }
    }

    /// The commit that `name` means here or, failing that, on the remote.
    fn obtain(&self, name: &str) -> Result<String> {
        let branch = name
            .strip_prefix("origin/")
            .or(name.strip_prefix("refs/heads/"))
            .unwrap_or(name);
        let tracking = format!("refs/remotes/origin/{branch}");
        if let Ok(commit) = self.lookup(name).or_else(|_| self.lookup(&tracking)) {
            return Ok(commit);
        }
        let fetched = if name.contains(['~', '^']) {
            self.fetch(self.shallow.then_some("--deepen=50"), None)
                .and_then(|()| self.lookup(name))
        } else {
            self.fetch(
                self.shallow.then_some("--depth=50"),
                Some(&format!("+{branch}:{tracking}")),
            )
            .and_then(|()| self.lookup(&tracking))
        };
        fetched.map_err(|cause| missing(name, &cause))
    }

    fn fetch(&self, depth: Option<&str>, wanted: Option<&str>) -> Result<()> {
        let options = [
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-recurse-submodules",
            "--no-write-fetch-head",
        ];
        self.git
            .line(
                options
                    .into_iter()
                    .chain(depth)
                    .chain(["--end-of-options", "origin"])
                    .chain(wanted),
            )
            .map(drop)
    }
}

fn missing(name: &str, cause: &Error) -> Error {
    Error::new(format!(
        "the base `{name}` is not in this clone and cannot be fetched; {cause}"
    ))
}
