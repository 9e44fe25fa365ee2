//! One revision laid out in the database: which nodes are built in scratch, and where the others are read.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::catalog::Catalog;
use crate::error::Error;
use crate::job::Options;
use crate::plan::{self, Plan, reproduce};
use crate::project::{NodeId, Project, Relation};
use crate::revision::Revision;
use crate::warehouse::postgres::build::{Built, Columns, Site};
use crate::warehouse::postgres::scratch::Scratch;
use crate::warehouse::postgres::server::Connection;
use crate::warehouse::scratch::{ScratchRelation, Side};

pub struct Layer<'a> {
    pub revision: &'a Revision,
    pub side: Side,
    pub catalog: &'a Catalog,
    pub builds: BTreeMap<NodeId, Slot>,
    /// Relations that stand in production or in an earlier layer.
    reads: FxHashMap<NodeId, Standing<'a>>,
    /// The columns of the relations that have been described, by their names in SQL.
    described: Mutex<FxHashMap<String, Columns>>,
    scratch: Option<&'a Scratch>,
    options: &'a Options,
}

pub struct Slot {
    pub into: ScratchRelation,
    pub built: OnceLock<Result<Built, Unbuilt>>,
}

/// Why a node is not there: its own build failed, or that of an ancestor.
#[derive(Clone)]
pub struct Unbuilt {
    pub culprit: NodeId,
    pub error: Error,
}

#[derive(Clone, Copy)]
pub enum Standing<'a> {
    Production(&'a Relation),
    Scratch(&'a ScratchRelation, &'a Built),
}

impl<'a> Layer<'a> {
    /// With no scratch and an empty plan, everything is where the loaded target has it.
    pub fn new(
        revision: &'a Revision,
        (scratch, side): (Option<&'a Scratch>, Side),
        catalog: &'a Catalog,
        options: &'a Options,
        plan: &Plan,
        standing: impl Fn(NodeId) -> Option<Standing<'a>>,
    ) -> Self {
        let slot = |id: &NodeId| {
            let into = scratch?
                .names
                .place(revision.project[*id].relation.as_ref()?, side);
            Some((
                *id,
                Slot {
                    into,
                    built: OnceLock::new(),
                },
            ))
        };
        let builds = plan.builds.keys().filter_map(slot).collect();
        let reads = plan
            .reads
            .iter()
            .filter_map(|id| Some((*id, standing(*id)?)))
            .collect();
        Self {
            revision,
            side,
            catalog,
            builds,
            reads,
            described: Mutex::default(),
            scratch,
            options,
        }
    }

    pub fn project(&self) -> &'a Project {
        &self.revision.project
    }

    pub fn relation(&self, id: NodeId) -> Relation {
        let node = &self.project()[id];
        let stored = plan::seed_of(node).unwrap_or(id);
        let elsewhere = match (self.builds.get(&stored), self.reads.get(&stored)) {
            (Some(Slot { into, .. }), _) | (_, Some(&Standing::Scratch(into, _))) => {
                Some(into.relation())
            }
            (_, Some(Standing::Production(relation))) => Some(*relation),
            (None, None) => None,
        };
        elsewhere
            .or(node.relation.as_ref())
            .cloned()
            .unwrap_or_default()
    }

    /// Where a node can be read by now.
    pub fn standing(&self, id: NodeId) -> Option<Standing<'_>> {
        match self.builds.get(&id) {
            Some(slot) => Some(Standing::Scratch(
                &slot.into,
                slot.built.get()?.as_ref().ok()?,
            )),
            None => self.reads.get(&id).copied(),
        }
    }

    pub fn failure(&self, id: NodeId) -> Option<&Unbuilt> {
        self.builds.get(&id)?.built.get()?.as_ref().err()
    }

    /// Why a node cannot be built or tested, if something that it reads is not there.
    pub fn missing_input(&self, id: NodeId) -> Option<&Unbuilt> {
        if self.builds.is_empty() {
            return None;
        }
        plan::inputs(self.project(), id)
            .into_iter()
            .find_map(|input| self.failure(input))
    }

    pub fn at<R>(&self, connection: &Connection, work: impl FnOnce(&Site) -> R) -> R {
        let loaded = &self.revision.renderer.invocation().target;
        work(&Site {
            connection,
            revision: self.revision,
            relations: &|id| self.relation(id),
            target: self
                .scratch
                .map_or(loaded, |scratch| scratch.names.target(self.side)),
            scratch: self.scratch,
            options: self.options,
        })
    }

    /// A relation's columns, as [`Connection::describe`] gives them.
    pub fn columns(&self, connection: &Connection, relation: &str) -> Result<Columns, Error> {
        if let Some(columns) = self.described.lock().get(relation) {
            return Ok(columns.clone());
        }
        let columns = connection.describe(&format!("select * from {relation} as described"))?;
        self.described
            .lock()
            .insert(relation.to_owned(), columns.clone());
        Ok(columns)
    }

    /// A test's query with its inputs named as under the loaded target.
    pub fn as_loaded(&self, test: NodeId, sql: &str) -> String {
        plan::inputs(self.project(), test)
            .into_iter()
            .fold(sql.to_owned(), |sql, input| {
                let loaded = self.project()[input].loaded_relation();
                sql.replace(&self.relation(input).to_string(), &loaded.to_string())
            })
    }

    /// A test's query in a form that needs no scratch schema.
    pub fn standalone(&self, test: NodeId, sql: &str) -> String {
        reproduce::standalone(self.project(), test, sql, '"', |id| {
            match self.standing(id)? {
                Standing::Scratch(place, built) => {
                    Some((place.relation().to_string(), built.sql.as_deref()))
                }
                Standing::Production(_) => None,
            }
        })
    }
}
