//! What the database already holds of a revision's nodes, in one look-up.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::job::Job;
use crate::plan::shape::{Fault, Shape};
use crate::project::{NodeId, Project, Relation, quote_literal};
use crate::warehouse::postgres::server::Connection;
use crate::{plan, sql};

#[derive(Default)]
pub struct Catalog {
    /// The models, seeds and snapshots that production has.
    pub production: FxHashMap<NodeId, Relation>,
    /// Roughly the pages read to get each node's rows: its own if it is a table, else its parents'.
    weights: FxHashMap<NodeId, u64>,
    origins: FxHashMap<NodeId, NodeId>,
    /// By the relation's name in SQL.
    unique_columns: FxHashMap<String, Vec<String>>,
}

impl Catalog {
    /// Looks up `nodes` and all that they read.
    pub fn read(
        connection: &Connection,
        job: &Job,
        project: &Project,
        nodes: impl IntoIterator<Item = NodeId>,
    ) -> Result<Self> {
        let database = &job.head.renderer.invocation().target.database;
        let upstream = plan::parents_first(project, nodes);
        let mut wanted = FxHashMap::default();
        for &id in &upstream {
            let node = &project[id];
            let deployed = job
                .production
                .filter(|_| node.is_buildable())
                .map(|production| production.relation(node));
            // PostgreSQL cannot read across databases.
            let reachable = |relation: &Relation| {
                relation
                    .database
                    .as_ref()
                    .is_none_or(|name| name == database)
            };
            if let Some(relation) = deployed
                .unwrap_or_else(|| node.relation.clone())
                .filter(reachable)
            {
                wanted.insert(id, (relation.catalog_name(), relation));
            }
        }
        let found = stored(connection, wanted.values().map(|(name, _)| name))?;

        let mut catalog = Self::default();
        for id in upstream {
            let standing = wanted
                .remove(&id)
                .and_then(|(name, relation)| Some((found.get(&name)?, relation)));
            let of_parents = || {
                project[id]
                    .parents
                    .iter()
                    .map(|parent| catalog.weight(*parent))
                    .fold(0, u64::saturating_add)
            };
            let weight = standing
                .as_ref()
                .and_then(|(stored, _)| stored.pages)
                .unwrap_or_else(of_parents);
            catalog.weights.insert(id, weight);
            if let Some((stored, relation)) = standing
                .as_ref()
                .filter(|(stored, _)| !stored.unique_columns.is_empty())
            {
                catalog
                    .unique_columns
                    .insert(relation.to_string(), stored.unique_columns.clone());
            }
            let origin = project[id]
                .parents
                .iter()
                .map(|parent| catalog.origin(*parent))
                .min();
            catalog.origins.insert(id, origin.unwrap_or(id));
            if let Some((_, relation)) =
                standing.filter(|_| job.production.is_some() && project[id].is_buildable())
            {
                catalog.production.insert(id, relation);
            }
        }
        Ok(catalog)
    }

    /// Whether an index already proves what a `unique` test would sort the table to find out.
    pub fn proves(&self, shape: &Shape) -> bool {
        let (Fault::Repeats(column), Some(unique)) =
            (&shape.fault, self.unique_columns.get(&shape.relation))
        else {
            return false;
        };
        sql::column_name(column).is_some_and(|column| unique.contains(&column))
    }

    /// The first of the parentless nodes from which this one descends.
    pub fn origin(&self, id: NodeId) -> NodeId {
        self.origins.get(&id).copied().unwrap_or(id)
    }

    pub fn weight(&self, id: NodeId) -> u64 {
        self.weights.get(&id).copied().unwrap_or(0)
    }
}

type Name = (String, String);

struct Stored {
    /// Absent for a view.
    pages: Option<u64>,
    unique_columns: Vec<String>,
}

/// The columns of the table `c` that an index keeps unique, as `=` compares them. A parent's index does not hold
/// across the tables that inherit from it.
const UNIQUE_COLUMNS: &str = "\
    select json_agg(attname) from pg_catalog.pg_index \
    join pg_catalog.pg_attribute on attrelid = indrelid and attnum = indkey[0] \
    join pg_catalog.pg_opclass o on o.oid = indclass[0] \
    where indrelid = c.oid and indisunique and indisvalid and indnkeyatts = 1 and indpred is null \
    and opcdefault and indcollation[0] = attcollation and (relkind = 'p' or not relhassubclass)";

/// Each of these relations that exists.
fn stored<'a>(
    connection: &Connection,
    names: impl Iterator<Item = &'a Name>,
) -> Result<FxHashMap<Name, Stored>> {
    let (schemas, names): (BTreeSet<_>, BTreeSet<_>) =
        names.map(|(schema, name)| (schema, name)).unzip();
    if names.is_empty() {
        return Ok(FxHashMap::default());
    }
    let list = |names: BTreeSet<&String>| {
        names
            .into_iter()
            .map(|name| quote_literal(name))
            .collect::<Vec<_>>()
            .join(",")
    };
    let sql = format!(
        "select nspname, relname, case when relkind <> 'v' then greatest(relpages, 0) end, \
         case when relhasindex then ({UNIQUE_COLUMNS}) end \
         from pg_catalog.pg_class c join pg_catalog.pg_namespace n on n.oid = relnamespace \
         where relkind in ('r', 'p', 'f', 'v', 'm') and nspname in ({}) and relname in ({})",
        list(schemas),
        list(names)
    );
    let rows = connection.read(&sql)?.rows.into_iter().filter_map(|row| {
        let [schema, name, pages, unique] = row.try_into().ok()?;
        let unique_columns = unique
            .and_then(|names| serde_json::from_str(&names).ok())
            .unwrap_or_default();
        Some((
            (schema?, name?),
            Stored {
                pages: pages.and_then(|pages| pages.parse().ok()),
                unique_columns,
            },
        ))
    });
    Ok(rows.collect())
}
