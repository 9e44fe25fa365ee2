//! Finds the Python behind the team's `dbt` command, and prepares the commands that start it.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::error::{Error, ErrorKind, Result};
use crate::secrets;

/// dbt's settings that would change what it builds, judges or writes, whatever the CI job has set them to.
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
    "EVENT_TIME_START",
    "EVENT_TIME_END",
    "PARTIAL_PARSE_FILE_PATH",
    "EMPTY",
    "SAMPLE",
    "FULL_REFRESH",
    "STORE_FAILURES",
    "WARN_ERROR",
    "WARN_ERROR_OPTIONS",
    "TARGET_PATH",
    "LOG_PATH",
    "PROJECT_DIR",
    "WRITE_JSON",
    "RECORDER_MODE",
    "UPLOAD_TO_ARTIFACTS_INGEST_API",
    "SEND_ANONYMOUS_USAGE_STATS",
];

/// How the team starts dbt.
#[derive(Clone)]
pub struct Launch {
    /// Split as a shell would split it, as in `uv run dbt`.
    pub command: String,
    /// The project's folder: paths in a profile are relative to it.
    pub folder: PathBuf,
    /// The profile's `type`.
    pub adapter: String,
}

impl Launch {
    /// The team's own command, to which dbt's arguments can be added.
    pub fn dbt(&self) -> Result<Command> {
        let (program, arguments) = self.program()?;
        let mut command = self.isolated(&program);
        command.args(arguments);
        Ok(command)
    }

    /// The command that runs `main.py` of `scripts` in dbt's own environment.
    pub fn python(&self, scripts: &Path) -> Result<Command> {
        let (program, arguments) = self.program()?;
        if let Some(python) = interpreter_of(&program)
            && arguments.is_empty()
        {
            let mut command = self.isolated(&python);
            command.arg(scripts.join("main.py"));
            return Ok(command);
        }
        // Only the wrapper knows which Python it starts, and with which variables. startup/sitecustomize.py takes over there.
        let mut path = scripts.join("startup").into_os_string();
        if let Some(own) = std::env::var_os("PYTHONPATH") {
            path.push(":");
            path.push(own);
        }
        let mut command = self.dbt()?;
        command.arg("--help").env("PYTHONPATH", path);
        Ok(command)
    }

    fn program(&self) -> Result<(PathBuf, Vec<String>)> {
        let words = shlex::split(&self.command).filter(|words| !words.is_empty());
        let mut words = words.unwrap_or_else(|| vec![self.command.clone()]);
        match locate(&words.remove(0)) {
            Some(program) => Ok((program, words)),
            None => Err(self.not_installed(&format!("there is no `{}`", self.command))),
        }
    }

    fn isolated(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        // In a group of its own, it hears of a Ctrl-C only from rowcall, and so can still clean up.
        command.current_dir(&self.folder).process_group(0);
        for (name, _) in std::env::vars_os() {
            if secrets::is_ci_token(&name.to_string_lossy()) {
                command.env_remove(name);
            }
        }
        for name in UNSET {
            command
                .env_remove(format!("DBT_{name}"))
                .env_remove(format!("DBT_ENGINE_{name}"));
        }
        command.env("DO_NOT_TRACK", "1");
        command
    }

    pub fn not_installed(&self, reason: &str) -> Error {
        Error::new(format!("this run needs dbt, and {reason}"))
            .of_kind(ErrorKind::DbtUnusable)
            .help(format!(
                "install it with `pip install 'dbt-core<2' dbt-{}`, or name your own with --dbt",
                self.adapter
            ))
    }

    /// For a dbt that works, but is not one that rowcall can drive.
    pub fn unfit(&self, reason: &str) -> Error {
        Error::new(format!("this run needs dbt-core 1.8 to 1.12, and {reason}")).of_kind(ErrorKind::DbtUnusable).help(format!(
            "pass --dbt \"uvx --from dbt-core~=1.11.0 --with dbt-{} dbt\", which installs one beside yours and uses the same profile",
            self.adapter
        ))
    }
}

/// The Python that a script's first line names by its full path, as pip, pipx and uv write it.
fn interpreter_of(script: &Path) -> Option<PathBuf> {
    let mut line = String::new();
    BufReader::new(File::open(script).ok()?.take(1024))
        .read_line(&mut line)
        .ok()?;
    let program = Path::new(line.strip_prefix("#!")?.split_whitespace().next()?);
    let is_python = program.file_name()?.to_str()?.starts_with("python");
    is_python.then(|| program.to_owned())
}

fn locate(program: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(if program.contains('/') {
        OsStr::new(".")
    } else {
        &path
    });
    let found = folders
        .map(|folder| folder.join(program))
        .find(|file| file.is_file())?;
    std::path::absolute(found).ok()
}
