//! Everything that a command reads before it touches a database: the profile, both revisions and the scope.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::options::{ChangeOptions, ProjectOptions};
use super::run::Task;
use super::warehouse::Warehouse;
use crate::ci::Ci;
use crate::data::{Data, Map};
use crate::engine::Production;
use crate::error::{Context, Error, Result};
use crate::files::Files;
use crate::git::{Base, BaseHint, Repository};
use crate::load::packages::{self, Installation};
use crate::load::{Loader, profile};
use crate::project::{Invocation, Target};
use crate::revision::Revision;
use crate::scope::{InProduction, Scope, Selection};

/// What is known before the project is loaded.
pub struct Setup {
    pub files: Files,
    pub warehouse: Warehouse,
    pub invocation: Arc<Invocation>,
    /// Why the profile's production target is not used.
    note: Option<String>,
}

impl Setup {
    pub fn read(options: &ProjectOptions, change: &ChangeOptions, task: Task) -> Result<Self> {
        let files = Files::work_tree(&project_folder(options)?)?;
        let vars = vars(options)?;
        let request = profile::Request {
            profiles_dir: options.profiles_dir.as_deref(),
            profile: options.profile.as_deref(),
            target: options.target.as_deref(),
            production_target: change.production_target.as_deref(),
            vars: &vars,
            connects: task != Task::Plan && options.database.as_deref().is_none_or(str::is_empty),
        };
        let profile = profile::find(&files, &request)?;
        let note = profile.as_ref().and_then(|profile| profile.warning.as_ref()).filter(|_| task.builds()).map(brief);
        let mut warehouse = Warehouse::choose(options, profile)?;
        if !task.builds() {
            warehouse.production = None;
        }
        let invocation = Invocation {
            target: warehouse.target.clone(),
            vars,
            started_at: jiff::Timestamp::now(),
            id: uuid::Builder::from_random_bytes(fastrand::u128(..).to_be_bytes()).into_uuid().to_string(),
            which: task.dbt_command(),
            store_failures: task == Task::Test { store_failures: true },
        };
        Ok(Self { files, warehouse, invocation: Arc::new(invocation), note })
    }
}

pub fn project_folder(options: &ProjectOptions) -> Result<PathBuf> {
    let is_project = |folder: &&Path| folder.join("dbt_project.yml").is_file();
    let here = std::env::current_dir().context("cannot read the current folder")?;
    let (found, place) = match &options.project_dir {
        Some(folder) => (Some(folder.as_path()).filter(is_project), folder.display().to_string()),
        None => (here.ancestors().find(is_project), "this folder or above it".to_owned()),
    };
    found.map(|folder| here.join(folder)).ok_or_else(|| {
        Error::new(format!("no dbt_project.yml in {place}"))
            .help("name the project's folder with --project-dir, or try `rowcall demo`")
    })
}

fn vars(options: &ProjectOptions) -> Result<Map> {
    match options.vars.as_deref().map(|text| crate::yaml::parse_data(text, "--vars")).transpose()? {
        None | Some(Data::Null) => Ok(Map::default()),
        Some(Data::Map(vars)) => Ok(*vars),
        Some(_) => Err(Error::new("--vars is not a YAML map").help("write it as '{name: value}', with the space")),
    }
}

pub struct Workspace {
    /// Absent outside git, where only the whole project can be taken.
    pub repository: Option<Repository>,
    pub head: Revision,
    /// Absent when the whole project is taken.
    pub base: Option<Revision>,
    pub base_commit: Option<Base>,
    pub scope: Scope,
    /// Sentences for the report.
    pub notes: Vec<String>,
    production: Option<(Target, Revision)>,
}

impl Workspace {
    pub fn load(setup: &Setup, change: &ChangeOptions, selection: &Selection, ci: &Ci) -> Result<Self> {
        let loader = Loader::default();
        let load = |files: &Files, invocation: &Arc<Invocation>| loader.load(files, invocation.clone());
        let vars = &setup.invocation.vars;
        let load_head = |Installation { files, note }| Ok((load(&files, &setup.invocation)?, note));

        let (head, history) = std::thread::scope(|threads| {
            let history = threads.spawn(|| History::read(&setup.files, change, ci));
            let head = packages::install(&setup.files, vars).and_then(load_head);
            (head, history.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        let History { repository, base } = history.map_err(|error| head.as_ref().err().cloned().unwrap_or(error))?;
        let (base_commit, base_files) = base.unzip();
        // Only the base shows whether the packages that were installed already are out of date.
        let updated = base_files.as_ref().map(|base| packages::update(&setup.files, base, vars)).transpose()?;
        let (head, packages_note) = updated.flatten().map_or(head, load_head)?;
        let is_new = base_files.as_ref().is_some_and(|files| files.has_project() == Ok(false));

        let mut notes = Vec::from_iter(setup.note.clone().into_iter().chain(packages_note));
        // A pull request that adds the project, or mends a broken one, has no base to be compared with.
        let base = base_files.and_then(|files| {
            let base = packages::for_base(&files, &head.files, vars).and_then(|files| load(&files, &setup.invocation));
            base.map_err(|error| notes.push(whole_project_note(&files, &error))).ok()
        });

        let (mut production, mut both) = (None, None);
        if let Some(target) = &setup.warehouse.production {
            let deployed = base.as_ref().unwrap_or(&head);
            production = Some((target.clone(), deployed.clone()));
            if loader.depends_on_target() && *target != setup.invocation.target {
                let invocation = Arc::new(Invocation { target: target.clone(), ..(*setup.invocation).clone() });
                let changed = || base.as_ref().map(|_| load(&head.files, &invocation)).transpose();
                match load(&deployed.files, &invocation).and_then(|deployed| Ok((deployed, changed()?))) {
                    Ok((deployed, changed)) => {
                        both = changed.map(|changed| (deployed.clone(), changed));
                        production = Some((target.clone(), deployed));
                    }
                    Err(error) => {
                        production = None;
                        notes.push(no_production_note(target, &error));
                    }
                }
            }
        }

        let in_production = both.as_ref().map(|(base, head)| InProduction { base, head });
        let scope = match &base {
            Some(base) => Scope::changed(base, &head, in_production, selection)?,
            None if is_new => Scope::added(&head, selection)?,
            None => Scope::selected(&head, selection)?,
        };
        Ok(Self { repository, head, base, base_commit, scope, notes, production })
    }

    pub fn production(&self) -> Option<Production<'_>> {
        self.production.as_ref().map(|(target, revision)| Production { target, revision })
    }
}

fn whole_project_note(base: &Files, error: &Error) -> String {
    if base.has_project().unwrap_or(true) {
        format!("The base does not load, so the whole project was checked: {}", brief(error))
    } else {
        "The base has no such project, so all of it was checked.".to_owned()
    }
}

fn no_production_note(target: &Target, error: &Error) -> String {
    let (name, cause) = (&target.name, brief(error));
    format!("The project does not load under the target `{name}`, so nothing was read from production: {cause}")
}

fn brief(error: &Error) -> String {
    error.trace.first().map_or_else(|| error.message.clone(), |place| format!("{} ({place})", error.message))
}

/// What git knows.
struct History {
    repository: Option<Repository>,
    base: Option<(Base, Files)>,
}

impl History {
    fn read(work_tree: &Files, change: &ChangeOptions, ci: &Ci) -> Result<Self> {
        let repository = Repository::open(work_tree.root());
        if change.all {
            return Ok(Self { repository: repository.ok(), base: None });
        }
        let repository = repository?;
        let hints = change.base.clone().map_or_else(|| ci.base_hints(), |name| Ok(vec![BaseHint::MergeBase(name)]))?;
        // A scheduled job or a tag has no change to compare.
        if hints.is_empty() {
            return Ok(Self { repository: Some(repository), base: None });
        }
        let base = repository.base(&hints)?;
        let files = work_tree.at_commit(&base.commit)?;
        Ok(Self { repository: Some(repository), base: Some((base, files)) })
    }
}
