//! Drops a run's schemas.

use super::write;
use crate::error::Result;
use crate::project::{quote_identifier, quote_literal};
use crate::warehouse::postgres::server::{Access, Connection, VIEW_FUNCTION, end_backends};

/// Each dropped relation takes several locks from a table that the whole server shares.
const RELATIONS_AT_ONCE: usize = 50;

pub fn drop_schemas(connection: &Connection, run: &str, schemas: &[String]) -> Result<()> {
    if schemas.is_empty() {
        return Ok(());
    }
    let list = |quote: fn(&str) -> String| {
        schemas
            .iter()
            .map(|name| quote(name))
            .collect::<Vec<_>>()
            .join(", ")
    };
    // Views and newer relations go first, so that no drop cascades far.
    let relations = connection.read(&format!(
        "select case relkind when 'v' then 'view' else 'table' end, format('%I.%I', nspname, relname), c.oid \
         from pg_class c join pg_namespace n on n.oid = relnamespace \
         where nspname in ({schemas}) and relkind in ('v', 'r') \
         union all select 'function', format('%I.%I()', nspname, proname), p.oid \
         from pg_proc p join pg_namespace n on n.oid = pronamespace \
         where nspname in ({schemas}) and proname between '{VIEW_FUNCTION}0' and '{VIEW_FUNCTION}a' \
         order by 1 desc, 3 desc",
        schemas = list(quote_literal)
    ))?;
    let mut messages = Vec::new();
    if run != super::run_id() {
        // A killed run's last query may still hold its locks.
        messages.push(end_backends(&format!("rowcall {run} ")));
    }
    if relations.rows.len() > RELATIONS_AT_ONCE {
        for batch in relations
            .rows
            .chunk_by(|a, b| a[0] == b[0])
            .flat_map(|kind| kind.chunks(RELATIONS_AT_ONCE))
        {
            let names: Vec<_> = batch.iter().filter_map(|row| row[1].as_deref()).collect();
            let (begin, kind) = (
                connection.begin(Access::Schemas),
                batch[0][0].as_deref().unwrap_or_default(),
            );
            messages.extend([
                format!(
                    "{begin}; drop {kind} if exists {} cascade",
                    names.join(", ")
                ),
                "commit".into(),
            ]);
        }
    }
    // Whatever fails here is tried again with its schema.
    connection.exchange(&messages);
    write(
        connection,
        &format!("drop schema if exists {} cascade", list(quote_identifier)),
    )
    .map(drop)
}
