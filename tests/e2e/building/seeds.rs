//! Seeds: their types, their values and their faults.

use rstest::rstest;

use crate::support::{Engine, Project};

#[rstest]
fn columns_get_dbts_types_and_values(
    #[values(Engine::Native, Engine::Dbt, Engine::Adapter)] engine: Engine,
) {
    let csv = "id,price,day,at,flag,word,nothing,id,\n\
               007,\"$1,200.50\",2024-1-5,2024-01-05 9:30:00,TRUE, yes ,,1,x\n\
               1e3,15%,,NULL,false,\"a\r\nb\\\",null,2,y\n";
    let project = Project::new(&[("seeds/things.csv", csv)]).through(engine);
    project.run("check --all --keep-schema").exits(0);
    assert_eq!(
        project.kept_columns("things"),
        "id integer, price double precision, day date, at timestamp without time zone, flag boolean, word text, \
         nothing integer, id_2 integer, i text"
    );
    assert_eq!(
        project.kept_rows("things"),
        [
            "(1000,15,,,f,\"a\nb\\\\\",,2,y)",
            "(7,1200.5,2024-01-05,\"2024-01-05 09:30:00\",t,\" yes \",,1,x)"
        ]
    );
}

#[test]
fn times_with_zones_become_the_sessions_local_time() {
    let project = Project::new(&[(
        "seeds/times.csv",
        "at\n2024-01-05T09:30:00Z\n2024-01-05T09:30:00\n",
    )]);
    project.sql(
        "do $$ begin execute format('alter database %I set timezone = ''Asia/Tokyo''', current_database()); end $$",
    );
    project.run("check --all --keep-schema").exits(0);
    assert_eq!(
        project.kept_rows("times"),
        ["(\"2024-01-05 09:30:00\")", "(\"2024-01-05 18:30:00\")"]
    );
}

#[rstest]
fn configs_set_types_quoting_and_the_delimiter(
    #[values(Engine::Native, Engine::Dbt, Engine::Adapter)] engine: Engine,
) {
    let project = Project::new(&[
        ("seeds/zones.csv", "Code\tRate\n007\t1.005\n"),
        (
            "seeds/schema.yml",
            r#"seeds: [{name: zones, config: {delimiter: "\t", quote_columns: false,
                column_types: {Code: varchar(3), Rate: "numeric(4,2)"}}}]"#,
        ),
    ])
    .through(engine);
    project.run("check --all --keep-schema").exits(0);
    assert_eq!(
        project.kept_columns("zones"),
        "code character varying(3), rate numeric(4,2)"
    );
    assert_eq!(project.kept_rows("zones"), ["(007,1.01)"]);
}

#[test]
fn rows_that_dbt_loads_wrongly_without_a_word_get_a_note() {
    let project = Project::new(&[
        ("seeds/blank.csv", "a,b\n1,2\n\n"),
        ("seeds/short.csv", "a,b\n1\n"),
        ("seeds/titled.csv", "Prices,\na,b\n"),
        ("seeds/spaced.csv", "a, b\n"),
        ("seeds/commas.csv", "a,b\n\"1,200\",\"1,2\"\n\"1,50\",x\n"),
        ("seeds/open.csv", "a,b\n1,\"x\n2,y\n"),
    ]);
    let run = project.run("check --all --keep-schema");
    run.exits(0)
        .says("seeds/blank.csv:3 is empty")
        .says("seeds/short.csv:2 has too few values")
        .says("seeds/open.csv:2 opens a quote");
    run.says("titled.csv:1 leaves a column")
        .says("spaced.csv:1 has a space")
        .says("commas.csv:3 has a decimal comma");
    assert_eq!(project.kept_rows("blank"), ["(,)", "(1,2)"]);
    assert_eq!(project.kept_rows("short"), ["(1,)"]);
}

#[test]
fn a_faulty_file_is_an_error_that_names_the_cause() {
    let project = Project::new(&[
        ("seeds/semicolons.csv", "id;price\n1;2,50\n"),
        ("seeds/tabs.csv", "id\tname\n1\tAnn\n"),
        ("seeds/ragged.csv", "id,name\n1,Ann\n2,Smith, Bob\n"),
        ("seeds/nothing.csv", ""),
        ("seeds/sound.csv", "id\n"),
    ]);
    let run = project.run("check --all");
    run.exits(1).has("sound", "pass").has("nothing", "error");
    run.says("separated by semicolons")
        .says("separated by tabs")
        .says("this row has 3 values")
        .says("seeds/ragged.csv:3");
}

#[test]
fn a_bad_value_deep_in_a_large_file_is_found_by_its_line() {
    let rows: String = (0..60_000)
        .map(|id| format!("{id},\"two\nlines of text\"\n"))
        .collect();
    let project = Project::new(&[
        ("seeds/sound.csv", &format!("id,note\n{rows}")),
        (
            "seeds/faulty.csv",
            &format!("id,note\n{rows}99999999999,large\n1,small\n"),
        ),
    ]);
    project
        .run("check --all --keep-schema")
        .has("faulty", "error")
        .says("seeds/faulty.csv:120002")
        .says("column_types");
    assert_eq!(
        project.db().value(&format!(
            "select count(distinct id) from {}",
            project.kept("sound")
        )),
        "60000"
    );
}
