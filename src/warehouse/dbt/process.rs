//! The Python process, and the exchange of JSON lines with its threads.
//!
//! Each [`Worker`] here has a thread and a connection there. In the middle of a request, that thread may ask
//! questions, such as whether a statement may be sent. The process ends when its input closes, so it dies with rowcall.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Child, ChildStdin, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};
use std::{fs, thread};

use include_dir::{Dir, include_dir};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use rustix::process::{Pid, Signal, kill_process_group};
use serde::Deserialize;
use serde_json::{Value as Json, json};
use tempfile::TempDir;

use super::launch::Launch;
use crate::error::{Context, Result};

static SCRIPTS: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/warehouse/dbt/python");

/// How long the process has to close its connections.
const CLOSING_TIME: Duration = Duration::from_millis(1500);
const LAST_LINES: usize = 12;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Result(Json),
    Error {
        message: String,
        /// Whether dbt did not accept one of rowcall's own calls.
        mismatch: bool,
    },
    Question(Question),
    /// Compiled SQL with limited relations, which waits for its aliases to be fitted.
    Aliases {
        adapter: String,
        sql: String,
    },
}

#[derive(Deserialize)]
#[serde(tag = "about", rename_all = "snake_case")]
pub enum Question {
    /// What to do with this SQL. `macros` are those that are running, outermost first.
    Statement { sql: String, macros: Vec<String> },
    /// Whether a template may call this method of the adapter.
    Call {
        method: String,
        relations: Vec<(Option<String>, Option<String>)>,
        texts: Vec<String>,
        macros: Vec<String>,
    },
    /// The value of `graph`, as JSON.
    Graph,
    /// A template has read these from the warehouse.
    Values { values: Vec<String> },
}

#[derive(Deserialize)]
struct Line {
    worker: usize,
    reply: Reply,
}

/// Where each worker's replies go. `None` once the process has ended.
type Inboxes = Arc<Mutex<Option<FxHashMap<usize, Sender<Reply>>>>>;

pub struct Process {
    child: Mutex<Child>,
    input: Mutex<Option<ChildStdin>>,
    inboxes: Inboxes,
    workers: AtomicUsize,
    /// The end of its standard error. It stays in memory, since it may quote rows.
    last_words: Arc<Mutex<VecDeque<String>>>,
    /// Holds the scripts, and only its owner can enter it.
    folder: TempDir,
}

impl Process {
    pub fn start(launch: &Launch) -> Result<Arc<Self>> {
        let folder = tempfile::Builder::new()
            .prefix("rowcall-dbt-")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir()
            .context("cannot make a temporary folder")?;
        SCRIPTS
            .extract(folder.path())
            .context("cannot write to a temporary folder")?;
        let mut child = launch
            .python(folder.path())?
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(|error| {
                launch.not_installed(&format!("`{}` does not start: {error}", launch.command))
            })?;

        let inboxes = Inboxes::new(Mutex::new(Some(FxHashMap::default())));
        let last_words = Arc::<Mutex<VecDeque<String>>>::default();
        if let Some((output, errors)) = child.stdout.take().zip(child.stderr.take()) {
            let inboxes = inboxes.clone();
            thread::spawn(move || deliver(output, &inboxes));
            let last_words = last_words.clone();
            thread::spawn(move || keep_last_lines(errors, &last_words));
        }
        let input = Mutex::new(child.stdin.take());
        Ok(Arc::new(Self {
            child: child.into(),
            input,
            inboxes,
            workers: AtomicUsize::new(0),
            last_words,
            folder,
        }))
    }

    /// A folder for whatever dbt must find on disk.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn last_words(&self) -> String {
        Vec::from_iter(self.last_words.lock().iter().cloned()).join("\n")
    }

    /// Whether the process has ended with success, as one does that only printed its help.
    pub fn ended_well(&self) -> bool {
        self.child
            .lock()
            .wait()
            .is_ok_and(|status| status.success())
    }

    /// Ends the process, and whatever it started.
    pub fn stop(&self) {
        if self.input.lock().take().is_none() {
            return;
        }
        let mut child = self.child.lock();
        let asked = Instant::now();
        while matches!(child.try_wait(), Ok(None)) && asked.elapsed() < CLOSING_TIME {
            thread::sleep(Duration::from_millis(2));
        }
        // These fail where nothing is left to end.
        kill_process_group(Pid::from_child(&child), Signal::KILL).ok();
        child.wait().ok();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop();
    }
}

fn deliver(output: impl Read, inboxes: &Inboxes) {
    for line in BufReader::new(output).split(b'\n').map_while(Result::ok) {
        // A wrapper may print before Python starts.
        let Ok(Line { worker, reply }) = serde_json::from_slice(&line) else {
            continue;
        };
        if let Some(inbox) = inboxes
            .lock()
            .as_ref()
            .and_then(|inboxes| inboxes.get(&worker))
        {
            // Nobody listens to a worker that was given up.
            inbox.send(reply).ok();
        }
    }
    inboxes.lock().take();
}

fn keep_last_lines(errors: impl Read, kept: &Mutex<VecDeque<String>>) {
    for line in BufReader::new(errors).split(b'\n').map_while(Result::ok) {
        let mut kept = kept.lock();
        if kept.len() == LAST_LINES {
            kept.pop_front();
        }
        kept.push_back(String::from_utf8_lossy(&line).into_owned());
    }
}

/// One thread of the process.
pub struct Worker {
    pub process: Arc<Process>,
    pub number: usize,
    replies: Receiver<Reply>,
}

impl Worker {
    pub fn new(process: &Arc<Process>) -> Self {
        let number = process.workers.fetch_add(1, Ordering::Relaxed);
        let (inbox, replies) = mpsc::channel();
        if let Some(inboxes) = process.inboxes.lock().as_mut() {
            inboxes.insert(number, inbox);
        }
        Self {
            process: process.clone(),
            number,
            replies,
        }
    }

    /// `operation` is a Python function, as `adapter.execute` is `execute` of rowcall_adapter.py.
    pub fn request(&self, operation: &str, arguments: &Json) {
        self.send(&json!({"worker": self.number, "operation": operation, "arguments": arguments}));
    }

    pub fn answer(&self, answer: &Result<Json>) {
        self.send(&match answer {
            Ok(answer) => json!({"worker": self.number, "answer": answer}),
            Err(error) => json!({"worker": self.number, "refusal": error.message}),
        });
    }

    fn send(&self, message: &Json) {
        if let Some(input) = self.process.input.lock().as_mut() {
            // If the process has ended, `receive` says so.
            input.write_all(format!("{message}\n").as_bytes()).ok();
        }
    }

    pub fn receive(&self, patience: Duration) -> Result<Reply, RecvTimeoutError> {
        self.replies.recv_timeout(patience)
    }
}
