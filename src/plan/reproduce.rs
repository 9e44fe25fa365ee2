//! SQL that finds a test's failing rows after the scratch schemas are gone.

use crate::project::quote_identifier;
use crate::sql;

/// A relation in scratch, and what can stand in for it.
pub struct Vanishing<'a> {
    /// As SQL names it.
    pub relation: String,
    pub name: &'a str,
    pub replacement: Replacement<'a>,
}

pub enum Replacement<'a> {
    /// A model's select.
    Select(&'a str),
    /// A seed or snapshot has no select that gives its rows: this is its name under the loaded target.
    Relation(String),
}

/// `query` with each vanishing relation written out as a CTE. Parents must come before their children.
pub fn standalone(query: &str, vanishing: &[Vanishing]) -> String {
    let selects = vanishing.iter().filter_map(|each| match each.replacement {
        Replacement::Select(select) => Some(select),
        Replacement::Relation(_) => None,
    });
    let mut taken: Vec<String> = selects.chain([query]).flat_map(cte_names).collect();
    let (mut renames, mut ctes, mut needed) = (Vec::new(), Vec::new(), Vec::new());
    let renamed = |sql: &str, renames: &[(&str, String)]| {
        renames.iter().fold(sql.trim().to_owned(), |sql, (from, to)| sql.replace(from, to))
    };
    for each in vanishing {
        let stand_in = match &each.replacement {
            Replacement::Relation(relation) => {
                needed.push(each.name.replace(['\n', '\r'], " "));
                relation.clone()
            }
            Replacement::Select(select) => {
                // Its own name keeps `orders.id` working, unless some CTE of that name would be read in its place.
                let mut name = each.name.to_owned();
                while taken.contains(&name) {
                    name.insert_str(0, "new_");
                }
                let select = renamed(sql::without_terminator(select), &renames);
                ctes.push(format!("{} as (\n{select}\n)", quote_identifier(&name)));
                taken.push(name.clone());
                quote_identifier(&name)
            }
        };
        renames.push((each.relation.as_str(), stand_in));
    }

    let mut sql = renamed(query, &renames);
    if !ctes.is_empty() {
        let has_ctes = sql::tokens(&sql).is_some_and(|tokens| tokens.first().is_some_and(|first| first.is("with")));
        let select = if has_ctes { format!("select * from (\n{sql}\n) as failing") } else { sql };
        sql = format!("with {}\n{select}", ctes.join(",\n"));
    }
    if !needed.is_empty() {
        sql = format!("-- First: dbt build --select {}\n{sql}", needed.join(" "));
    }
    sql
}

fn cte_names(sql: &str) -> Vec<String> {
    let tokens = sql::tokens(sql).unwrap_or_default();
    let definitions =
        tokens.windows(3).filter(|three| three[1].is("as") && three[2].is_any(&["(", "materialized", "not"]));
    definitions.filter_map(|three| three[0].name()).collect()
}
