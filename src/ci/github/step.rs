//! The files through which a step gives the runner its outputs and its part of the job summary.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{self, Path};

use crate::ci::job::variable;
use crate::error::{Context, Result};
use crate::report::Report;

/// The runner drops a step's whole summary if it is over 1 MiB.
const SUMMARY_BYTES: u64 = 1_000_000;

pub fn write_summary(report: &Report, template: Option<&str>) -> Result<()> {
    let Some(file) = variable("GITHUB_STEP_SUMMARY") else {
        return Ok(());
    };
    let room = SUMMARY_BYTES.saturating_sub(fs::metadata(&file).map_or(0, |file| file.len()));
    append(
        &file,
        &format!("\n{}\n", report.markdown(template, room as usize)?),
    )
}

/// Only counts and paths, so that a later step can use any of them without care.
pub fn write_outputs(report: &Report, out: &Path) -> Result<()> {
    let Some(file) = variable("GITHUB_OUTPUT") else {
        return Ok(());
    };
    let out = path::absolute(out).context("cannot find the reports")?;
    let path = |name| out.join(name).display().to_string();
    let counts = report.counts;
    let outputs = [
        ("verdict", report.verdict.as_str().to_owned()),
        ("passed", counts.passed.to_string()),
        ("warned", counts.warned.to_string()),
        ("failed", counts.failed.to_string()),
        ("errors", counts.errors.to_string()),
        ("skipped", counts.skipped.to_string()),
        ("new", counts.new.to_string()),
        ("existing", counts.existing.to_string()),
        ("junit", path("junit.xml")),
        ("summary", path("summary.md")),
        ("results", path("results.json")),
    ];
    append(
        &file,
        &outputs.map(|(name, value)| output(name, &value)).concat(),
    )
}

fn output(name: &str, value: &str) -> String {
    if value.contains(['\n', '\r']) {
        let end = format!("{:x}", fastrand::u128(..));
        format!("{name}<<{end}\n{value}\n{end}\n")
    } else {
        format!("{name}={value}\n")
    }
}

fn append(file: &str, text: &str) -> Result<()> {
    let opened = OpenOptions::new().create(true).append(true).open(file);
    opened
        .and_then(|mut opened| opened.write_all(text.as_bytes()))
        .context(format_args!("cannot write {file}"))
}
