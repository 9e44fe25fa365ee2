//! Follows each movement up to where it starts.

use super::suspects::Suspects;
use crate::outcome::{Cause, DataChange, Movement};
use crate::project::NodeId;

/// Says why each part of a movement happened. `upstream` holds the changes of the model's ancestors, with their causes.
pub fn add(movement: &mut Movement, suspects: &Suspects, upstream: &[DataChange]) {
    let first = |column: Option<&str>| {
        let mut causes = suspects.causes(column).into_iter();
        causes.find_map(|(parent, column)| origin(upstream, parent, column))
    };
    if movement.has_moved {
        movement.cause = first(None);
    }
    for column in &mut movement.columns {
        column.cause = first(Some(&column.name));
    }
}

/// Where the movement of a parent's column or, with none, of its rows starts. `None` if it did not move after all.
fn origin(upstream: &[DataChange], node: NodeId, column: Option<String>) -> Option<Cause> {
    let change = upstream.iter().rev().find(|change| change.node == node)?;
    let movement = change.movement.as_ref().filter(|it| it.has_moved)?;
    let of_rows = || (movement.cause.clone()).or(Some(Cause { node, column: None }));
    let Some(name) = column else {
        let rows_before = change.before.as_ref()?.rows;
        let has_other_rows = rows_before != change.after.rows || movement.rows_added > 0;
        return if has_other_rows { of_rows() } else { None };
    };
    let mut columns = movement.columns.iter();
    let moved = columns.find(|column| column.name.eq_ignore_ascii_case(&name))?;
    if moved.cause.is_some() {
        return moved.cause.clone();
    }
    if !moved.has_other_values {
        return of_rows();
    }
    let column = Some(moved.name.clone());
    Some(Cause { node, column })
}
