//! The schemas that one run makes, writes in and drops.

mod lease;
mod removal;

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::sync::OnceLock;

use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use self::lease::Renewal;
use super::server::{Access, Connection, run_id};
use crate::error::{Error, Result};
use crate::jinja::QueryResult;
use crate::project::{LONGEST_NAME, Relation, Target, quote_identifier};

/// Changes when the server recovers from a crash or fails over, both of which empty unlogged tables.
const LAST_CRASH: &str = "select extract(epoch from pg_stat_get_bgwriter_stat_reset_time())";

/// One run's schemas. Shared between threads.
pub struct Scratch {
    loaded_schema: String,
    /// One for each side.
    targets: [Target; 4],
    /// Which of the project's schemas each name has been given to.
    names: Mutex<FxHashMap<String, String>>,
    created: Mutex<BTreeSet<String>>,
    /// The answer to `LAST_CRASH` when the first schema was made.
    last_crash: OnceLock<Vec<Vec<Option<String>>>>,
    renewal: Mutex<Option<Renewal>>,
    /// What the database's event triggers write to whenever a scratch table is made, once the guard has found out.
    pub(super) ddl_logs: OnceLock<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    Head,
    Base,
    /// For tests whose every parent is built anew from the head.
    Whole,
    WholeBase,
}

/// A relation in a scratch schema: the only thing that a build can be aimed at.
#[derive(Clone, Debug)]
pub struct ScratchRelation(Relation);

impl ScratchRelation {
    pub fn relation(&self) -> &Relation {
        &self.0
    }
}

/// How the name of every schema of a run starts.
fn prefix(run: &str) -> String {
    format!("rowcall_{run}")
}

impl Scratch {
    /// Chooses run-unique names. Nothing is created yet.
    pub fn new(target: &Target) -> Self {
        Self {
            loaded_schema: target.schema.clone(),
            targets: ["", "b", "w", "wb"].map(|side| Target {
                schema: prefix(run_id()) + side,
                ..target.clone()
            }),
            names: Mutex::default(),
            created: Mutex::default(),
            last_crash: OnceLock::new(),
            renewal: Mutex::default(),
            ddl_logs: OnceLock::new(),
        }
    }

    /// The target as SQL and hooks see it: `schema` is the scratch schema.
    pub fn target(&self, side: Side) -> &Target {
        &self.targets[side as usize]
    }

    /// Where a relation with this name under the loaded target is built.
    pub fn place(&self, relation: &Relation, side: Side) -> ScratchRelation {
        let fold = |name: &str| {
            if relation.quoting.schema {
                name.to_owned()
            } else {
                name.to_ascii_lowercase()
            }
        };
        let (schema, loaded) = (fold(&relation.schema), fold(&self.loaded_schema));
        let mut name = self.target(side).schema.clone();
        if schema != loaded {
            name = format!(
                "{name}_{}",
                schema
                    .strip_prefix(&format!("{loaded}_"))
                    .unwrap_or(&schema)
            );
            if name.len() > LONGEST_NAME
                || *self
                    .names
                    .lock()
                    .entry(name.clone())
                    .or_insert(schema.clone())
                    != schema
            {
                let hash = format!("_{:08x}", FxBuildHasher.hash_one(&schema) as u32);
                name.truncate(name.floor_char_boundary(LONGEST_NAME - hash.len()));
                name += &hash;
            }
        }
        ScratchRelation(Relation {
            schema: name,
            ..relation.clone()
        })
    }

    /// Whether the schema is this run's. A hook may add one, by naming it after `target.schema`.
    pub fn owns(&self, schema: &str) -> bool {
        schema.starts_with(&self.target(Side::Head).schema)
    }

    pub fn is_named_in(&self, sql: &str) -> bool {
        sql.contains(&self.target(Side::Head).schema)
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
            .map(|relation| &relation.0.schema)
            .chain([&self.target(side).schema]);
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

#[cfg(test)]
mod tests {
    use super::*;

    fn suffixes(schemas: &[&str], side: Side) -> Vec<String> {
        let scratch = Scratch::new(&Target {
            schema: "ci".into(),
            ..Target::default()
        });
        let place = |schema: &&str| {
            scratch.place(
                &Relation {
                    schema: schema.to_string(),
                    ..Relation::default()
                },
                side,
            )
        };
        schemas
            .iter()
            .map(|schema| place(schema).0.schema.replace(&prefix(run_id()), ""))
            .collect()
    }

    #[test]
    fn names_follow_the_projects_schemas() {
        assert_eq!(
            suffixes(&["ci", "ci_marts", "snapshots", "ci_marts"], Side::Head),
            ["", "_marts", "_snapshots", "_marts"]
        );
        assert_eq!(suffixes(&["ci", "ci_marts"], Side::Base), ["b", "b_marts"]);
    }

    #[test]
    fn distinct_schemas_stay_distinct() {
        let long = "é".repeat(30);
        let names = suffixes(
            &[
                "ci_marts",
                "marts",
                &format!("{long}a"),
                &format!("{long}b"),
            ],
            Side::Head,
        );
        assert_eq!(names.iter().collect::<BTreeSet<_>>().len(), 4);
        assert!(
            names
                .iter()
                .all(|name| prefix(run_id()).len() + name.len() <= LONGEST_NAME)
        );
    }
}
