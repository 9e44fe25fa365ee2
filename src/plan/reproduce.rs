//! SQL that finds a test's failing rows after the scratch schemas are gone.

use std::collections::{BTreeSet, VecDeque};

use super::inputs;
use crate::project::{Kind, NodeId, Project};
use crate::sql::dialect::Dialect;
use crate::sql::rename_relations;

/// The most models that one query writes out. Nobody reads more, and reports would grow with the square of a chain.
const MOST_MODELS: usize = 12;

/// A node that was built in scratch: its name there, and its select if it has one.
pub type InScratch<'a> = (String, Option<&'a str>);

/// A test's query with each scratch model that it needs written out as a CTE.
///
/// A seed or a snapshot has no select that gives its rows, so it is read from the loaded target, and a comment says
/// to build it. So are the models beyond the nearest few.
pub fn standalone<'a>(
    dialect: &'static dyn Dialect,
    project: &Project,
    test: NodeId,
    query: &str,
    in_scratch: impl Fn(NodeId) -> Option<InScratch<'a>>,
) -> String {
    let mut renames = Vec::new();
    let mut models = Vec::new();
    let mut to_build = Vec::new();
    let mut seen = BTreeSet::new();
    let mut pending = VecDeque::from(inputs(project, test));
    while let Some(id) = pending.pop_front() {
        if !seen.insert(id) {
            continue;
        }
        let Some((relation, select)) = in_scratch(id) else {
            continue;
        };
        let node = &project[id];
        let is_model = matches!(node.kind, Kind::Model(_));
        match select {
            Some(select) if is_model && models.len() < MOST_MODELS => {
                pending.extend(inputs(project, id));
                models.push((id, relation, select));
            }
            _ => {
                let ancestors = if is_model { "+" } else { "" };
                to_build.push(format!(
                    "{ancestors}{}",
                    node.name.replace(['\n', '\r'], " ")
                ));
                renames.push((relation, node.loaded_relation().to_string()));
            }
        }
    }

    let selects = models.iter().map(|(_, _, select)| *select);
    let mut taken: Vec<String> = selects
        .chain([query])
        .flat_map(|sql| cte_names(dialect, sql))
        .collect();
    let mut ctes = Vec::new();
    while !models.is_empty() {
        let is_waiting = |id: &NodeId| models.iter().any(|(other, ..)| other == id);
        let next = models
            .iter()
            .rposition(|(id, ..)| !inputs(project, *id).iter().any(is_waiting));
        let (id, relation, select) = models.remove(next.unwrap_or(0));
        // Its own name keeps `orders.id` working, unless some CTE of that name would be read in its place.
        let mut name = project[id].name.clone();
        while taken.contains(&dialect.fold(&name)) {
            name.insert_str(0, "new_");
        }
        taken.push(dialect.fold(&name));
        let quoting = project[id].loaded_relation().quoting;
        let name = quoting.adapter.name_part(&name, quoting.identifier);
        let select = rename_relations(dialect, dialect.without_terminator(select).trim(), &renames);
        ctes.push(format!("{name} as (\n{select}\n)"));
        renames.push((relation, name));
    }

    let mut sql = rename_relations(dialect, query.trim(), &renames);
    if !ctes.is_empty() {
        let tokens = dialect.tokens(&sql).unwrap_or_default();
        if tokens.first().is_some_and(|first| first.is("with")) {
            sql = format!("select * from (\n{sql}\n) as failing");
        }
        sql = format!("with {}\n{sql}", ctes.join(",\n"));
    }
    if !to_build.is_empty() {
        to_build.sort_unstable();
        sql = format!("-- First: dbt build --select {}\n{sql}", to_build.join(" "));
    }
    sql
}

fn cte_names(dialect: &'static dyn Dialect, sql: &str) -> Vec<String> {
    let tokens = dialect.tokens(sql).unwrap_or_default();
    let definitions = tokens
        .windows(3)
        .filter(|three| three[1].is("as") && three[2].is_any(&["(", "materialized", "not"]));
    definitions.filter_map(|three| three[0].name()).collect()
}
