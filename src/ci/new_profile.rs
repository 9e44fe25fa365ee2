//! Writes a profile for CI after a developer's own, for a project that has committed none.
//!
//! Only the settings listed here are carried over, and whatever identifies an account or a person becomes a variable.

use serde_json::{Map as Object, Value, json};

use super::connection::{PLACE_SETTINGS, Targets};
use crate::data::{Data, Map};
use crate::error::{Context, Error, Result};

const COPIED: [&str; 8] = [
    "threads",
    "port",
    "warehouse",
    "location",
    "region_name",
    "driver",
    "secure",
    "http_scheme",
];
const FROM_VARIABLES: [&str; 9] = [
    "account",
    "host",
    "server",
    "http_path",
    "cluster",
    "s3_staging_dir",
    "user",
    "username",
    "role",
];

/// The text of a profiles.yml with the targets `ci` and, if the developer has one, `prod`.
pub fn for_ci(name: &str, own: &Targets, named: Option<&str>) -> Result<String> {
    let model = match named {
        Some(name) => Some(own.require(name)?.1),
        None => own
            .likeliest()
            .map(|(_, output)| output)
            .or(own.production()),
    };
    let model = model.ok_or_else(|| {
        Error::new("your profile has no target to make one for CI from")
            .help("commit a profiles.yml with a target `ci` beside dbt_project.yml")
    })?;
    let adapter = own.adapter().unwrap_or_default();
    let mut ci = copied(model, &[&PLACE_SETTINGS[..], &COPIED[..]].concat());
    for setting in FROM_VARIABLES.iter().filter(|it| model.contains_key(**it)) {
        ci.insert((*setting).to_owned(), variable("DBT_CI", setting));
    }
    let secret = match adapter.as_str() {
        "snowflake" => Some("private_key"),
        "databricks" => Some("token"),
        "bigquery" | "duckdb" | "athena" => None,
        _ if model.contains_key("token") => Some("token"),
        _ => Some("password"),
    };
    if let Some(setting) = secret {
        ci.insert(setting.to_owned(), variable("DBT_ENV_SECRET_CI", setting));
    }
    match adapter.as_str() {
        // Takes the credentials that an earlier step of the job has set up.
        "bigquery" => ci.extend([("method".to_owned(), json!("oauth"))]),
        "redshift" => {}
        _ => ci.extend(copied(model, &["method"])),
    }
    let mut outputs = json!({ "ci": ci });
    if let Some(production) = own.production() {
        outputs["prod"] = copied(production, &PLACE_SETTINGS).into();
    }
    let profile = json!({ name: { "target": "ci", "outputs": outputs } });
    let text = serde_saphyr::to_string(&profile).context("cannot write a profile")?;
    Ok(format!(
        "# For rowcall in CI. `prod` only says where production is: nothing logs in with it.\n{text}"
    ))
}

fn copied(output: &Map, settings: &[&str]) -> Object<String, Value> {
    let mut copy = Object::new();
    for (setting, value) in output {
        let value = match value {
            _ if !settings.contains(&setting.as_str()) => continue,
            Data::Int(number) => json!(number),
            Data::Bool(flag) => json!(flag),
            // After a `?`, DuckDB's `path` can carry a token.
            Data::Str(text) => json!(text.split('?').next()),
            _ => continue,
        };
        copy.insert(setting.clone(), value);
    }
    copy
}

fn variable(prefix: &str, setting: &str) -> Value {
    let name = format!("{prefix}_{}", setting.to_uppercase());
    json!(format!("{{{{ env_var('{name}') }}}}"))
}
