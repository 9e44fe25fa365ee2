//! What breaks a model's enforced contract, by the rules of dbt's `state:modified`.

use jiff::civil::Date;

use crate::data::Data;
use crate::project::{Adapter, Column, Node};
use crate::words::{name, named};

/// Each way in which `after` breaks the contract of `before`, as a phrase such as "it loses the column `id`".
pub fn breaches(before: &Node, after: &Node, adapter: Adapter) -> Vec<String> {
    let mut ways = Vec::new();
    if !before.has_contract() {
        return ways;
    }
    if !after.has_contract() {
        ways.push("it is no longer enforced".to_owned());
    }
    let mut lost = Vec::new();
    for old in &before.columns {
        let Some(new) = namesake(after, old) else {
            lost.push(&old.name);
            continue;
        };
        let was = old.data_type.as_deref().unwrap_or("untyped");
        let is = new.data_type.as_deref().unwrap_or("untyped");
        if !same_type(was, is) {
            let (column, is, was) = (name(&old.name), name(is), name(was));
            ways.push(format!("{column} is now {is}, was {was}"));
        }
    }
    if !lost.is_empty() {
        ways.push(format!("it loses {}", named("the column", &lost, 6)));
    }
    if holds_constraints(before) {
        ways.extend(lost_constraints(before, after, adapter));
    }
    ways
}

/// Whether two types differ at most in case and size, as `varchar(10)` and `VARCHAR(20)` do.
pub fn same_type(one: &str, other: &str) -> bool {
    without_sizes(one) == without_sizes(other)
}

fn without_sizes(data_type: &str) -> String {
    let parts = data_type.split(['(', ')']).map(str::trim);
    parts
        .filter(|part| !part.starts_with(|first: char| first.is_ascii_digit()))
        .map(str::to_lowercase)
        .filter(|part| part != "max")
        .collect()
}

/// The model's `deprecation_date`, if that has come. Its readers were told, so it may then be removed.
pub fn retired_on(node: &Node, today: Date) -> Option<Date> {
    let written = node.details.get("deprecation_date")?.to_string();
    let date: Date = written.trim().get(..10)?.parse().ok()?;
    (date <= today).then_some(date)
}

fn namesake<'a>(node: &'a Node, column: &Column) -> Option<&'a Column> {
    node.columns.iter().find(|other| other.name == column.name)
}

fn holds_constraints(node: &Node) -> bool {
    matches!(node.materialized(), "table" | "incremental")
}

fn lost_constraints(before: &Node, after: &Node, adapter: Adapter) -> Vec<String> {
    let mut ways = Vec::new();
    for (constraint, column) in before.all_constraints() {
        let kind = constraint.get("type").and_then(Data::as_str);
        let Some(kind) = kind.filter(|kind| enforced_by(adapter).contains(kind)) else {
            continue;
        };
        let (holder, remaining) = match column {
            None => ("it".to_owned(), after.constraints()),
            Some(old) => match namesake(after, old) {
                Some(new) => (name(&old.name), &*new.constraints),
                None => continue,
            },
        };
        if !remaining.iter().any(|it| same_constraint(it, constraint)) {
            ways.push(format!("{holder} loses a {} constraint", name(kind)));
        }
    }
    if !holds_constraints(after) && before.all_constraints().next().is_some() {
        let materialized = name(after.materialized());
        ways.push(format!("as a {materialized} it enforces no constraints"));
    }
    ways
}

fn same_constraint(one: &Data, other: &Data) -> bool {
    ["type", "name", "expression", "columns", "to", "to_columns"]
        .iter()
        .all(|key| one.get(key) == other.get(key))
}

/// The constraints that dbt's adapter takes its warehouse to enforce.
fn enforced_by(adapter: Adapter) -> &'static [&'static str] {
    match adapter {
        Adapter::Postgres | Adapter::DuckDb => {
            &["check", "not_null", "unique", "primary_key", "foreign_key"]
        }
        Adapter::Redshift | Adapter::Snowflake | Adapter::BigQuery | Adapter::Trino => {
            &["not_null"]
        }
        Adapter::Databricks => &["check", "not_null"],
        Adapter::ClickHouse => &["check"],
        Adapter::Spark => &[],
        Adapter::Athena | Adapter::Other => &["not_null", "foreign_key"],
    }
}
