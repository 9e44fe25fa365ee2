//! PostgreSQL, on rowcall's own connections.
//!
//! `server` connects, `scratch` owns the schemas, `guard` undoes stray writes, and `build` makes one node. Whatever
//! only dbt can build goes to dbt, whose statements `through_dbt` then runs under the same guard.

pub mod build;
mod catalog;
mod guard;
mod scratch;
pub mod server;
mod session;
mod through_dbt;
mod unit_test;

use std::sync::Arc;

use parking_lot::Mutex;

use self::scratch::Scratch;
use self::server::{Connection, Endpoint, Interrupter};
use self::session::PostgresSession;
use super::dbt::Dbt;
use super::scratch::ScratchNames;
use super::{Session, Warehouse};
use crate::error::Result;
use crate::job::{Mode, Options};
use crate::project::Target;

/// Which nodes go to dbt.
#[derive(Clone)]
pub enum UseOfDbt {
    Never,
    /// Those that rowcall cannot render or build itself.
    WhereNeeded(Arc<Dbt>),
    Always(Arc<Dbt>),
}

pub struct Postgres {
    endpoint: Endpoint,
    options: Options,
    dbt: UseOfDbt,
    scratch: Option<Arc<Scratch>>,
    interrupters: Mutex<Vec<Interrupter>>,
}

impl Postgres {
    pub fn new(
        endpoint: Endpoint,
        target: &Target,
        mode: Mode,
        options: &Options,
        dbt: UseOfDbt,
    ) -> Self {
        let scratch = (mode == Mode::Check).then(|| Arc::new(Scratch::new(target)));
        Self {
            endpoint,
            options: options.clone(),
            dbt,
            scratch,
            interrupters: Mutex::default(),
        }
    }
}

impl Warehouse for Postgres {
    fn connect(&self) -> Result<Box<dyn Session>> {
        let connection = Connection::open(&self.endpoint, &self.options)?;
        self.interrupters.lock().push(connection.interrupter());
        Ok(Box::new(PostgresSession::new(
            connection,
            self.scratch.clone(),
            self.dbt.clone(),
        )))
    }

    fn scratch(&self) -> Option<&ScratchNames> {
        self.scratch.as_ref().map(|scratch| &scratch.names)
    }

    fn batches_statements(&self) -> bool {
        true
    }

    fn tells_sizes(&self) -> bool {
        true
    }

    fn interrupt(&self) {
        self.interrupters
            .lock()
            .iter()
            .for_each(Interrupter::interrupt);
    }
}
