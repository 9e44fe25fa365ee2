//! The schemas that one run makes, writes in and drops.

mod lease;
mod removal;

use std::collections::BTreeSet;

use std::sync::OnceLock;

use parking_lot::Mutex;

use self::lease::Renewal;
use super::server::{Access, Connection, run_id};
use crate::error::{Error, Result};
use crate::jinja::QueryResult;
use crate::project::{Target, quote_identifier};
use crate::warehouse::scratch::{ScratchNames, ScratchRelation, Side};

/// Changes when the server recovers from a crash or fails over, both of which empty unlogged tables.
const LAST_CRASH: &str = "select extract(epoch from pg_stat_get_bgwriter_stat_reset_time())";

/// One run's schemas on the server. Shared between threads.
pub struct Scratch {
    pub names: ScratchNames,
    created: Mutex<BTreeSet<String>>,
    /// The answer to `LAST_CRASH` when the first schema was made.
    last_crash: OnceLock<Vec<Vec<Option<String>>>>,
    renewal: Mutex<Option<Renewal>>,
    /// What the database's event triggers write to whenever a scratch table is made, once the guard has found out.
    pub(super) ddl_logs: OnceLock<Vec<String>>,
}

/// How the name of every schema of a run starts.
fn prefix(run: &str) -> String {
    format!("rowcall_{run}")
}

impl Scratch {
    /// Chooses run-unique names. Nothing is created yet.
    pub fn new(target: &Target) -> Self {
        Self {
            names: ScratchNames::new(&prefix(run_id()), target),
            created: Mutex::default(),
            last_crash: OnceLock::new(),
            renewal: Mutex::default(),
            ddl_logs: OnceLock::new(),
        }
    }

    /// Creates, in one round trip, the side's main schema and whichever schemas of these relations are missing.
    pub fn create(
        &self,
        connection: &Connection,
        side: Side,
        relations: &[ScratchRelation],
    ) -> Result<()> {
        let mut created = self.created.lock();
        let wanted = relations
            .iter()
            .map(|relation| &relation.relation().schema)
            .chain([&self.names.target(side).schema]);
        let missing: BTreeSet<_> = wanted
            .filter(|name| !created.contains(*name))
            .cloned()
            .collect();
        if missing.is_empty() {
            return Ok(());
        }
        let mark = lease::mark();
        let make = |name: &String| {
            format!(
                "create schema if not exists {}; {}",
                quote_identifier(name),
                comment(name, &mark)
            )
        };
        let sql: String = missing.iter().map(make).collect();
        // They may exist even if no answer comes.
        self.renewal
            .lock()
            .get_or_insert_with(|| Renewal::start(connection));
        let answer = write(connection, &(sql + LAST_CRASH));
        let answer = answer.map_err(|error| Error {
            message: format!("cannot create a scratch schema: {}", error.message),
            ..error
        })?;
        self.last_crash.get_or_init(|| answer.rows);
        created.extend(missing);
        Ok(())
    }

    /// Marks the schemas that hooks have added, so that a sweep would know them.
    pub fn adopt(&self, connection: &Connection) -> Result<()> {
        mark_all(connection, &lease::mark()).map(drop)
    }

    /// An error if the server has lost what was built, in which case tests may have passed on empty tables.
    pub fn check_intact(&self, connection: &Connection) -> Result<()> {
        match self.last_crash.get() {
            Some(earlier) if connection.read(LAST_CRASH)?.rows != *earlier => {
                Err(Error::new("the database crashed or failed over during the run, so its results cannot be trusted")
                    .help("run again"))
            }
            _ => Ok(()),
        }
    }

    /// Drops what dead runs left behind, and gives a note if there was anything.
    pub fn sweep(&self, connection: &Connection) -> Option<String> {
        let swept = lease::abandoned(connection)
            .ok()?
            .into_iter()
            .filter_map(|(run, schemas)| {
                removal::drop_schemas(connection, &run, &schemas)
                    .ok()
                    .map(|()| schemas.len())
            });
        match swept.sum() {
            0_usize => None,
            1 => Some("Dropped a scratch schema that an earlier run left behind.".into()),
            count => Some(format!(
                "Dropped {count} scratch schemas that earlier runs left behind."
            )),
        }
    }

    /// Drops every schema of the run, even after an interruption.
    pub fn remove(&self, connection: &Connection) -> Result<()> {
        if !self.stop_renewing() || connection.is_throwaway() {
            return Ok(());
        }
        connection
            .cleaning_up(|| removal::drop_schemas(connection, run_id(), &own_schemas(connection)?))
    }

    /// Marks the schemas as kept, so that no sweep takes them, and returns their names.
    pub fn keep(&self, connection: &Connection) -> Result<Vec<String>> {
        self.stop_renewing();
        connection.cleaning_up(|| {
            mark_all(
                connection,
                "Kept by rowcall --keep-schema. Drop it when you are done.",
            )
        })
    }

    /// Whether the run got as far as making a schema.
    fn stop_renewing(&self) -> bool {
        self.renewal.lock().take().is_some()
    }
}

fn own_schemas(connection: &Connection) -> Result<Vec<String>> {
    let query = format!(
        "select nspname from pg_namespace where starts_with(nspname, '{}') order by 1",
        prefix(run_id())
    );
    Ok(connection
        .read(&query)?
        .rows
        .into_iter()
        .flatten()
        .flatten()
        .collect())
}

fn mark_all(connection: &Connection, mark: &str) -> Result<Vec<String>> {
    let schemas = own_schemas(connection)?;
    write(
        connection,
        &schemas
            .iter()
            .map(|name| comment(name, mark))
            .collect::<String>(),
    )?;
    Ok(schemas)
}

fn comment(schema: &str, text: &str) -> String {
    format!(
        "comment on schema {} is '{text}';",
        quote_identifier(schema)
    )
}

/// Commits statements that can safely run twice, as they do if the connection is lost.
fn write(connection: &Connection, sql: &str) -> Result<QueryResult> {
    connection.persisting(|| {
        let mut answers = connection.exchange(&[
            format!("{}; {sql}", connection.begin(Access::Write)).as_str(),
            "commit",
        ]);
        answers.remove(1).and(answers.remove(0))
    })
}
