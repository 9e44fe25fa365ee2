//! Every other warehouse, through the team's own dbt.
//!
//! dbt works on private copies of the project, whose every schema is a scratch one. It reads production only through
//! its own deferral, so that no selection, however it goes wrong, can write there.

mod artifacts;
mod errands;
mod explain;
mod hooks;
mod layout;
mod program;
mod replica;
mod review;
mod run;
mod saved;
mod stage;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

pub use self::program::Dbt;
use self::replica::Replica;
pub use self::saved::Saved;
use crate::error::{Error, Result};
use crate::files::Files;
use crate::job::Mode;
use crate::load::Loader;
use crate::project::{Invocation, Project};
use crate::revision::Revision;

/// One run's use of dbt: it loads the revisions, and then runs a job on them.
pub struct Session {
    dbt: Dbt,
    mode: Mode,
    run_hooks: bool,
    copies_made: AtomicUsize,
    /// The copy that each revision was loaded from. dbt need not parse it again.
    loaded: Mutex<Vec<(Weak<Project>, Arc<Replica>)>>,
}

impl Session {
    pub fn new(dbt: Dbt, mode: Mode, run_hooks: bool) -> Self {
        Self {
            dbt,
            mode,
            run_hooks,
            copies_made: AtomicUsize::new(0),
            loaded: Mutex::default(),
        }
    }

    /// A revision as dbt reads it.
    pub fn load(
        &self,
        loader: &Loader,
        files: &Files,
        invocation: &Arc<Invocation>,
    ) -> Result<Revision> {
        let copy = self.copy(files, invocation)?;
        let revision =
            loader.load_manifest(&copy.original_manifest()?, files, invocation.clone())?;
        self.loaded
            .lock()
            .push((Arc::downgrade(&revision.project), Arc::new(copy)));
        Ok(revision)
    }

    fn copy(&self, files: &Files, invocation: &Invocation) -> Result<Replica> {
        let prefix = match self.mode {
            Mode::Check => format!(
                "rowcall_{}{}_",
                self.dbt.run,
                self.copies_made.fetch_add(1, Ordering::Relaxed)
            ),
            Mode::InPlace => String::new(),
        };
        Replica::new(&self.dbt, files, invocation, prefix, self.run_hooks)
    }

    fn copy_of(&self, revision: &Revision) -> Result<Arc<Replica>> {
        let loaded = self.loaded.lock();
        let found = loaded
            .iter()
            .find(|(project, _)| project.as_ptr() == Arc::as_ptr(&revision.project));
        found
            .map(|(_, copy)| copy.clone())
            .ok_or_else(|| Error::new("dbt has not read this revision"))
    }
}
