//! `rowcall init`: write the GitHub workflow for this repository.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;

use super::folder;
use crate::ci::{Connection, Installer, Targets, Workflow, new_profile};
use crate::data::Data;
use crate::error::{Context, Error, Result};
use crate::files::{PROJECT_FILE, read_text};
use crate::git::Repository;
use crate::report::inert;
use crate::yaml;

const PROFILES_FILE: &str = "profiles.yml";

#[derive(Args)]
pub struct Init {
    /// The folder that holds dbt_project.yml [default: this one, the nearest above, or the only one below]
    #[arg(
        long,
        env = "DBT_PROJECT_DIR",
        value_name = "DIR",
        hide_env_values = true
    )]
    project_dir: Option<PathBuf>,
    /// The profile's target that CI logs in with [default: one called `ci` or the like; never production's]
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
}

impl Init {
    pub fn run(self) -> Result<()> {
        let project = self.project()?;
        let folder = Repository::open(&project)?.prefix;
        let root = project
            .ancestors()
            .nth(folder.matches('/').count())
            .unwrap_or(&project);
        let (connection, profile_to_write) = self.connection(&project)?;
        let profiles_folder = format!(".github/{}/", Workflow::name(&folder));
        let workflow = Workflow {
            folder: &folder,
            connection: &connection,
            profiles_folder: profile_to_write.as_ref().map(|_| profiles_folder.clone()),
            pinned_dbt: pinned_dbt(root, &folder),
        };
        let mut files = vec![(workflow.path(), workflow.text()?)];
        if let Some(text) = profile_to_write {
            files.push((format!("{profiles_folder}{PROFILES_FILE}"), text));
        }
        // Half a set-up would stand in the way of a second try.
        if let Some((path, _)) = files.iter().find(|(path, _)| root.join(path).exists()) {
            return Err(exists_already(&root.join(path)));
        }
        for (path, text) in &files {
            create(&root.join(path), text)?;
        }
        let paths: Vec<&str> = files.iter().map(|(path, _)| &**path).collect();
        println!("{}", inert(&next_steps(&paths, &connection)));
        Ok(())
    }

    /// How CI connects, and the text of a profile for it if the project has committed none and needs one.
    fn connection(&self, project: &Path) -> Result<(Connection, Option<String>)> {
        let named = self.target.as_deref();
        let settings = read_yaml(&project.join(PROJECT_FILE))?;
        let name = settings.get("profile").and_then(Data::as_str);

        // A profile that git ignores will not be there in CI.
        let committed = folder::files_in(project, 1).find(|path| path.ends_with(PROFILES_FILE));
        if let Some(path) = committed {
            let profiles = read_yaml(&path)?;
            let entry = name.and_then(|name| profiles.get(name));
            let entry = entry.or(only_profile(&profiles)).ok_or_else(|| {
                Error::new(format!(
                    "{} has no profile for this project",
                    path.display()
                ))
                .help("name one of its profiles with `profile:` in dbt_project.yml")
            })?;
            return Ok((Targets::new(entry).connection(named)?, None));
        }

        if let Some(name) = name
            && let Some(own) = own_targets(project, name)?
            && own.adapter().is_some_and(|adapter| adapter != "postgres")
        {
            let text = new_profile::for_ci(name, &own, named)?;
            let written = yaml::parse_data(&text, PROFILES_FILE)?;
            let targets = Targets::new(written.get(name).unwrap_or(&Data::Null));
            return Ok((targets.connection(None)?, Some(text)));
        }
        let by_url = Connection {
            needs_url: true,
            ..Connection::default()
        };
        Ok((by_url, None))
    }

    fn project(&self) -> Result<PathBuf> {
        let named = self.project_dir.as_deref();
        // People set up CI from the repository's root, wherever the project is.
        let only_below = || {
            let mut below = folder::projects_below();
            below
                .next()
                .filter(|_| named.is_none() && below.next().is_none())
        };
        let folder = folder::find(named)
            .or_else(only_below)
            .map_or_else(|| folder::require(named), Ok)?;
        folder
            .canonicalize()
            .context(format_args!("cannot read {}", folder.display()))
    }
}

fn read_yaml(path: &Path) -> Result<Data> {
    let name = path.display().to_string();
    let file = File::open(path).context(format_args!("cannot read {name}"))?;
    yaml::parse_data(&read_text(file, &name)?, &name)
}

fn only_profile(profiles: &Data) -> Option<&Data> {
    let entries = profiles.as_map()?.values();
    let mut all = entries.filter(|entry| entry.get("outputs").is_some());
    let first = all.next()?;
    all.next().is_none().then_some(first)
}

/// The project's targets in the developer's own profiles.yml, wherever dbt would find that.
fn own_targets(project: &Path, name: &str) -> Result<Option<Targets>> {
    let folders = [
        std::env::var_os("DBT_PROFILES_DIR").map(PathBuf::from),
        Some(project.to_owned()),
        std::env::home_dir().map(|home| home.join(".dbt")),
    ];
    let mut paths = folders.iter().flatten().map(|it| it.join(PROFILES_FILE));
    match paths.find(|path| path.is_file()) {
        Some(path) => Ok(read_yaml(&path)?.get(name).map(Targets::new)),
        None => Ok(None),
    }
}

/// The lock or requirements file that names dbt, in the project's folder or else in the repository's root.
fn pinned_dbt<'a>(root: &Path, project_folder: &'a str) -> Option<(Installer, &'a str)> {
    for folder in [project_folder, ""] {
        for installer in Installer::ALL {
            let bytes = fs::read(root.join(folder).join(installer.file()));
            // Most of these files are not there.
            if bytes.is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains("dbt-")) {
                return Some((installer, folder));
            }
        }
    }
    None
}

fn next_steps(written: &[&str], connection: &Connection) -> String {
    let mut lines = vec![format!(
        "Wrote {}. Once that is committed, the next pull request is checked.",
        written.join(" and ")
    )];
    if let Some(target) = &connection.target {
        lines.push(format!("CI uses the target `{target}`."));
    }
    let (mut needed, mut optional) = (Vec::new(), Vec::new());
    for variable in &connection.variables {
        match variable.default {
            Some(_) => optional.push(&*variable.secret),
            None => needed.push(&*variable.secret),
        }
    }
    if connection.needs_url {
        needed.push("ROWCALL_DATABASE");
    }
    if !needed.is_empty() {
        let names = needed.join(", ");
        lines.push(format!(
            "First add these secrets to the repository: {names}."
        ));
    }
    if !optional.is_empty() {
        let names = optional.join(", ");
        lines.push(format!(
            "These keep their defaults unless you add them too: {names}."
        ));
    }
    if matches!(connection.adapter.as_deref(), Some("bigquery" | "athena")) && needed.is_empty() {
        lines.push("Add a step that logs the job in to your cloud, before rowcall's.".to_owned());
    }
    lines.extend(connection.advice.iter().cloned());
    lines.join("\n")
}

fn exists_already(path: &Path) -> Error {
    Error::new(format!("{} exists already", path.display()))
        .help("edit it, or move it away and try again")
}

fn create(path: &Path, text: &str) -> Result<()> {
    let created = path
        .parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| File::create_new(path));
    created
        .and_then(|mut file| file.write_all(text.as_bytes()))
        .context(format_args!("cannot write {}", path.display()))
}
