//! The rows in which a unit test's result differs from what was expected, as a sample.

use super::Columns;
use crate::outcome::{Sample, SampleColumn};
use crate::sql::TypeFamily;

pub type Row = Vec<Option<String>>;

/// The rows that one side has more often than the other, each after the name of that side.
pub fn differences(actual: Vec<Row>, mut expected: Vec<Row>) -> Vec<Row> {
    let labelled = |side: &str, row: Row| [vec![Some(side.to_owned())], row].concat();
    let mut rows = Vec::new();
    for row in actual {
        match expected.iter().position(|other| *other == row) {
            Some(place) => drop(expected.remove(place)),
            None => rows.push(labelled("actual", row)),
        }
    }
    rows.extend(expected.into_iter().map(|row| labelled("expected", row)));
    rows
}

/// Marks the columns whose values differ between the sides, and prefers them where not all can be shown.
pub fn sample(mut rows: Vec<Row>, columns: &Columns, most_rows: usize) -> Sample {
    let differs = |place: usize| {
        let side = |name| {
            let mut values: Vec<_> = rows
                .iter()
                .filter(|row| row[0].as_deref() == Some(name))
                .map(|row| &row[place])
                .collect();
            values.sort();
            values
        };
        side("expected") != side("actual")
    };
    let mut shown: Vec<_> = (1..=columns.len())
        .map(|place| (place, differs(place)))
        .collect();
    shown.sort_by_key(|(place, differs)| (*place > 1, !differs));
    shown.truncate(Sample::MOST_COLUMNS - 1);
    shown.sort();

    // Rows that agree in every sound column stand together, with the expected one first.
    let sound: Vec<_> = shown
        .iter()
        .filter(|(_, differs)| !differs)
        .map(|(place, _)| *place)
        .collect();
    rows.sort_by_cached_key(|row| {
        (
            sound
                .iter()
                .map(|place| row[*place].clone())
                .collect::<Vec<_>>(),
            row[0].as_deref() == Some("actual"),
        )
    });
    let cut = |value: &Option<String>| value.as_deref().map(Sample::cut);
    let described = shown.iter().map(|(place, differs)| {
        let (name, sql_type) = &columns[place - 1];
        SampleColumn {
            name: name.clone(),
            numeric: TypeFamily::of(sql_type).is_numeric(),
            tested: *differs,
        }
    });
    Sample {
        columns: std::iter::once(SampleColumn {
            name: "row".to_owned(),
            ..SampleColumn::default()
        })
        .chain(described)
        .collect(),
        rows: rows
            .iter()
            // A wrong row takes two lines: what was expected, and what came.
            .take(2 * most_rows)
            .map(|row| {
                [0].into_iter()
                    .chain(shown.iter().map(|(place, _)| *place))
                    .map(|place| cut(&row[place]))
                    .collect()
            })
            .collect(),
        omitted_columns: columns.len() - shown.len(),
        query: None,
    }
}
