//! Which engine a run takes, and why.

use super::options::{DbtOptions, Engine, EngineOptions};
use super::warehouse::Access;
use super::workspace::{Setup, Workspace};
use crate::engine::dbt::Dbt;
use crate::error::{Error, Result};
use crate::job::Cancel;
use crate::warehouse::postgres::build::unsupported;

/// Why the run goes through dbt, if that is clear before the project is loaded.
pub fn dbt_from_the_start(options: &EngineOptions, setup: &Setup) -> Result<Option<String>> {
    let adapter = &setup.warehouse.target.adapter;
    match (options.engine, setup.warehouse.is_postgres()) {
        (Engine::Dbt, _) => Ok(Some("`--engine dbt` asks for it".to_owned())),
        (_, true) => Ok(None),
        (Engine::Auto, false) => Ok(Some(format!("the warehouse is {adapter}"))),
        (Engine::Native, false) => Err(Error::new(format!(
            "the native engine is for PostgreSQL, and the target is {adapter}"
        ))
        .help("leave out --engine, so that dbt runs the SQL")),
    }
}

/// Why the run goes through dbt after all: its scope needs what only dbt can build or run.
pub fn dbt_for_the_scope(workspace: &Workspace, builds: bool) -> Option<String> {
    let plan = workspace.plan();
    let builds = plan.builds.into_keys().filter(|_| builds);
    let lack = builds
        .chain(plan.tests)
        .find_map(|id| unsupported(&workspace.head, id, workspace.scope.changes(id)))?;
    Some(lack.message)
}

pub fn find_dbt(options: &DbtOptions, setup: &Setup, cancel: &Cancel) -> Result<Dbt> {
    let Access::Profile(profile) = &setup.warehouse.access else {
        return Err(Error::new("dbt connects only through a profile").help(
            "add a profiles.yml or name its folder with --profiles-dir, and leave out --database",
        ));
    };
    Dbt::find(
        &options.command,
        setup.files.root(),
        &profile.folder,
        &setup.invocation,
        cancel,
    )
}
