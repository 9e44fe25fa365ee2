//! A unit test's rows as SQL, typed by the relation that they stand for.

use super::super::build::Columns;
use crate::data::{Data, Map};
use crate::error::{Error, Result};
use crate::project::{quote_identifier, quote_literal};

/// A query with these columns and rows. A value that a row leaves out is null. `owner` names the rows in an error.
pub fn select(rows: &[Map], columns: &Columns, owner: &str) -> Result<String> {
    let tuple = |row: &Map| {
        let mut values = vec![&Data::Null; columns.len()];
        for (name, value) in row {
            values[place_of(name, columns, owner)?] = value;
        }
        let casts: Vec<_> = values
            .iter()
            .zip(columns)
            .map(|(value, (_, sql_type))| cast(value, sql_type))
            .collect();
        Ok(format!("({})", casts.join(", ")))
    };
    let (tuples, limit) = match rows {
        [] => (vec![tuple(&Map::default())?], " limit 0"),
        _ => (rows.iter().map(tuple).collect::<Result<_>>()?, ""),
    };
    let names: Vec<_> = columns
        .iter()
        .map(|(name, _)| quote_identifier(name))
        .collect();
    Ok(format!(
        "select * from (values\n  {}\n) as fixture ({}){limit}",
        tuples.join(",\n  "),
        names.join(", ")
    ))
}

/// The model's columns that the expected rows name; all of them if no rows are expected.
pub fn compared_columns(expected: &[Map], columns: &Columns) -> Result<Columns> {
    let Some(first) = expected.first().filter(|row| !row.is_empty()) else {
        return Ok(columns.clone());
    };
    if expected.iter().any(|row| row.len() != first.len()) {
        return Err(
            Error::new("the rows of `expect` do not all have the same columns")
                .help("dbt cannot run it so: write `null` where a row has no value"),
        );
    }
    first
        .keys()
        .map(|name| Ok(columns[place_of(name, columns, "the model")?].clone()))
        .collect()
}

fn place_of(name: &str, columns: &Columns, owner: &str) -> Result<usize> {
    let names = || columns.iter().map(|(name, _)| name.as_str());
    let place = names()
        .position(|other| other == name)
        .or_else(|| names().position(|other| other.to_lowercase() == name.to_lowercase()));
    place.ok_or_else(|| {
        let all = format!("its columns are {}", names().collect::<Vec<_>>().join(", "));
        Error::new(format!("{owner} has no column `{name}`")).suggest(name, names(), &all)
    })
}

fn cast(value: &Data, sql_type: &str) -> String {
    let is_string = sql_type.starts_with("character") && !sql_type.ends_with("[]");
    match value {
        Data::Null => format!("cast(null as {sql_type})"),
        Data::Bool(_) | Data::Int(_) | Data::Float(_) => format!("cast({value} as {sql_type})"),
        // A cast to a length would cut the text without a word.
        _ if is_string => format!("cast({} as varchar)", quote_literal(&value.to_string())),
        _ => format!("cast({} as {sql_type})", quote_literal(&value.to_string())),
    }
}
