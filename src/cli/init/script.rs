//! The jobs for GitLab CI and Azure Pipelines. Neither can use the Action, so both run the same shell script.

use handlebars::Handlebars;
use serde_json::json;

use crate::ci::{Installer, Workflow};
use crate::error::{Context, Result};

const GITLAB: &str = include_str!("../../../templates/gitlab-ci.yml.hbs");
const AZURE: &str = include_str!("../../../templates/azure-pipelines.yml.hbs");
const ARCHIVE: &str = "rowcall-x86_64-unknown-linux-musl.tar.gz";

pub fn gitlab(workflow: &Workflow) -> Result<String> {
    let mut lines = install(workflow)?;
    // The project's variables outrank a job's `variables:`, so only the script can replace one.
    for variable in &workflow.connection.variables {
        let (name, secret) = (&variable.name, &variable.secret);
        if name != secret {
            lines.push(format!(
                r#"if [ -n "${{{secret}:-}}" ]; then export {name}="${secret}"; else unset {name}; fi"#
            ));
        }
    }
    lines.push(check(workflow)?);
    render(GITLAB, workflow, &lines, &[])
}

pub fn azure(workflow: &Workflow) -> Result<String> {
    let connection = workflow.connection;
    let mut secrets: Vec<(&str, &str)> = Vec::new();
    if connection.needs_url {
        secrets.push(("ROWCALL_DATABASE", "ROWCALL_DATABASE"));
    }
    for variable in &connection.variables {
        secrets.push((&variable.name, &variable.secret));
    }
    let mut lines = install(workflow)?;
    if !secrets.is_empty() {
        let names: Vec<&str> = secrets.iter().map(|(name, _)| *name).collect();
        lines.push("# A variable that the pipeline lacks arrives unexpanded.".to_owned());
        lines.push(format!(
            r#"for name in {}; do if [[ ${{!name}} == '$('*')' ]]; then unset "$name"; fi; done"#,
            names.join(" ")
        ));
    }
    lines.push(check(workflow)?);
    let assignments: Vec<String> = secrets
        .iter()
        .map(|(name, secret)| format!("{name}: $({secret})"))
        .collect();
    render(AZURE, workflow, &lines, &assignments)
}

fn render(
    template: &str,
    workflow: &Workflow,
    script: &[String],
    variables: &[String],
) -> Result<String> {
    let reports = format!("{}target/rowcall", workflow.folder);
    // A JSON string is a YAML string, whatever it holds.
    let facts = json!({
        "name": Workflow::name(workflow.folder),
        "script": script.iter().flat_map(|text| text.lines()).collect::<Vec<_>>(),
        "variables": variables,
        "junit": json!(format!("{reports}/junit.xml")).to_string(),
        "reports": json!(reports).to_string(),
    });
    let mut handlebars = Handlebars::new();
    handlebars.register_escape_fn(handlebars::no_escape);
    handlebars
        .render_template(template, &facts)
        .context("cannot render the job")
}

/// Puts rowcall in `$tools` and, where the warehouse needs it, dbt on the PATH.
fn install(workflow: &Workflow) -> Result<Vec<String>> {
    let (repository, version) = (env!("CARGO_PKG_REPOSITORY"), env!("CARGO_PKG_VERSION"));
    let mut lines = vec![
        "tools=$(mktemp -d)".to_owned(),
        format!("release={repository}/releases/download/v{version}"),
        format!(
            r#"(cd "$tools" && curl -fsSL --retry 3 -O "$release/{ARCHIVE}" -O "$release/SHA256SUMS")"#
        ),
        format!(
            r#"(cd "$tools" && sha256sum --check --ignore-missing SHA256SUMS && tar -xzf {ARCHIVE} rowcall)"#
        ),
    ];
    let Some(adapter) = &workflow.connection.adapter else {
        return Ok(lines);
    };
    lines.push(r#"python3 -m venv "$tools/python""#.to_owned());
    lines.push(r#"export PATH="$tools/python/bin:$PATH""#.to_owned());
    let Some((installer, folder)) = workflow.pinned_dbt else {
        lines.push(format!("pip install 'dbt-core<2' dbt-{adapter}"));
        return Ok(lines);
    };
    let enter = format!("cd {}", word(&format!("./{folder}"))?);
    match installer {
        Installer::Pip => lines.push(format!("({enter} && pip install -r requirements.txt)")),
        Installer::Uv => lines.extend([
            "pip install uv".to_owned(),
            format!(r#"({enter} && UV_PROJECT_ENVIRONMENT="$tools/dbt" uv sync --frozen)"#),
            r#"export PATH="$tools/dbt/bin:$PATH""#.to_owned(),
        ]),
        Installer::Poetry => lines.extend([
            "pip install poetry".to_owned(),
            format!("({enter} && poetry install --no-root)"),
            format!(r#"export PATH="$({enter} && poetry env info --path)/bin:$PATH""#),
        ]),
    }
    Ok(lines)
}

fn check(workflow: &Workflow) -> Result<String> {
    let profiles = workflow.profiles_folder.as_deref();
    let options = [
        ("--project-dir", workflow.folder.strip_suffix('/')),
        (
            "--profiles-dir",
            profiles.and_then(|it| it.strip_suffix('/')),
        ),
        ("--target", workflow.connection.target.as_deref()),
        ("--production-schema", workflow.production_schema),
    ];
    let mut line = r#""$tools/rowcall" check --fail-on new"#.to_owned();
    for (option, value) in options {
        if let Some(value) = value {
            line += &format!(" {option} {}", word(value)?);
        }
    }
    Ok(line)
}

fn word(text: &str) -> Result<String> {
    let quoted = shlex::try_quote(text).context("cannot write the job's script")?;
    Ok(quoted.into_owned())
}
