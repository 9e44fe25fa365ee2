//! `rowcall plan`: what `check` would build and test, and why.

use clap::Args;

use super::options::{ChangeOptions, ProjectOptions, SelectOptions};
use super::run::Task;
use super::workspace::{Setup, Workspace};
use crate::ci::Ci;
use crate::error::Result;

#[derive(Args)]
pub struct Plan {
    #[command(flatten)]
    change: ChangeOptions,
    #[command(flatten)]
    select: SelectOptions,
    #[command(flatten)]
    project: ProjectOptions,
}

impl Plan {
    pub fn run(self) -> Result<()> {
        let setup = Setup::read(&self.project, &self.change, Task::Plan)?;
        let workspace = Workspace::load(&setup, &self.change, &(&self.select).into(), &Ci::detect())?;
        // Without a database, whatever production should hold is taken to be there.
        let plan = crate::plan::Plan::new(&workspace.head, &workspace.scope, |id| {
            workspace.production().and_then(|production| production.relation(&workspace.head.project[id])).is_some()
        });
        println!("{} to build, {} to test", plan.builds.len(), plan.tests.len());
        Ok(())
    }
}
