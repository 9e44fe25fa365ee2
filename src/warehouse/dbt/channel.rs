//! Requests to the Python process: waiting for each one, answering its questions, and stopping it.

use std::sync::Arc;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use super::Installation;
use super::message::without_frame;
use super::process::{Question, Reply, Worker};
use crate::error::{Error, ErrorKind, Result};
use crate::job::Cancel;
use crate::limits::fit_aliases;
use crate::sql::dialect;

const POLL: Duration = Duration::from_millis(25);
/// How long a request that was told to stop may take to do so.
const STOPPING_TIME: Duration = Duration::from_secs(2);

/// When a request is stopped.
#[derive(Clone, Copy, Default)]
pub struct Limits<'a> {
    pub cancel: Option<&'a Cancel>,
    /// How long dbt may be busy with one statement.
    pub statement: Option<Duration>,
}

/// One worker's line to dbt.
pub struct Channel {
    installation: Arc<Installation>,
    worker: Worker,
}

impl Channel {
    pub(super) fn new(installation: Arc<Installation>) -> Self {
        Self {
            worker: Worker::new(&installation.process),
            installation,
        }
    }

    /// Runs a Python function, and gives its result. `answer` is called for each question that it asks.
    pub fn request<T: DeserializeOwned>(
        &mut self,
        operation: &str,
        arguments: &Json,
        limits: Limits,
        answer: &dyn Fn(Question) -> Result<Json>,
    ) -> Result<T> {
        if limits.cancel.is_some_and(Cancel::is_set) {
            return Err(Cancel::error());
        }
        self.worker.request(operation, arguments);
        let mut last_heard = Instant::now();
        let mut refusal = None;
        loop {
            match self.worker.receive(POLL) {
                Ok(Reply::Result(result)) => {
                    return serde_json::from_value(result)
                        .map_err(|error| self.installation.mismatch(&error.to_string()));
                }
                Ok(Reply::Error {
                    message,
                    mismatch: true,
                }) => return Err(self.installation.mismatch(&message)),
                Ok(Reply::Error { message, .. }) => return Err(failure(&message, refusal)),
                Ok(Reply::Question(question)) => {
                    let answer = answer(question);
                    self.worker.answer(&answer);
                    refusal = refusal.or(answer.err());
                    last_heard = Instant::now();
                }
                Ok(Reply::Aliases { adapter, sql }) => {
                    let fitted = fit_aliases(dialect::of(&adapter), sql);
                    self.worker.answer(&Ok(fitted.into()));
                }
                Err(RecvTimeoutError::Disconnected) => {
                    let error = Error::of_database(
                        format!("dbt ended early\n{}", self.worker.process.last_words()),
                        None,
                    );
                    return Err(error.of_kind(ErrorKind::DbtUnusable));
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
            if limits.cancel.is_some_and(Cancel::is_set) {
                self.stop();
                return Err(Cancel::error());
            }
            if limits
                .statement
                .is_some_and(|limit| last_heard.elapsed() > limit)
            {
                self.stop();
                return Err(Error::new(
                    "the statement was cancelled, since it ran into the statement timeout",
                )
                .help("if the query needs longer, raise --statement-timeout"));
            }
        }
    }

    /// Cancels the running query and refuses whatever follows it. Later requests go to a new thread and connection.
    fn stop(&mut self) {
        let stopped = std::mem::replace(&mut self.worker, Worker::new(&self.installation.process));
        Worker::new(&stopped.process).request("adapter.cancel", &json!({"worker": stopped.number}));
        let asked = Instant::now();
        while let Ok(Reply::Question(_) | Reply::Aliases { .. }) =
            stopped.receive(STOPPING_TIME.saturating_sub(asked.elapsed()))
        {
            stopped.answer(&Err(Cancel::error()));
        }
    }
}

/// dbt wraps an error that rowcall gave it in words of its own. rowcall's says more, such as what to try.
fn failure(message: &str, refusal: Option<Error>) -> Error {
    match refusal {
        Some(refusal)
            if message.contains(refusal.message.lines().next().unwrap_or_default().trim()) =>
        {
            refusal
        }
        _ => {
            tracing::debug!(target: "rowcall::database_error", "{message}");
            Error::of_database(without_frame(message), None)
        }
    }
}
