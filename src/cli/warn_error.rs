//! dbt's flags `warn_error` and `warn_error_options`, under which a data test that warns fails.

use crate::data::Data;
use crate::error::Result;
use crate::outcome::{BaseResult, Outcome, Status};
use crate::project::Project;

/// The event that stands for a test's warning in `warn_error_options`.
const EVENT: &str = "LogTestResult";

pub fn apply(project: &Project, outcome: &mut Outcome) -> Result<()> {
    let warned = |status: &Status| *status == Status::Warn;
    if !outcome
        .results
        .iter()
        .any(|result| result.status.found_rows())
        || !warnings_fail(project)?
    {
        return Ok(());
    }
    for result in outcome
        .results
        .iter_mut()
        .filter(|result| project[result.node].is_data_test())
    {
        if warned(&result.status) {
            result.status = Status::Fail;
            result.notes.push(
                "It would only warn, but dbt's `warn_error` flags make that a failure.".to_owned(),
            );
        }
        if let Some(BaseResult::Ran { status, .. }) = &mut result.base
            && warned(status)
        {
            *status = Status::Fail;
        }
    }
    Ok(())
}

fn warnings_fail(project: &Project) -> Result<bool> {
    let options = flag(project, "warn_error_options")?;
    let lists = |keys: &[&str], names: &[&str]| {
        let mut listed = keys
            .iter()
            .filter_map(|key| options.get(key))
            .flat_map(Data::items);
        listed.any(|name| name.as_str().is_some_and(|name| names.contains(&name)))
    };
    let spared = lists(&["warn", "exclude", "silence"], &[EVENT]);
    Ok(flag(project, "warn_error")?.is_true()
        || lists(&["error", "include"], &["all", "*", EVENT]) && !spared)
}

/// From its environment variable, or else the root project.
fn flag(project: &Project, name: &str) -> Result<Data> {
    let variable = format!("DBT_{}", name.to_uppercase());
    match std::env::var(&variable) {
        Ok(text) if !text.is_empty() => crate::yaml::parse_data(&text, &variable),
        _ => Ok(project
            .packages
            .first()
            .and_then(|root| root.flags.get(name))
            .cloned()
            .unwrap_or(Data::Null)),
    }
}
