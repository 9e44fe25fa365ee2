//! What PostgreSQL's catalog says of many relations, in one query.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::server::Connection;
use crate::error::Result;
use crate::project::{Relation, quote_literal};
use crate::warehouse::Stored;

/// The columns of the table `c` that an index keeps unique, as `=` compares them. That takes the default operator
/// class of the column's own type: on `citext`, `text_ops` is a default too, and lets `A` stand beside `a`. A parent's
/// index does not hold across the tables that inherit from it.
const UNIQUE_COLUMNS: &str = "\
    select json_agg(attname) from pg_catalog.pg_index \
    join pg_catalog.pg_attribute on attrelid = indrelid and attnum = indkey[0] \
    join pg_catalog.pg_opclass o on o.oid = indclass[0] \
    where indrelid = c.oid and indisunique and indisvalid and indnkeyatts = 1 and indpred is null \
    and opcdefault and (opcintype = atttypid or opcintype = 'text'::regtype and atttypid = 'varchar'::regtype) \
    and indcollation[0] = attcollation and (relkind = 'p' or not relhassubclass)";

pub fn look_up(connection: &Connection, relations: &[Relation]) -> Result<Vec<Option<Stored>>> {
    let names: Vec<(String, String)> = relations.iter().map(Relation::catalog_name).collect();
    let list = |names: BTreeSet<&String>| {
        Vec::from_iter(names.into_iter().map(|name| quote_literal(name))).join(",")
    };
    let sql = format!(
        "select current_database(), nspname, relname, case when relkind <> 'v' then greatest(relpages, 0) end, \
         case when relhasindex then ({UNIQUE_COLUMNS}) end \
         from pg_catalog.pg_class c join pg_catalog.pg_namespace n on n.oid = relnamespace \
         where relkind in ('r', 'p', 'f', 'v', 'm') and nspname in ({}) and relname in ({})",
        list(names.iter().map(|(schema, _)| schema).collect()),
        list(names.iter().map(|(_, name)| name).collect())
    );
    let mut connected_to = None;
    let mut found = FxHashMap::default();
    for row in connection.read(&sql)?.rows {
        let Ok([database, Some(schema), Some(name), pages, unique]) = <[_; 5]>::try_from(row)
        else {
            continue;
        };
        connected_to = database;
        let unique_columns = unique
            .and_then(|names| serde_json::from_str(&names).ok())
            .unwrap_or_default();
        found.insert(
            (schema, name),
            Stored {
                is_view: pages.is_none(),
                pages: pages.and_then(|pages| pages.parse().ok()),
                unique_columns,
            },
        );
    }
    // PostgreSQL cannot read across databases.
    let is_reachable = |relation: &Relation| match (&relation.database, &connected_to) {
        (Some(named), Some(connected)) => named.eq_ignore_ascii_case(connected),
        _ => true,
    };
    let stored = |(relation, name)| {
        if is_reachable(relation) {
            found.get(name).cloned()
        } else {
            None
        }
    };
    Ok(relations.iter().zip(&names).map(stored).collect())
}
