//! Finds what ties a transaction's scratch relations to anything outside scratch.
//!
//! PostgreSQL refuses to drop or retype whatever another object depends on, so a tie would make production's jobs
//! fail. This is one cheap query, since every build asks it. `detach` cuts what it finds.

use std::collections::{BTreeMap, BTreeSet};

use super::footprint::{cells, unquoted};
use crate::jinja::QueryResult;
use crate::warehouse::scratch::ScratchNames;

/// What each relation that the transaction made or altered depends on, by itself or through one of its parts.
/// Such a relation is locked, and the locks are few however large the catalog is.
pub const QUERY: &str = "\
    select c.oid, relkind, relpersistence, relnamespace::regnamespace, \
      part.catalog::regclass, part.id, part.is_inner, refobjid, needed.type, needed.schema \
    from pg_class c, \
      lateral (select c.tableoid, c.oid, false union all select classid, objid, deptype = 'i' from pg_depend \
        where refclassid = c.tableoid and refobjid = c.oid and deptype in ('a', 'i')) part (catalog, id, is_inner), \
      lateral (select distinct refclassid, refobjid from pg_depend \
        where classid = part.catalog and objid = part.id) link, \
      pg_identify_object(refclassid, refobjid, 0) needed \
    where relkind in ('r', 'p', 'f', 'v', 'm', 'c') and c.oid = any(array( \
      select relation from pg_lock_status() where pid = pg_backend_pid() \
        and mode not in ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock')))";

/// The kinds of relation, as `pg_identify_object` names them.
const RELATIONS: [&str; 5] = [
    "table",
    "view",
    "materialized view",
    "foreign table",
    "sequence",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RelationKind {
    Table,
    View,
    MaterializedView,
    CompositeType,
}

/// A scratch relation that the transaction made or altered.
pub struct Touched {
    pub oid: u32,
    pub kind: RelationKind,
    /// Whether it is a table whose rows go to the write-ahead log.
    pub is_logged: bool,
    /// Whether its query, if it is a view, names anything outside scratch.
    pub reads_outside: bool,
    /// Whether a column has a type from outside, which may be a table's row type.
    pub has_outside_type: bool,
    pub tied_parts: BTreeSet<TiedPart>,
}

/// A default, constraint, policy, rule, trigger or parent that names a relation outside scratch.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct TiedPart {
    pub catalog: String,
    pub oid: String,
    /// The `oid` of that relation.
    pub needed: String,
}

impl Touched {
    pub fn has_query(&self) -> bool {
        matches!(
            self.kind,
            RelationKind::View | RelationKind::MaterializedView
        )
    }
}

/// Reads the answer to [`QUERY`]. The oldest relation comes first.
pub fn read(answer: QueryResult, scratch: &ScratchNames) -> Vec<Touched> {
    let mut touched = BTreeMap::new();
    for row in answer.rows {
        let [
            oid,
            kind,
            persistence,
            schema,
            catalog,
            part,
            is_inner,
            needed,
            needed_kind,
            needed_schema,
        ] = cells(row);
        let Ok(oid) = oid.parse() else { continue };
        if !scratch.owns(&unquoted(&schema)) {
            continue;
        }
        let relation = touched.entry(oid).or_insert_with(|| Touched {
            oid,
            kind: match kind.as_str() {
                "v" => RelationKind::View,
                "m" => RelationKind::MaterializedView,
                "c" => RelationKind::CompositeType,
                _ => RelationKind::Table,
            },
            is_logged: kind == "r" && persistence == "p",
            reads_outside: false,
            has_outside_type: false,
            tied_parts: BTreeSet::new(),
        });
        if !is_outside(&unquoted(&needed_schema), scratch) {
            continue;
        }
        // Of a view's rules, only the one that holds its query is an inner part.
        if catalog == "pg_rewrite" && is_inner == "t" {
            relation.reads_outside = true;
            continue;
        }
        if catalog == "pg_class" && needed_kind == "type" {
            relation.has_outside_type = true;
        }
        if RELATIONS.contains(&needed_kind.as_str()) {
            relation.tied_parts.insert(TiedPart {
                catalog,
                oid: part,
                needed,
            });
        }
    }
    touched.into_values().collect()
}

/// Whether a production job could change what is in this schema.
pub fn is_outside(schema: &str, scratch: &ScratchNames) -> bool {
    !(schema.is_empty()
        || schema.starts_with("pg_")
        || schema == "information_schema"
        || scratch.owns(schema))
}
