//! SQL that finds a test's failing rows after the scratch schemas are gone.

use super::{inputs, parents_first};
use crate::project::{Kind, NodeId, Project};
use crate::sql;

/// A test's query with each scratch model that it needs written out as a CTE, whose name `mark` quotes.
///
/// `in_scratch` gives a node's name in SQL and its select, if it was built there. A seed or a snapshot has no select
/// that gives its rows, so it is read from the loaded target, and a comment says to build it.
pub fn standalone<'a>(
    project: &Project,
    test: NodeId,
    query: &str,
    mark: char,
    in_scratch: impl Fn(NodeId) -> Option<(String, Option<&'a str>)>,
) -> String {
    let mut needed = inputs(project, test);
    let mut vanishing = Vec::new();
    for id in parents_first(project, [test]).into_iter().rev() {
        let Some((relation, select)) = in_scratch(id).filter(|_| needed.contains(&id)) else {
            continue;
        };
        let select = select.filter(|_| matches!(project[id].kind, Kind::Model(_)));
        needed.extend(select.iter().flat_map(|_| inputs(project, id)));
        vanishing.push((&project[id], relation, select));
    }
    vanishing.reverse();
    // Of two unquoted names, one may be the start of the other.
    let renamed = |sql: &str, renames: &[(String, String)]| {
        let mut renames: Vec<_> = renames.iter().collect();
        renames.sort_by_key(|(from, _)| std::cmp::Reverse(from.len()));
        renames
            .into_iter()
            .fold(sql.trim().to_owned(), |sql, (from, to)| {
                sql.replace(from, to)
            })
    };
    let spelt = |name: String| name.replace('"', mark.encode_utf8(&mut [0; 4]));

    let selects = vanishing.iter().filter_map(|(_, _, select)| *select);
    let mut taken: Vec<String> = selects.chain([query]).flat_map(cte_names).collect();
    let (mut renames, mut ctes, mut to_build) = (Vec::new(), Vec::new(), Vec::new());
    for (node, relation, select) in vanishing {
        let Some(select) = select else {
            to_build.push(node.name.replace(['\n', '\r'], " "));
            renames.push((relation, spelt(node.loaded_relation().to_string())));
            continue;
        };
        // Its own name keeps `orders.id` working, unless some CTE of that name would be read in its place.
        let mut name = node.name.clone();
        while taken.contains(&name) {
            name.insert_str(0, "new_");
        }
        let quoted = spelt(crate::project::quote_identifier(&name));
        ctes.push(format!(
            "{quoted} as (\n{}\n)",
            renamed(sql::without_terminator(select), &renames)
        ));
        taken.push(name);
        renames.push((relation, quoted));
    }

    let mut sql = renamed(query, &renames);
    if !ctes.is_empty() {
        let has_ctes = sql::tokens(&sql)
            .is_some_and(|tokens| tokens.first().is_some_and(|first| first.is("with")));
        let select = if has_ctes {
            format!("select * from (\n{sql}\n) as failing")
        } else {
            sql
        };
        sql = format!("with {}\n{select}", ctes.join(",\n"));
    }
    if !to_build.is_empty() {
        sql = format!("-- First: dbt build --select {}\n{sql}", to_build.join(" "));
    }
    sql
}

fn cte_names(sql: &str) -> Vec<String> {
    let tokens = sql::tokens(sql).unwrap_or_default();
    let definitions = tokens
        .windows(3)
        .filter(|three| three[1].is("as") && three[2].is_any(&["(", "materialized", "not"]));
    definitions.filter_map(|three| three[0].name()).collect()
}
