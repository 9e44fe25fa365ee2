//! Starting the real binary, and signalling it while it runs.

use std::ffi::OsStr;
use std::fs;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use super::Run;

pub struct Call {
    command: Command,
}

impl Call {
    pub fn new(mut command: Command, arguments: &str) -> Self {
        command.args(arguments.split_whitespace());
        Self { command }
    }

    /// One argument that may hold spaces.
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn envs(
        mut self,
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> Self {
        self.command.envs(variables);
        self
    }

    /// Runs in another folder: absolute, or relative to the repository.
    pub fn current_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.command.current_dir(self.folder().join(folder));
        self
    }

    fn folder(&self) -> &Path {
        self.command.get_current_dir().unwrap()
    }

    fn option(&self, name: &str) -> Option<&OsStr> {
        self.command
            .get_args()
            .skip_while(|argument| *argument != name)
            .nth(1)
    }

    /// Where the reports will be.
    fn out(&self) -> PathBuf {
        match self.option("--out") {
            Some(out) => self.folder().join(out),
            None => self
                .folder()
                .join(self.option("--project-dir").unwrap_or_default())
                .join("target/rowcall"),
        }
    }

    pub fn run(self) -> Run {
        self.spawn().wait()
    }

    pub fn spawn(mut self) -> Running {
        let out = self.out();
        // An earlier run's reports must not pass for this one's, but `report` may be about to read them.
        if self.command.get_args().next() != Some(OsStr::new("report")) {
            for name in ["junit.xml", "summary.md", "results.json"] {
                let _ = fs::remove_file(out.join(name));
            }
        }
        // Files, since a pipe that nobody reads yet would stall the run.
        let streams = [(); 2].map(|()| tempfile::tempfile().unwrap());
        let [stdout, stderr] = streams.each_ref().map(|file| file.try_clone().unwrap());
        let child = self
            .command
            .stdin(Stdio::null())
            .stdout(stdout)
            .stderr(stderr)
            .spawn()
            .unwrap();
        Running {
            child,
            streams,
            out,
        }
    }
}

/// A run in progress. It is killed if its test ends first.
pub struct Running {
    pub child: Child,
    streams: [fs::File; 2],
    out: PathBuf,
}

impl Running {
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn wait(mut self) -> Run {
        let status = self.child.wait().unwrap().code();
        let [stdout, stderr] = self.streams.each_mut().map(|file| {
            let mut text = String::new();
            file.rewind()
                .and_then(|()| file.read_to_string(&mut text))
                .unwrap();
            text
        });
        Run::collect(status, stdout, stderr, &self.out)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
