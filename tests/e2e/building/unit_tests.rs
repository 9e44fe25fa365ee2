//! Unit tests.

use rstest::rstest;

use crate::support::{Engine, Project};

const LINES: (&str, &str) = (
    "models/lines.sql",
    "select 1 as id, 'ab'::varchar(2) as note, 1::numeric(5,2) as price, current_date as \"Day\", '{}'::json as extra",
);

#[test]
fn rows_are_typed_and_compared_as_dbt_does() {
    let cases = [
        (
            "rounded",
            "rows: [{price: 1.005}]",
            "rows: [{price: 1.014}]",
            "pass",
        ),
        (
            "uncut",
            "rows: [{note: it's long}]",
            "rows: [{note: it's long}]",
            "pass",
        ),
        (
            "any_case",
            "rows: [{day: 2024-01-05, extra: '{\"a\":1}'}]",
            "rows: [{DAY: 2024-1-5, extra: '{\"a\": 1}'}]",
            "pass",
        ),
        (
            "any_order",
            "rows: [{id: 1}, {id: 2}, {}]",
            "rows: [{id: null}, {id: 2}, {id: 1}]",
            "pass",
        ),
        (
            "from_csv",
            "format: csv, rows: \"id,note\\n1,\\n\"",
            "rows: [{id: 1, note: null}]",
            "pass",
        ),
        (
            "from_file",
            "format: csv, fixture: two",
            "rows: [{id: 1}, {id: 2}]",
            "pass",
        ),
        (
            "from_sql",
            "format: sql, rows: 'select {{ 1 + 1 }} as price'",
            "format: sql, rows: 'select 4 as twice, 2 as price'",
            "pass",
        ),
        ("no_rows", "rows: []", "rows: []", "pass"),
        ("unexpected", "rows: [{id: 1}]", "rows: []", "fail 1"),
        (
            "repeated",
            "rows: [{id: 1}, {id: 1}]",
            "rows: [{id: 1}]",
            "fail 1",
        ),
        (
            "other_scale",
            "rows: [{price: 1}]",
            "rows: [{twice: 2}]",
            "fail 1",
        ),
        ("misspelt", "rows: [{prise: 1}]", "rows: []", "error"),
        (
            "ragged",
            "rows: [{id: 1}, {id: 2}]",
            "rows: [{id: 1, note: null}, {id: 2}]",
            "error",
        ),
    ];
    let tests = cases.map(|(name, given, expect, _)| {
        format!("- {{name: {name}, model: totals, given: [{{input: ref('lines'), {given}}}], expect: {{{expect}}}}}\n")
    });
    let project = Project::new(&[
        LINES,
        (
            "models/totals.sql",
            "select *, price * 2 as twice from {{ ref('lines') }}",
        ),
        ("tests/fixtures/two.csv", "id\n1\n2\n"),
        (
            "models/unit.yml",
            &format!("unit_tests:\n{}", tests.concat()),
        ),
    ]);
    project.build_production();
    for command in ["check --all", "test --target prod"] {
        let run = project.db().untouched_by(|| project.run(command));
        run.says("did you mean `price`?");
        for (name, _, _, verdict) in cases {
            run.has(name, verdict);
        }
    }
}

/// dbt cannot type the rows of an ephemeral input.
#[test]
fn overrides_this_and_ephemeral_inputs_are_honoured() {
    let log = "{{ config(materialized='incremental') }}
        select id * {{ var('factor', 1) }} as id, '{{ env_var('REGION', 'eu') }}' as region from {{ ref('recent') }}
        {% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}";
    let test = "
unit_tests:
  - name: only_new
    model: log
    overrides: {macros: {is_incremental: true}, vars: {factor: 10}, env_vars: {REGION: us}}
    given:
      - {input: ref('recent'), rows: [{id: 1}, {id: 2}]}
      - {input: this, rows: [{id: 1}]}
    expect: {rows: [{id: 20, region: us}]}";
    let recent = (
        "models/recent.sql",
        "{{ config(materialized='ephemeral') }} select id from {{ ref('lines') }}",
    );
    Project::new(&[
        LINES,
        recent,
        ("models/log.sql", log),
        ("models/unit.yml", test),
    ])
    .run("check --all")
    .has("only_new", "pass");
}

#[rstest]
fn a_failure_sets_expected_against_actual(
    #[values(Engine::Native, Engine::Dbt, Engine::Adapter)] engine: Engine,
) {
    let test =
        "unit_tests: [{name: doubles, model: totals, given: [{input: ref('lines'), rows: [{id: 1}, {id: 2}, {id: 3}]}],
                expect: {rows: [{id: 1, twice: 2}, {id: 2, twice: 5}, {id: 3, twice: 7}]}}]";
    let totals = (
        "models/totals.sql",
        "select id, id * 2 as twice from {{ ref('lines') }}",
    );
    let run = Project::new(&[LINES, totals, ("models/unit.yml", test)])
        .through(engine)
        .run("check --all");
    let cells = |line: &str| {
        line.split(|c: char| !c.is_alphanumeric())
            .filter(|cell| !cell.is_empty())
            .collect::<Vec<_>>()
            .join(" ")
    };
    let rows: Vec<_> = run
        .summary
        .lines()
        .filter(|line| line.starts_with('|'))
        .map(cells)
        .filter(|row| !row.is_empty())
        .collect();
    assert_eq!(
        rows[1..],
        ["expected 2 5", "actual 2 4", "expected 3 7", "actual 3 6"]
    );
}
