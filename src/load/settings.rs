//! dbt_project.yml, of the root project and of each installed package.

use std::sync::Arc;

use super::config::{self, ConfigTree};
use super::entry::{self, Entry, Rendering};
use crate::data::Data;
use crate::error::{Error, Location, Result};
use crate::files::{Files, PROJECT_FILE};
use crate::jinja::render_setting;
use crate::project::{Hook, Invocation, Kind, Package, Quoting};
use crate::yaml::Yaml;

pub struct Settings {
    /// The package's place among all; 0 for the root project.
    pub index: usize,
    pub file: Arc<str>,
    pub text: Arc<str>,
    pub package: Package,
    /// Whether other packages may ref only its public models.
    pub restricts_access: bool,
    /// Whether a generic test's `arguments` key holds its arguments, or is one of them.
    pub nests_arguments: bool,
    document: Yaml,
    models: ConfigTree,
    seeds: ConfigTree,
    snapshots: ConfigTree,
    sources: ConfigTree,
    data_tests: ConfigTree,
    unit_tests: ConfigTree,
    exposures: ConfigTree,
    functions: ConfigTree,
}

/// A folder that dbt_project.yml names, from its package's folder, and where it does so.
pub type Folder = (String, Location);

impl Settings {
    /// The root project's, then each installed package's.
    pub fn all(files: &Files, invocation: &Invocation) -> Result<Vec<Self>> {
        let mut all = vec![Self::read(files, invocation, String::new(), 0)?];
        for (installed, at) in all[0].folders(&["packages-install-path"], "dbt_packages")? {
            for folder in files
                .projects_in(&installed)
                .map_err(|error| error.at(&at))?
            {
                let settings = Self::read(files, invocation, folder, all.len())?;
                if let Some(first) = all
                    .iter()
                    .find(|other| other.package.name == settings.package.name)
                {
                    return Err(Error::new(format!(
                        "two packages are named `{}`",
                        first.package.name
                    ))
                    .at(&settings.entry().location_of("name"))
                    .at(&first.entry().location_of("name"))
                    .help(format!(
                        "delete the folder {installed}, so that the packages are installed afresh"
                    )));
                }
                all.push(settings);
            }
        }
        Ok(all)
    }

    fn read(files: &Files, invocation: &Invocation, folder: String, index: usize) -> Result<Self> {
        let file: Arc<str> = format!("{folder}{PROJECT_FILE}").into();
        let text = files.text(&file)?.ok_or_else(|| {
            Error::new(format!("there is no {file} in {}", files.root().display()))
                .help("run rowcall in the project's folder, or name it with --project-dir")
        })?;
        let render = |text: &str, at: &Location| {
            render_setting(text, at, &invocation.vars, Some(&invocation.target))
        };
        let document = Rendering {
            file: &file,
            keeps,
            render: &render,
        }
        .apply(entry::document(&text, &file)?)?;
        let entry = Entry {
            yaml: &document,
            file: &file,
        };
        let tree = |key| {
            entry
                .child(key)
                .map(|section| ConfigTree::new(section.yaml, invocation.target.kind()))
        };
        let flags = entry.child("flags")?;
        let package = Package {
            name: entry.name()?.into(),
            version: document.get("version").map(Yaml::to_data),
            folder,
            vars: entry.map("vars")?,
            dispatch: entry
                .entries("dispatch")?
                .into_iter()
                .map(search_order)
                .collect::<Result<_>>()?,
            quoting: quoting(invocation.target.quoting(), entry)?,
            refs_prefer_own_package: flags
                .flag("require_ref_searches_node_package_before_root")?
                .unwrap_or(false),
            flags: entry.map("flags")?,
            on_run_start: run_hooks(entry, "on-run-start"),
            on_run_end: run_hooks(entry, "on-run-end"),
        };
        Ok(Self {
            index,
            package,
            restricts_access: entry.flag("restrict-access")?.unwrap_or(false),
            nests_arguments: flags
                .flag("require_generic_test_arguments_property")?
                .unwrap_or(true),
            models: tree("models")?,
            seeds: tree("seeds")?,
            snapshots: tree("snapshots")?,
            sources: tree("sources")?,
            data_tests: tree(entry.tests_key()?.unwrap_or("data_tests"))?,
            unit_tests: tree("unit_tests")?,
            exposures: tree("exposures")?,
            functions: tree("functions")?,
            document,
            file,
            text,
        })
    }

    fn entry(&self) -> Entry<'_> {
        Entry {
            yaml: &self.document,
            file: &self.file,
        }
    }

    /// The folders under the first of `keys` that is set.
    pub fn folders(&self, keys: &[&str], default: &str) -> Result<Vec<Folder>> {
        let entry = self.entry();
        Ok(
            match keys.iter().find(|key| entry.yaml.get(key).is_some()) {
                Some(key) => entry
                    .texts(key)?
                    .into_iter()
                    .map(|path| (path.to_owned(), entry.location_of(key)))
                    .collect(),
                None => vec![(default.to_owned(), entry.location())],
            },
        )
    }

    pub fn configs(&self, kind: &Kind) -> &ConfigTree {
        match kind {
            Kind::Model(_) | Kind::Analysis => &self.models,
            Kind::Seed => &self.seeds,
            Kind::Snapshot => &self.snapshots,
            Kind::Source(_) => &self.sources,
            Kind::SingularTest | Kind::GenericTest(_) => &self.data_tests,
            Kind::UnitTest(_) => &self.unit_tests,
            Kind::Exposure(_) => &self.exposures,
            Kind::Function(_) => &self.functions,
        }
    }
}

/// Hooks and vars are rendered where they are used.
fn keeps(above: &[&str], key: &str) -> bool {
    match above {
        [] => matches!(
            key,
            "vars" | "on-run-start" | "on-run-end" | "query-comment"
        ),
        _ => config::hook_key(key).is_some(),
    }
}

fn search_order(entry: Entry) -> Result<(String, Vec<String>)> {
    let order = entry
        .texts("search_order")?
        .into_iter()
        .map(str::to_owned)
        .collect();
    Ok((entry.required("macro_namespace")?.to_owned(), order))
}

/// `inherited`, but for what the entry's `quoting` sets.
pub fn quoting(inherited: Quoting, entry: Entry) -> Result<Quoting> {
    let quoting = entry.child("quoting")?;
    let mut result = inherited;
    for (key, _) in quoting.yaml.fields() {
        let part = match inherited.adapter.unalias(key) {
            "database" => &mut result.database,
            "schema" => &mut result.schema,
            "identifier" => &mut result.identifier,
            _ => continue,
        };
        *part = quoting.flag(key)?.unwrap_or(*part);
    }
    Ok(result)
}

fn run_hooks(entry: Entry, key: &str) -> Vec<Hook> {
    let hook = |written: &Yaml| {
        let hook = config::hook(&written.to_data());
        Hook {
            sql: hook.get("sql").map(Data::to_string).unwrap_or_default(),
            transaction: hook.get("transaction").is_none_or(Data::is_true),
            location: entry.with(written).location(),
        }
    };
    entry.items(key).iter().map(hook).collect()
}
