//! Foreign keys of contracts. They are checked by a query and never created, since creating one would lock the
//! table that it refers to, and leave triggers on it.

use super::builder::Builder;
use crate::error::Result;
use crate::plan::foreign_key::{ForeignKey, Parent, foreign_keys};
use crate::project::quote_literal;

impl Builder<'_> {
    pub fn check_foreign_keys(&self) -> Result<()> {
        foreign_keys(self.node).try_for_each(|key| self.check_foreign_key(&key))
    }

    fn check_foreign_key(&self, key: &ForeignKey) -> Result<()> {
        let (Parent::Call(written) | Parent::Name(written)) = &key.parent;
        let own = key.columns.join(", ");
        let broken = |how: &str| {
            self.broken(&format!(
                "the foreign key from `{own}` to `{written}` {how}"
            ))
        };
        let parent = match (key.parent_node(self.site.revision, self.node), &key.parent) {
            (Some(id), _) => (self.site.relations)(id).to_string(),
            (None, Parent::Name(name)) => name.clone(),
            (None, Parent::Call(_)) => return Err(broken("names nothing in the project")),
        };

        // Each key of the parent, as the list of its columns.
        let keys = self.guarded(&format!(
            "select indisprimary, (select string_agg(quote_ident(attname), ', ' order by array_position(indkey::int2[], attnum)) \
             from pg_attribute where attrelid = indrelid and attnum = any((indkey::int2[])[:indnkeyatts - 1])) \
             from pg_index where indrelid = {}::regclass and indisunique and indpred is null and indexprs is null",
            quote_literal(&parent)
        ))?;
        let normal = |list: &str| {
            let mut names: Vec<_> = list
                .split(',')
                .map(|name| name.trim().trim_matches('"').to_lowercase())
                .collect();
            names.sort();
            names
        };
        let wanted = key.parent_columns.join(", ");
        let theirs = keys.rows.iter().find_map(|row| match row.as_slice() {
            [Some(primary), Some(columns)] if wanted.is_empty() && primary == "t" => Some(columns),
            [_, Some(columns)] if normal(columns) == normal(&wanted) => Some(&wanted),
            _ => None,
        });
        let theirs = theirs.ok_or_else(|| {
            broken("finds no primary key or unique constraint on the columns that it refers to")
                .help("give that table a contract with such a constraint, or a unique index")
        })?;

        let qualified: Vec<_> = key
            .columns
            .iter()
            .map(|column| format!("child.{column}"))
            .collect();
        let orphans = self.count(&format!(
            "select count(*) from {} as child where ({own}) is not null \
             and not exists (select from {parent} where ({theirs}) = ({}))",
            self.into,
            qualified.join(", ")
        ))?;
        match orphans {
            0 => Ok(()),
            1 => Err(broken("has no match for 1 row")),
            _ => Err(broken(&format!("has no match for {orphans} rows"))),
        }
    }
}
