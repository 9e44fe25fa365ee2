//! `on_schema_change`: what an incremental run does when its columns are not those of the table that it adds to.

use super::Columns;
use super::builder::Builder;
use crate::error::{Error, Result};
use crate::project::{Config, Relation, quote_identifier, quote_literal};
use crate::words::listed;

/// The width that dbt takes `text` to have.
const TEXT_WIDTH: u32 = 256;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Ignore,
    Fail,
    AppendNewColumns,
    SyncAllColumns,
}

impl Mode {
    pub fn of(config: &Config) -> Self {
        match config.text("on_schema_change") {
            Some("fail") => Self::Fail,
            Some("append_new_columns") => Self::AppendNewColumns,
            Some("sync_all_columns") => Self::SyncAllColumns,
            _ => Self::Ignore,
        }
    }
}

/// How the selected columns differ from a table's.
#[derive(Debug, Default, PartialEq)]
struct Difference<'a> {
    added: Vec<(&'a str, &'a str)>,
    removed: Vec<&'a str>,
    retyped: Vec<Retyped<'a>>,
}

#[derive(Debug, PartialEq)]
struct Retyped<'a> {
    name: &'a str,
    from: String,
    to: &'a str,
}

impl<'a> Difference<'a> {
    /// dbt first widens the table's strings to fit the selected ones, unless a contract forbids it.
    fn between(table: &'a Columns, selected: &'a Columns, widens: bool) -> Self {
        let mut difference = Self::default();
        for (name, to) in selected {
            let Some((_, from)) = table.iter().find(|(other, _)| other == name) else {
                difference.added.push((name, to));
                continue;
            };
            let from = match (width(from), width(to)) {
                (Some(held), Some(needed)) if held > needed => continue,
                (Some(held), Some(needed)) if held < needed && widens => {
                    format!("character varying({needed})")
                }
                _ => from.clone(),
            };
            if as_dbt_sees(&from) != as_dbt_sees(to) {
                difference.retyped.push(Retyped { name, from, to });
            }
        }
        let removed = table
            .iter()
            .filter(|(name, _)| selected.iter().all(|(other, _)| other != name));
        difference.removed = removed.map(|(name, _)| name.as_str()).collect();
        difference
    }

    fn added_names(&self) -> String {
        listed(self.added.iter().map(|(name, _)| name))
    }

    fn check_addable(&self) -> Result<()> {
        match self
            .added
            .iter()
            .find(|(_, sql_type)| sql_type.ends_with("[]"))
        {
            Some((name, _)) => Err(would_stop(&format!(
                "`{name}` is an array, which dbt cannot add to a table"
            ))),
            None => Ok(()),
        }
    }

    fn describe(&self) -> String {
        let added = self
            .added
            .iter()
            .map(|(name, _)| format!("`{name}` is new"));
        let removed = self.removed.iter().map(|name| format!("`{name}` is gone"));
        let retyped = self
            .retyped
            .iter()
            .map(|Retyped { name, from, to }| format!("`{name}` was {from} and is now {to}"));
        added
            .chain(removed)
            .chain(retyped)
            .collect::<Vec<_>>()
            .join(", ")
    }
}

/// The width of a string type, from its `format_type`.
fn width(sql_type: &str) -> Option<u32> {
    match sql_type.split_once('(') {
        None => matches!(sql_type, "text" | "character varying" | "bpchar").then_some(TEXT_WIDTH),
        Some(("character varying" | "character", size)) => size.strip_suffix(')')?.parse().ok(),
        Some(_) => None,
    }
}

/// dbt reads types from the information schema, which leaves out what an array holds and how precise a time is.
fn as_dbt_sees(sql_type: &str) -> String {
    match sql_type.split_once('(') {
        _ if sql_type.ends_with("[]") => "array".to_owned(),
        Some(("character", size)) => format!("character varying({size}"),
        Some((name @ ("timestamp" | "time"), rest)) => {
            format!(
                "{name}{}",
                rest.split_once(')').map_or("", |(_, zone)| zone)
            )
        }
        _ => sql_type.to_owned(),
    }
}

fn would_stop(why: &str) -> Error {
    Error::new(format!(
        "production's next run of this model would stop: {why}"
    ))
    .help(
        "undo that change of columns, or run the model with `--full-refresh` when this is deployed",
    )
}

impl Builder<'_> {
    /// Readies the scratch table for rows with these columns, and gives the names of those to insert.
    pub fn adapt_to(&mut self, selected: &Columns) -> Result<Vec<String>> {
        let mode = Mode::of(&self.node.config);
        let difference =
            Difference::between(&self.built.columns, selected, !self.node.has_contract());
        if mode == Mode::Fail && difference != Difference::default() {
            return Err(Error::new(format!(
                "`on_schema_change` is `fail`, and its incremental branch selects other columns than its full build: {}",
                difference.describe()
            )));
        }
        let mut changes = Vec::new();
        let retype =
            |name: &str, to: &str| format!("alter column {} type {to}", quote_identifier(name));
        for (name, held) in self
            .built
            .columns
            .iter()
            .filter(|_| !self.node.has_contract())
        {
            let needed = selected
                .iter()
                .find(|(other, _)| other == name)
                .and_then(|(_, sql_type)| width(sql_type));
            if let Some(needed) =
                needed.filter(|needed| width(held).is_some_and(|held| held < *needed))
            {
                changes.push(retype(name, &format!("character varying({needed})")));
            }
        }
        if mode != Mode::Ignore {
            difference.check_addable()?;
            changes.extend(
                difference
                    .added
                    .iter()
                    .map(|(name, to)| format!("add column {} {to}", quote_identifier(name))),
            );
        }
        if mode == Mode::SyncAllColumns {
            changes.extend(
                difference
                    .removed
                    .iter()
                    .map(|name| format!("drop column {}", quote_identifier(name))),
            );
            changes.extend(
                difference
                    .retyped
                    .iter()
                    .map(|column| retype(column.name, column.to)),
            );
        }
        if !changes.is_empty() {
            self.own(
                &changes
                    .iter()
                    .map(|change| format!("alter table {} {change}", self.into))
                    .collect::<Vec<_>>(),
            )?;
            self.built.columns = self.columns_of(self.into)?;
        }
        let inserted = if mode == Mode::Ignore {
            &self.built.columns
        } else {
            selected
        };
        Ok(inserted.iter().map(|(name, _)| name.clone()).collect())
    }

    /// Production's table and its columns, if there is one. dbt rebuilds a view in full.
    pub fn production_table(&self) -> Result<Option<(&Relation, Columns)>> {
        let Some(production) = self.build.production else {
            return Ok(None);
        };
        let name = quote_literal(&production.to_string());
        if self.count(&format!(
            "select count(*) from pg_class where oid = to_regclass({name}) and relkind in ('r', 'p')"
        ))? == 0
        {
            return Ok(None);
        }
        Ok(Some((production, self.columns_of(production)?)))
    }

    /// Works out what adding the rows in `new_rows` would do to production's table, from its catalog entry alone.
    pub fn hold_against_production(
        &mut self,
        new_rows: &Relation,
        selected: &Columns,
    ) -> Result<()> {
        let Some((production, columns)) = self.production_table()? else {
            return Ok(());
        };
        let difference = Difference::between(&columns, selected, !self.node.has_contract());
        let Difference {
            added,
            removed,
            retyped,
        } = &difference;
        let mode = Mode::of(&self.node.config);
        let mut notes = Vec::new();
        match mode {
            _ if difference == Difference::default() => {}
            Mode::Fail => {
                return Err(would_stop(&format!("`on_schema_change` is `fail`, and {}", difference.describe())));
            }
            Mode::Ignore if !removed.is_empty() => {
                return Err(would_stop(&format!(
                    "`on_schema_change` is `ignore`, and its table has {}, which the model no longer selects",
                    listed(removed)
                )));
            }
            Mode::Ignore if !added.is_empty() => notes.push(format!(
                "Production's table will not gain {} until a full refresh, because `on_schema_change` is `ignore`.",
                difference.added_names()
            )),
            Mode::AppendNewColumns if !removed.is_empty() => {
                notes.push(format!("Production's table will keep {}, with nulls in new rows.", listed(removed)));
            }
            Mode::SyncAllColumns if !removed.is_empty() => self.check_unused(production, removed)?,
            _ => {}
        }
        if mode != Mode::Ignore && !added.is_empty() {
            difference.check_addable()?;
            notes.push(format!(
                "Production's existing rows will have nulls in {} until a full refresh.",
                difference.added_names()
            ));
        }
        for Retyped { name, from, to } in retyped {
            let column = quote_identifier(name);
            let (kept, rows) = match mode {
                Mode::SyncAllColumns => (*to, format!("select null::{from}")),
                _ => (from.as_str(), format!("select {column} from {new_rows}")),
            };
            self.try_insert(kept, &rows).map_err(|cause| Error {
                kind: cause.kind,
                may_quote_data: cause.may_quote_data,
                ..would_stop(&format!(
                    "`{name}` is {from} there and {to} here: {}",
                    cause.message
                ))
            })?;
            if mode != Mode::SyncAllColumns && width(to).is_none() {
                notes.push(format!(
                    "In production `{name}` will stay {from}, not {to}, until a full refresh."
                ));
            }
        }
        self.built.notes.extend(notes);
        Ok(())
    }

    /// Lets the database say whether a column of this type takes these values.
    fn try_insert(&self, sql_type: &str, rows: &str) -> Result<()> {
        let trial = self.beside("trial");
        self.own(&[format!("create unlogged table {trial} (value {sql_type})")])?;
        self.guarded(&format!("insert into {trial} {rows}"))?;
        self.own(&[format!("drop table {trial}")])
    }

    /// dbt drops columns without `cascade`, and before it rebuilds the views that read them.
    fn check_unused(&self, production: &Relation, removed: &[&str]) -> Result<()> {
        let views = self.values(&format!(
            "select distinct ev_class::regclass::text from pg_depend \
             join pg_rewrite on classid = 'pg_rewrite'::regclass and pg_rewrite.oid = objid \
             join pg_attribute on attrelid = refobjid and attnum = refobjsubid \
             where refobjid = to_regclass({}) and attname in ({}) order by 1",
            quote_literal(&production.to_string()),
            removed
                .iter()
                .map(|name| quote_literal(name))
                .collect::<Vec<_>>()
                .join(", ")
        ))?;
        if views.is_empty() {
            return Ok(());
        }
        Err(would_stop(&format!(
            "it cannot drop {}, on which {} still depends",
            listed(removed),
            listed(views)
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn retyped(from: &str, to: &str, widens: bool) -> bool {
        let column = |sql_type: &str| vec![("a".to_owned(), sql_type.to_owned())];
        !Difference::between(&column(from), &column(to), widens)
            .retyped
            .is_empty()
    }

    #[test]
    fn types_differ_only_where_dbt_sees_it() {
        assert!(retyped("integer", "bigint", true));
        assert!(retyped("numeric(10,2)", "numeric(12,2)", true));
        assert!(retyped("character varying", "text", true));
        assert!(!retyped(
            "timestamp(3) with time zone",
            "timestamp with time zone",
            true
        ));
        assert!(!retyped("text", "character varying(10)", true));
    }

    #[test]
    fn strings_widen_unless_a_contract_forbids_it() {
        assert!(!retyped(
            "character varying(10)",
            "character varying(20)",
            true
        ));
        assert!(retyped(
            "character varying(10)",
            "character varying(20)",
            false
        ));
    }
}
