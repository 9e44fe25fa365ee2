//! The workflow file that sets rowcall up on a repository.

use std::collections::BTreeSet;

use handlebars::Handlebars;
use regex::Regex;
use serde_json::json;

use crate::error::{Context, Result};

const TEMPLATE: &str = include_str!("../../../templates/workflow.yml.hbs");

pub struct Workflow {
    /// From the repository's root.
    pub path: String,
    pub text: String,
    /// The repository secrets that it reads.
    pub secrets: Vec<String>,
}

impl Workflow {
    /// `folder` is the project's within the repository, and `profile` the text of its committed profiles.yml.
    pub fn new(folder: &str, profile: Option<&str>) -> Result<Self> {
        let words = folder
            .split(|letter: char| !letter.is_alphanumeric())
            .filter(|word| !word.is_empty());
        let name = ["rowcall"]
            .into_iter()
            .chain(words)
            .collect::<Vec<_>>()
            .join("-");

        // A variable with a default is left out, since an unset secret would override that with nothing.
        let mut variables = captures(r#"env_var\(\s*['"]+(\w+)['"]+\s*\)"#, profile)?;
        variables.retain(|name| !name.starts_with("GITHUB_"));
        let mut adapters = captures(r#"\btype['"]?:\s*['"]?(\w+)"#, profile)?;
        adapters.retain(|adapter| adapter != "postgres");

        // A runner cannot reach a developer's own machine.
        let hosts = captures(
            r#"\bhost['"]?:\s*['"]?(localhost|127\.0\.0\.1)(?:[\s'",}]|$)"#,
            profile,
        )?;
        let is_local = adapters.is_empty() && !hosts.is_empty();
        let needs_url = profile.is_none() || is_local;

        let repository = env!("CARGO_PKG_REPOSITORY").trim_start_matches("https://github.com/");
        let facts = json!({
            "name": name,
            "action": format!("{repository}@v{}", env!("CARGO_PKG_VERSION")),
            // A JSON string is a YAML string, whatever it holds.
            "folder": folder.strip_suffix('/').map(|folder| json!(folder).to_string()),
            "needs_url": needs_url,
            "is_local": is_local,
            "variables": variables,
            "adapters": adapters,
        });
        let mut handlebars = Handlebars::new();
        handlebars.register_escape_fn(handlebars::no_escape);
        Ok(Self {
            path: format!(".github/workflows/{name}.yml"),
            text: handlebars
                .render_template(TEMPLATE, &facts)
                .context("cannot render the workflow")?,
            secrets: variables
                .into_iter()
                .chain(needs_url.then(|| "ROWCALL_DATABASE".to_owned()))
                .collect(),
        })
    }
}

/// The first group of each match outside the profile's comment lines.
fn captures(pattern: &str, profile: Option<&str>) -> Result<BTreeSet<String>> {
    let pattern = Regex::new(pattern).context("cannot search the profile")?;
    let lines = profile
        .unwrap_or_default()
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'));
    Ok(lines
        .flat_map(|line| pattern.captures_iter(line))
        .map(|found| found[1].to_owned())
        .collect())
}
