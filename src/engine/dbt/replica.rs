//! A private copy of a revision, altered so that all it builds lands in scratch schemas.

use std::borrow::Cow;
use std::io::Read;
use std::path::PathBuf;

use regex::Regex;
use serde_json::Value as Json;

use super::artifacts::read_json;
use super::program::{self, Dbt};
use crate::error::{Context, Error, Location, Result};
use crate::files::{Files, PROJECT_FILE};
use crate::load::manifest::{self, PackageFiles, section};
use crate::project::Invocation;

pub struct Replica {
    pub folder: PathBuf,
    /// What each of its schemas starts with. Empty for a copy that builds nothing.
    pub prefix: String,
    /// What dbt makes of the copy.
    pub manifest: Json,
}

/// A macro of dbt's that the copy wraps, and the wrapper.
type Wrapper = (&'static str, &'static str);

const NAMING: Wrapper = (
    "generate_schema_name",
    include_str!("../../../templates/dbt_engine/naming.sql"),
);
/// The last is left out where there are no seeds, since it keeps dbt from its fast parser.
const WRAPPERS: [Wrapper; 5] = [
    NAMING,
    (
        "run_hooks",
        include_str!("../../../templates/dbt_engine/hooks.sql"),
    ),
    (
        "run_query",
        include_str!("../../../templates/dbt_engine/queries.sql"),
    ),
    (
        "get_test_sql",
        include_str!("../../../templates/dbt_engine/verdicts.sql"),
    ),
    (
        "source",
        include_str!("../../../templates/dbt_engine/sources.sql"),
    ),
];

/// Put before the name of a project's own macro that a wrapper takes the place of.
const OWN: &str = "rowcall_own_";
const WRAPPER_FILE: &str = "rowcall_wrappers.sql";

impl Replica {
    /// Copies and parses a revision. `on-run-end` never runs in it, and `on-run-start` only with `run_hooks`.
    pub fn new(
        dbt: &Dbt,
        files: &Files,
        invocation: &Invocation,
        prefix: String,
        run_hooks: bool,
    ) -> Result<Self> {
        let packages = manifest::package_files(files, invocation)?;
        // A project's paths may lead out of its folder, and must not lead out of the copy's.
        let climbs = packages
            .iter()
            .flat_map(|package| &package.paths)
            .map(|path| path.matches("../").count())
            .max();
        let folder = dbt
            .fresh_path("project")
            .join("up/".repeat(climbs.unwrap_or(0)));
        let mut copy = Self {
            folder,
            prefix,
            manifest: Json::Null,
        };
        let has_seeds = packages
            .iter()
            .flat_map(|package| &package.paths)
            .any(|path| path.ends_with(".csv"));
        for (index, package) in packages.iter().enumerate() {
            // dbt lets a package name its own nodes' schemas. The other macros are the root project's to replace.
            let wrappers = if index == 0 {
                &WRAPPERS[..WRAPPERS.len() - usize::from(!has_seeds)]
            } else {
                &[NAMING]
            };
            copy.add(dbt, files, package, wrappers, run_hooks)?;
        }

        let output = dbt.call(dbt.command(&copy.folder, &["parse"]), true)?;
        if !output.succeeded {
            let message = output.failure("read the project").message;
            return Err(Error::new(
                copy.restored(&message)
                    .replace(&*copy.folder.to_string_lossy(), "."),
            ));
        }
        copy.manifest = read_json(&copy.folder.join("target/manifest.json"))?;
        let allowed = |hook: &Json| run_hooks && hook["tags"][0] == "on-run-start";
        let is_forbidden =
            |(_, node): &(_, &Json)| node["resource_type"] == "operation" && !allowed(node);
        if let Some((id, _)) = section(&copy.manifest, "nodes").find(is_forbidden) {
            return Err(
                Error::new(format!("the hook `{id}` cannot be kept from running"))
                    .at(&Location::new(PROJECT_FILE, 1))
                    .help("write `on-run-start` and `on-run-end` as keys on lines of their own"),
            );
        }
        Ok(copy)
    }

    fn add(
        &self,
        dbt: &Dbt,
        files: &Files,
        package: &PackageFiles,
        wrappers: &[Wrapper],
        run_hooks: bool,
    ) -> Result<()> {
        let names: Vec<&str> = wrappers.iter().map(|(name, _)| *name).collect();
        let pattern = |text: &str| Regex::new(text).expect("the pattern is valid");
        let definition = pattern(&format!(
            r"(\{{%[-+]?\s*macro\s+)({})(\s*\()",
            names.join("|")
        ));
        // A snapshot's `target_schema` goes past `generate_schema_name`.
        let in_jinja = pattern(r#"(\btarget_schema\s*=\s*|["']target_schema["']\s*:\s*)"#);
        let in_yaml = pattern(r#"(\btarget_schema["']?[ \t]*:[ \t]*["']?)([^\s"'])"#);

        let mut replaced = Vec::new();
        for path in &package.paths {
            let is_yaml = path.ends_with(".yml") || path.ends_with(".yaml");
            if !is_yaml && !path.ends_with(".sql") {
                let mut bytes = Vec::new();
                files
                    .open(path)?
                    .read_to_end(&mut bytes)
                    .context(format_args!("cannot read {path}"))?;
                program::write(&self.folder.join(&**path), bytes)?;
                continue;
            }
            let text = files.text(path)?.unwrap_or_default();
            replaced.extend(
                definition
                    .captures_iter(&text)
                    .map(|found| found[2].to_owned()),
            );
            let text = match is_yaml {
                true if path.ends_with(PROJECT_FILE) => {
                    Cow::Owned(without_run_hooks(&text, path, run_hooks)?)
                }
                true => Cow::Borrowed(&*text),
                false => definition.replace_all(&text, format!("${{1}}{OWN}$2$3")),
            };
            let text = match (is_yaml, text.contains("endsnapshot")) {
                (true, _) if path.ends_with(PROJECT_FILE) || text.contains("snapshots") => self
                    .outside_vars(&text, path, |text| {
                        in_yaml
                            .replace_all(text, format!("${{1}}{}$2", self.prefix))
                            .into_owned()
                    })?,
                (false, true) => in_jinja
                    .replace_all(&text, format!("${{1}}'{}' ~ ", self.prefix))
                    .into_owned(),
                _ => text.into_owned(),
            };
            program::write(&self.folder.join(&**path), text)?;
        }

        let is_root = package.package.folder.is_empty();
        let wrapper = |(name, template): &Wrapper| match replaced.iter().any(|own| own == name) {
            true => Some(["dbt", "builtins"].iter().fold(
                (*template).to_owned(),
                |template, namespace| {
                    template.replace(&format!("{namespace}.{name}("), &format!("{OWN}{name}("))
                },
            )),
            false => is_root.then(|| (*template).to_owned()),
        };
        let macros: String = wrappers.iter().filter_map(wrapper).collect();
        let macros = dbt.marked(&macros).replace("ROWCALL_PREFIX", &self.prefix);
        program::write(
            &self.folder.join(&package.macro_folder).join(WRAPPER_FILE),
            macros,
        )
    }

    /// Edits a YAML file but for its `vars`, one of which may well be called `target_schema`.
    fn outside_vars(
        &self,
        text: &str,
        path: &str,
        edit: impl Fn(&str) -> String,
    ) -> Result<String> {
        by_top_key(text, path, |key, lines| {
            if key == "vars" {
                lines.to_owned()
            } else {
                edit(lines)
            }
        })
    }

    /// Text from the copy as it would be in the project itself.
    pub fn restored(&self, text: &str) -> String {
        let text = text.replace(OWN, "");
        if self.prefix.is_empty() {
            text
        } else {
            text.replace(&format!("'{}' ~ ", self.prefix), "")
                .replace(&self.prefix, "")
        }
    }

    /// The manifest that dbt would write of the project itself.
    pub fn original_manifest(&self) -> Result<Json> {
        let mut manifest: Json = serde_json::from_str(&self.restored(&self.manifest.to_string()))
            .context("cannot read dbt's manifest")?;
        let mut macros = self.manifest["macros"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        macros.retain(|_, entry| {
            !entry["path"]
                .as_str()
                .is_some_and(|path| path.ends_with(WRAPPER_FILE))
        });
        for entry in macros.values_mut() {
            entry["macro_sql"] = self
                .restored(entry["macro_sql"].as_str().unwrap_or_default())
                .into();
        }
        manifest["macros"] = macros.into();
        Ok(manifest)
    }

    /// What dbt's manifest says of a node.
    pub fn entry(&self, unique_id: &str) -> &Json {
        let sections = ["nodes", "sources", "unit_tests", "functions"]
            .map(|section| &self.manifest[section][unique_id]);
        sections
            .into_iter()
            .find(|entry| entry.is_object())
            .unwrap_or(&Json::Null)
    }
}

/// dbt_project.yml without the hooks that run once for the whole project.
fn without_run_hooks(text: &str, path: &str, keep_start: bool) -> Result<String> {
    by_top_key(text, path, |key, lines| {
        match key == "on-run-end" || key == "on-run-start" && !keep_start {
            true => "\n".repeat(lines.matches('\n').count()),
            false => lines.to_owned(),
        }
    })
}

/// Rewrites the lines of each top-level key of a YAML file.
fn by_top_key(text: &str, path: &str, edit: impl Fn(&str, &str) -> String) -> Result<String> {
    let document = crate::yaml::parse(text, path)?;
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let mut starts: Vec<(usize, &str)> = document
        .fields()
        .map(|(key, field)| (field.line as usize - 1, key))
        .collect();
    starts.extend([(0, ""), (lines.len(), "")]);
    starts.sort_unstable();
    Ok(starts
        .windows(2)
        .map(|pair| {
            edit(
                pair[0].1,
                &lines.get(pair[0].0..pair[1].0).unwrap_or_default().concat(),
            )
        })
        .collect())
}
