//! Finds the folder of the dbt project that a command is about.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

const PROJECT_FILE: &str = "dbt_project.yml";

/// The project that `named` holds or, with no name, the one around the current folder.
pub fn find(named: Option<&Path>) -> Option<PathBuf> {
    let is_project = |folder: &Path| folder.join(PROJECT_FILE).is_file();
    let here = std::env::current_dir().ok()?;
    let around = here
        .ancestors()
        .find(|folder| is_project(folder))
        .map(Path::to_owned);
    let Some(named) = named else { return around };
    // A report's commands name the project from the repository's root, and get pasted inside the project too.
    Some(here.join(named))
        .filter(|folder| is_project(folder))
        .or(around.filter(|folder| folder.ends_with(named)))
}

/// Like [`find`], with an error that points to the projects nearby.
pub fn require(named: Option<&Path>) -> Result<PathBuf> {
    find(named).ok_or_else(|| {
        let place = named.map_or_else(
            || "this folder or above it".to_owned(),
            |folder| folder.display().to_string(),
        );
        let options: Vec<String> = projects_below()
            .take(3)
            .filter_map(|folder| {
                Some(format!(
                    "`--project-dir {}`",
                    shlex::try_quote(folder.to_str()?).ok()?
                ))
            })
            .collect();
        Error::new(format!("no {PROJECT_FILE} in {place}")).help(if options.is_empty() {
            "name the project's folder with --project-dir, or try `rowcall demo`".to_owned()
        } else {
            format!("did you mean {}?", options.join(" or "))
        })
    })
}

/// The projects in and under the current folder, relative to it.
pub fn projects_below() -> impl Iterator<Item = PathBuf> {
    files_in(Path::new("."), 4)
        .filter(|path| path.ends_with(PROJECT_FILE))
        .filter_map(|file| {
            let folder = file.parent()?;
            Some(
                folder
                    .strip_prefix(".")
                    .ok()
                    .filter(|inner| *inner != Path::new(""))
                    .unwrap_or(folder)
                    .to_owned(),
            )
        })
}

/// Leaves out what git ignores, and installed packages, which are projects too.
pub fn files_in(folder: &Path, depth: usize) -> impl Iterator<Item = PathBuf> + use<> {
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.max_depth(Some(depth))
        .same_file_system(true)
        .sort_by_file_name(Ord::cmp);
    walk.filter_entry(|entry| entry.file_name() != "dbt_packages");
    walk.build().flatten().map(ignore::DirEntry::into_path)
}
