//! The schemas that one run makes, writes in and drops.

use super::server::Connection;
use crate::error::Result;
use crate::project::{Relation, Target};

/// One run's schemas. Shared between threads.
pub struct Scratch {}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    Head,
    Base,
}

/// A relation in a scratch schema: the only thing that a build can be aimed at.
#[derive(Clone, Debug)]
pub struct ScratchRelation(Relation);

impl ScratchRelation {
    pub fn relation(&self) -> &Relation {
        &self.0
    }
}

impl Scratch {
    /// Chooses run-unique names. Nothing is created yet.
    pub fn new(_target: &Target) -> Self {
        todo!()
    }

    /// The target as SQL and hooks see it: `schema` is the scratch schema.
    pub fn target(&self, _side: Side) -> &Target {
        todo!()
    }

    /// Where a relation with this name under the loaded target is built.
    pub fn place(&self, _relation: &Relation, _side: Side) -> ScratchRelation {
        todo!()
    }

    /// Creates, in one round trip, the side's main schema and whichever schemas of these relations are missing.
    pub fn create(&self, _connection: &Connection, _side: Side, _relations: &[ScratchRelation]) -> Result<()> {
        todo!()
    }

    /// Drops what dead runs left behind, and gives a note if there was anything.
    pub fn sweep(&self, _connection: &Connection) -> Option<String> {
        todo!()
    }

    /// Drops every schema that `create` made.
    pub fn remove(&self, _connection: &Connection) -> Result<()> {
        todo!()
    }

    /// Marks the schemas as kept, so that no sweep takes them, and returns their names.
    pub fn keep(&self, _connection: &Connection) -> Result<Vec<String>> {
        todo!()
    }
}
