//! Snapshots, as dbt's first run makes them: one current version of each row.

use super::builder::Builder;
use crate::data::Data;
use crate::error::{Error, Result};
use crate::project::Config;
use crate::words::listed;

const NO_HISTORY: &str = "It was built from today's rows alone, so whatever reads it saw none of production's history: \
                          a `unique` test on its key passes here, and fails there once a row has changed.";

impl Builder<'_> {
    pub fn snapshot(&mut self) -> Result<()> {
        let config = &self.node.config;
        let meta = meta_columns(config)?;
        let compiled = self.start(self.how())?;
        let added: Vec<_> = meta
            .iter()
            .map(|(name, value)| format!("{value} as {name}"))
            .collect();
        let create = format!(
            "{} {} as select *, {} from (",
            self.create_table(),
            self.into,
            added.join(", ")
        );
        self.store(&create, &compiled.sql, ") as sbq")?;
        self.built.sql = Some(compiled.sql);

        // Only later runs read `check_cols`, and they would stop on one that does not exist.
        if let (Some("check"), Some(Data::List(_))) =
            (config.text("strategy"), config.get("check_cols"))
        {
            let checked: Vec<_> = config.texts("check_cols").collect();
            let select = format!("select {} from {} limit 0", checked.join(", "), self.into);
            self.guarded(&select)
                .map_err(|error| error.during("its next run would stop on `check_cols`"))?;
        }
        self.check_history(meta.len())?;
        self.indexes()?;
        if !self
            .site
            .revision
            .project
            .children(self.build.node)
            .is_empty()
        {
            self.built.notes.push(NO_HISTORY.to_owned());
        }
        self.finish(self.how_later(false))
    }

    /// dbt adds new columns to production's table, but never its own, which are the last `meta` here.
    fn check_history(&self, meta: usize) -> Result<()> {
        let Some((_, existing)) = self.production_table()? else {
            return Ok(());
        };
        let names = self
            .built
            .columns
            .iter()
            .map(|(name, _)| name)
            .skip(self.built.columns.len().saturating_sub(meta));
        let missing: Vec<_> = names
            .filter(|name| existing.iter().all(|(other, _)| other != *name))
            .collect();
        if missing.is_empty() {
            return Ok(());
        }
        Err(Error::new(format!(
            "production's next run of this snapshot would stop: its table has no {}",
            listed(missing)
        ))
        .help("add or rename those columns in production's table when this is deployed"))
    }
}

/// The name and the value of each column that dbt adds.
fn meta_columns(config: &Config) -> Result<Vec<(String, String)>> {
    let needs = |what: &str| Error::new(format!("this snapshot needs {what}"));
    let updated_at = match (
        config.text("strategy"),
        config.text("updated_at"),
        config.get("check_cols"),
    ) {
        (None, ..) => return Err(needs("a `strategy`: `timestamp` or `check`")),
        (Some("timestamp"), None, _) => return Err(needs("`updated_at`")),
        (Some("check"), _, None) => return Err(needs("`check_cols`")),
        (Some("check"), _, Some(Data::Str(word))) if word != "all" => {
            return Err(needs("`check_cols` to be a list, or `all`"));
        }
        (_, updated_at, _) => updated_at.unwrap_or("now()::timestamp"),
    };
    if config.flag("unique_key") != Some(true) {
        return Err(needs("a `unique_key`"));
    }
    let version: Vec<_> = config
        .texts("unique_key")
        .chain([updated_at])
        .map(|part| format!("coalesce(({part})::varchar, '')"))
        .collect();
    // `nullif` gives the null the type of `updated_at`.
    let valid_to = format!(
        "coalesce(nullif({updated_at}, {updated_at}), {})",
        config.text("dbt_valid_to_current").unwrap_or("null")
    );
    let mut columns = vec![
        (
            "dbt_scd_id",
            format!("md5({})", version.join(" || '|' || ")),
        ),
        ("dbt_updated_at", updated_at.to_owned()),
        ("dbt_valid_from", updated_at.to_owned()),
        ("dbt_valid_to", valid_to),
    ];
    match (
        config.text("hard_deletes"),
        config.get("invalidate_hard_deletes"),
    ) {
        (Some(_), Some(_)) => {
            return Err(needs(
                "only one of `hard_deletes` and `invalidate_hard_deletes`",
            ));
        }
        (Some("new_record"), _) => columns.push(("dbt_is_deleted", "'False'".to_owned())),
        (None | Some("ignore" | "invalidate"), _) => {}
        (Some(_), _) => {
            return Err(needs(
                "`hard_deletes` to be `ignore`, `invalidate` or `new_record`",
            ));
        }
    }
    let renamed = |name| {
        config
            .get("snapshot_meta_column_names")?
            .get(name)?
            .as_str()
    };
    Ok(columns
        .into_iter()
        .map(|(name, value)| (renamed(name).unwrap_or(name).to_owned(), value))
        .collect())
}
