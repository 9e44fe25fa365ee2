//! Which tests store their failing rows, and where.

use crate::error::{Error, Result};
use crate::project::{Node, NodeId, Relation, Target};
use crate::revision::Revision;

/// What [`taken`] says of a relation that may be somebody else's.
pub const UNKNOWN: &str = "there already, and is not known to hold this test's failures";

/// Whether a test's config, or else `--store-failures`, asks for its rows to be stored.
pub fn stores_failures(revision: &Revision, test: NodeId) -> bool {
    if revision.renderer.invocation().never_store_failures {
        return false;
    }
    let config = &revision.project[test].config;
    match config.text("store_failures_as") {
        Some(kind) => kind != "ephemeral",
        None => config
            .flag("store_failures")
            .unwrap_or(revision.renderer.invocation().store_failures),
    }
}

/// Where a test stores its failures. It is an error if that is the relation of one of the project's own nodes.
pub fn audit_relation(revision: &Revision, test: &Node, target: &Target) -> Result<Relation> {
    let relation = revision.renderer.relation_of(test, target)?;
    let name = relation.catalog_name();
    let named_alike = |other: &Relation| {
        other.identifier.eq_ignore_ascii_case(&name.1) && other.catalog_name() == name
    };
    let mut nodes = revision.project.nodes().map(|(_, node)| node);
    match nodes.find(|node| !node.is_test() && node.relation.as_ref().is_some_and(named_alike)) {
        Some(node) => Err(taken(
            &relation,
            &format!("the {} `{}`", node.resource_type(), node.label()),
        )),
        None => Ok(relation),
    }
}

/// Whether the project puts nothing but tests' failures in a schema, which is named as the catalog has it.
pub fn is_only_for_tests(revision: &Revision, target: &Target, schema: &str) -> bool {
    let is_there = |relation: &Relation| relation.catalog_name().0 == schema;
    let mut nodes = revision.project.nodes();
    !target.schema.eq_ignore_ascii_case(schema)
        && !nodes.any(|(_, node)| !node.is_test() && node.relation.as_ref().is_some_and(is_there))
}

/// The error for an audit relation whose name something else has.
pub fn taken(relation: &Relation, by: &str) -> Error {
    Error::new(format!("{relation} is {by}"))
        .help("give the test another `alias` or `schema`; or, if that is only an old audit table, drop it")
}
