//! Starts the team's dbt, and hears what rowcall's macros print in it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value as Json;
use tempfile::TempDir;

use crate::data::Data;
use crate::error::{Context, Error, Result};
use crate::job::Cancel;
use crate::project::Invocation;
use crate::secrets;

/// The team's dbt, and a private folder for all that it writes.
pub struct Dbt {
    program: PathBuf,
    leading: Vec<String>,
    /// The project's own folder: paths in a profile are relative to it.
    folder: PathBuf,
    /// The options that every call has.
    common: Vec<String>,
    pub profile: String,
    /// Unique to this run, and fit for a schema's name.
    pub run: String,
    pub cancel: Cancel,
    work: TempDir,
    calls: AtomicUsize,
}

/// What a call left behind.
pub struct Output {
    pub succeeded: bool,
    /// The answers of rowcall's macros, by their ids.
    pub answers: FxHashMap<String, Json>,
    /// dbt's own last words.
    log: String,
}

/// dbt's settings that would change what a call builds, judges or writes, whatever the CI job has set them to.
const UNSET: &[&str] = &[
    "DEFER",
    "DEFER_STATE",
    "DEFER_TO_STATE",
    "STATE",
    "ARTIFACT_STATE_PATH",
    "FAVOR_STATE",
    "FAVOR_STATE_MODE",
    "NO_FAVOR_STATE",
    "MANAGE_STATE",
    "DIRTY",
    "EVENT_TIME_START",
    "EVENT_TIME_END",
    "NO_PRINT",
    "PARTIAL_PARSE_FILE_PATH",
    "WRITE_METADATA",
    "UPLOAD_TO_ARTIFACTS_INGEST_API",
    "EMPTY",
    "SAMPLE",
    "FULL_REFRESH",
    "FAIL_FAST",
    "STORE_FAILURES",
    "WARN_ERROR",
    "WARN_ERROR_OPTIONS",
    "RESOURCE_TYPES",
    "EXCLUDE_RESOURCE_TYPES",
    "DEBUG",
    "LOG_LEVEL",
    "TARGET_PATH",
    "LOG_PATH",
    "PROJECT_DIR",
];
const SET: &[(&str, &str)] = &[
    ("QUIET", "true"),
    ("PRINT", "true"),
    ("WRITE_JSON", "true"),
    ("USE_COLORS", "false"),
    ("LOG_FORMAT", "text"),
    // dbt 1 refuses `off`, and v2 refuses `none`.
    ("LOG_LEVEL_FILE", "error"),
    ("CACHE_SELECTED_ONLY", "true"),
    ("INDIRECT_SELECTION", "eager"),
    // Otherwise dbt writes .user.yml beside the profile.
    ("SEND_ANONYMOUS_USAGE_STATS", "false"),
];

/// How long a cancelled dbt has to cancel its queries.
const PATIENCE: Duration = Duration::from_millis(1500);

impl Dbt {
    /// `command` is split as a shell would split it, as in `uv run dbt`.
    pub fn find(
        command: &str,
        folder: &Path,
        profiles: &Path,
        invocation: &Invocation,
        cancel: &Cancel,
    ) -> Result<Self> {
        let target = &invocation.target;
        let mut leading = shlex::split(command)
            .filter(|words| !words.is_empty())
            .unwrap_or_else(|| vec![command.to_owned()]);
        let program = locate(&leading.remove(0)).ok_or_else(|| {
            Error::new(format!("this run needs dbt, and there is no `{command}`")).help(format!(
                "install it with `pip install dbt-core dbt-{}`, or name your own with --dbt",
                target.adapter
            ))
        })?;
        let profiles = std::path::absolute(profiles).context("cannot find the profile's folder")?;
        let vars = Json::from(&Data::from(invocation.vars.clone())).to_string();
        let common = [
            "--profiles-dir",
            &profiles.to_string_lossy(),
            "--profile",
            &target.profile_name,
            "--target",
            &target.name,
            "--vars",
            &vars,
        ];
        Ok(Self {
            program,
            leading,
            folder: folder.to_owned(),
            common: common.map(str::to_owned).into(),
            profile: target.profile_name.clone(),
            run: format!("{:08x}", fastrand::u32(..)),
            cancel: cancel.clone(),
            work: tempfile::Builder::new()
                .prefix("rowcall-dbt-")
                .tempdir()
                .context("cannot make a temporary folder")?,
            calls: AtomicUsize::new(0),
        })
    }

    /// A new path in the private folder.
    pub fn fresh_path(&self, kind: &str) -> PathBuf {
        self.work.path().join(format!(
            "{kind}-{}",
            self.calls.fetch_add(1, Ordering::Relaxed)
        ))
    }

    /// A template of rowcall's, set to print its answers where this run finds them.
    pub fn marked(&self, template: &str) -> String {
        template.replace("ROWCALL_MARK", &self.mark())
    }

    fn mark(&self) -> String {
        format!("rowcall answer {}:", self.run)
    }

    /// A call on the project in `project`, which gets its artifacts in `target` below that.
    pub fn command(&self, project: &Path, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command
            .args(&self.leading)
            .args(arguments)
            .args(&self.common)
            .current_dir(&self.folder);
        command.arg("--project-dir").arg(project);
        command
            .arg("--target-path")
            .arg(project.join("target"))
            .arg("--log-path")
            .arg(project.join("logs"));
        let tokens = std::env::vars_os()
            .map(|(name, _)| name)
            .filter(|name| secrets::is_ci_token(&name.to_string_lossy()));
        for name in tokens {
            command.env_remove(name);
        }
        for name in UNSET.iter().chain(SET.iter().map(|(name, _)| name)) {
            command
                .env_remove(format!("DBT_{name}"))
                .env_remove(format!("DBT_ENGINE_{name}"));
        }
        command
            .envs(
                SET.iter()
                    .map(|(name, value)| (format!("DBT_{name}"), value)),
            )
            .env("DO_NOT_TRACK", "1");
        command
    }

    /// Runs a call to its end or, if it is `stoppable`, until the run is cancelled.
    pub fn call(&self, mut command: Command, stoppable: bool) -> Result<Output> {
        if stoppable && self.cancel.is_set() {
            return Err(Cancel::error());
        }
        let path = self.fresh_path("output");
        let mut run = || {
            let output = File::create(&path)?;
            // In a group of its own, it hears of a Ctrl-C only from rowcall, and a clean-up outlives rowcall.
            let mut child = command
                .stdin(Stdio::null())
                .stderr(output.try_clone()?)
                .stdout(output)
                .process_group(0)
                .spawn()?;
            let status = if stoppable {
                self.wait(&mut child)?
            } else {
                child.wait()?
            };
            std::io::Result::Ok((status, fs::read(&path)?))
        };
        let (status, output) =
            run().context(format_args!("cannot run {}", self.program.display()))?;
        if stoppable && self.cancel.is_set() {
            return Err(Cancel::error());
        }

        let (mark, mut answers, mut log) = (self.mark(), FxHashMap::default(), Vec::new());
        let output = String::from_utf8_lossy(&output);
        for line in output.lines() {
            match line.split_once(&mark) {
                Some((_, answer)) => {
                    answers.extend(serde_json::from_str::<(String, Json)>(answer).ok())
                }
                None => log.push(without_time(line)),
            }
        }
        const LAST_LINES: usize = 20;
        log.retain(|line| !line.trim().is_empty() && *line != "Encountered an error:");
        Ok(Output {
            succeeded: status.success(),
            answers,
            log: log[log.len().saturating_sub(LAST_LINES)..].join("\n"),
        })
    }

    fn wait(&self, child: &mut Child) -> std::io::Result<ExitStatus> {
        let mut asked: Option<Instant> = None;
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            let signal = match asked {
                None if self.cancel.is_set() => Some(Signal::INT),
                Some(since) if since.elapsed() > PATIENCE => Some(Signal::KILL),
                _ => None,
            };
            if let Some(signal) = signal {
                kill_process_group(Pid::from_child(child), signal).ok();
                asked = Some(Instant::now());
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

impl Output {
    /// The error of a call that did not do its job.
    pub fn failure(&self, doing: &str) -> Error {
        Error::new(format!("dbt could not {doing}:\n{}", self.log))
    }
}

fn without_time(line: &str) -> &str {
    line.split_once("  ")
        .filter(|(time, _)| time.parse::<jiff::civil::Time>().is_ok())
        .map_or(line, |(_, rest)| rest)
}

fn locate(program: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(if program.contains('/') {
        OsStr::new(".")
    } else {
        &path
    });
    folders
        .map(|folder| folder.join(program))
        .find(|file| file.is_file())
        .and_then(|file| std::path::absolute(file).ok())
}

pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let written =
        fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| fs::write(path, contents));
    written.context(format_args!("cannot write {}", path.display()))
}
