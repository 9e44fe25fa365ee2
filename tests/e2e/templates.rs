//! Templates that ask the database while they render, and the built-in macros' SQL.

use crate::support::Project;

/// Checks each template against the text that it should render as, in a singular test of its own.
fn assert_renders(project: &Project, expectations: &[(&str, &str)]) {
    let comparisons = expectations.iter().map(|(template, text)| {
        (
            format!("$q${{% if execute %}}{template}{{% endif %}}$q$"),
            format!("$q${text}$q$"),
        )
    });
    assert_equal_in_sql(project, comparisons);
}

fn assert_equal_in_sql(project: &Project, comparisons: impl Iterator<Item = (String, String)>) {
    let mut count = 0;
    for (actual, expected) in comparisons {
        let sql = format!(
            "select got from (select ({actual})::text as got) a where got is distinct from {expected}"
        );
        project.write(&[(&format!("tests/t{count}.sql"), &sql)]);
        count += 1;
    }
    assert_eq!(project.run("test").exits(0).results().len(), count);
}

#[test]
fn query_results_hold_python_s_values() {
    let row = |select: &str| {
        format!("{{{{ run_query(\"select {select}\").rows[0].values() | join('|') }}}}")
    };
    assert_renders(
        &Project::new(&[]),
        &[
            (
                &row("1, 1.50, 2::float8, true, null, ''"),
                "1|1.50|2.0|True|None|",
            ),
            (
                &row("date '2020-01-02', timestamp '2020-01-02 03:04:05.6'"),
                "2020-01-02|2020-01-02 03:04:05.600000",
            ),
            (
                &row("json_build_array(1, null), array['a b', null]"),
                r#"[1, null]|["a b", null]"#,
            ),
            (
                "{% set t = run_query('select 1.5 as a, 2 as a') %}{{ t.column_names }} \
                 {{ t.column_types[0].jsonify(t[0][0]) is float }}",
                "('a', 'a_2') True",
            ),
            (
                &row("interval '1 day 2 hours', interval '-90 seconds'"),
                "1 day, 2:00:00|-1 day, 23:58:30",
            ),
            (
                "{% set t = run_query('select 1 as a union all select 2') %}{{ t.columns.a.values() }} {{ t[-1].a }}",
                "(1, 2) 2",
            ),
            (
                "{% call statement('s', fetch_result=true) %}select 7{% endcall %}{{ load_result('s').data }}",
                "[(7,)]",
            ),
        ],
    );
}

#[test]
fn the_adapter_reads_the_catalog() {
    let project = Project::new(&[]);
    project
        .sql(r#"create schema raw; create view raw."it's" as select 1.5::numeric(4,1) as "A b", 'x'::varchar(3) as c"#);
    let relation = "adapter.get_relation(target.database, 'raw', \"it's\")";
    let columns = format!(
        "{{% for c in adapter.get_columns_in_relation({relation}) %}}{{{{ c.quoted }}}} {{{{ c.data_type }}}};{{% endfor %}}"
    );
    assert_renders(
        &project,
        &[
            (
                &format!(
                    "{{{{ {relation}.type }}}} {{{{ adapter.get_relation(none, 'raw', 'other') }}}}"
                ),
                "view None",
            ),
            (&columns, r#""A b" numeric(4,1);"c" character varying(3);"#),
            (
                "{{ adapter.check_schema_exists(none, 'raw') }} {{ get_columns_in_query('select 1 as x') }}",
                "True ['x']",
            ),
        ],
    );
}

#[test]
fn cross_database_macros_give_dbt_s_answers() {
    let between = |unit| {
        format!("dbt.datediff(\"'2019-12-31 23:59:59.9'\", \"'2020-01-05 00:00:00.1'\", '{unit}')")
    };
    let day = "\"date '2020-02-10'\"";
    let expectations = [
        (between("year"), "1"),
        (between("quarter"), "1"),
        (between("month"), "1"),
        (between("week"), "1"),
        (between("day"), "5"),
        (between("hour"), "97"),
        (between("minute"), "5761"),
        (between("second"), "345601"),
        (between("millisecond"), "345600200"),
        (format!("dbt.last_day({day}, 'month')"), "2020-02-29"),
        (format!("dbt.last_day({day}, 'quarter')"), "2020-03-31"),
        (format!("dbt.dateadd('week', -2, {day})"), "2020-01-27 00:00:00"),
        ("dbt.split_part(\"'a--b--c'\", \"'--'\", -1)".to_owned(), "c"),
        ("dbt.array_append(dbt.array_construct(), 1)".to_owned(), "{1}"),
        ("'select ' ~ dbt.listagg('n::text', order_by_clause='order by n desc', limit_num=2) ~ ' from generate_series(1, 3) n'".to_owned(), "3,2"),
        (format!("'select count(*) from (' ~ dbt.date_spine('day', {day}, dbt.date(2020, 3, 1)) ~ ') s'"), "20"),
    ];
    let comparisons = expectations
        .into_iter()
        .map(|(call, value)| (format!("{{{{ {call} }}}}"), format!("'{value}'")));
    assert_equal_in_sql(&Project::new(&[]), comparisons);
}

#[test]
fn a_template_cannot_read_the_ci_system_s_token() {
    let project = Project::new(&[
        (
            "tests/with_default.sql",
            "select 1 where '{{ env_var('GH_TOKEN', 'unset') }}' <> 'unset'",
        ),
        ("tests/without.sql", "{{ env_var('GH_TOKEN') if execute }}"),
    ]);
    let run = project
        .rowcall("test")
        .env("GH_TOKEN", "ghs_0123456789")
        .run();
    run.has("with_default", "pass")
        .has("without", "error")
        .says("a token of the CI system");
}

#[test]
fn the_stand_ins_for_dbt_utils_count_as_the_package_does() {
    let expectations = [
        (
            "accepted_range",
            "column_name: n, min_value: 1, max_value: 5, inclusive: false",
            "fail 2",
        ),
        (
            "at_least_one",
            "column_name: note, group_by_columns: [kind]",
            "fail 1",
        ),
        (
            "cardinality_equality",
            "column_name: kind, to: ref('b'), field: kind",
            "fail 3",
        ),
        ("equal_rowcount", "compare_model: ref('b')", "fail 3"),
        (
            "equal_rowcount",
            "compare_model: ref('a'), group_by_columns: [kind]",
            "pass",
        ),
        ("equality", "compare_model: ref('b')", "fail 8"),
        (
            "equality",
            "compare_model: ref('b'), exclude_columns: [NOTE], precision: 1",
            "fail 6",
        ),
        ("expression_is_true", "expression: n < 3", "fail 2"),
        (
            "fewer_rows_than",
            "compare_model: ref('a'), group_by_columns: [kind]",
            "fail 2",
        ),
        (
            "mutually_exclusive_ranges",
            "lower_bound_column: n, upper_bound_column: n + 1, gaps: not_allowed",
            "fail 1",
        ),
        (
            "not_accepted_values",
            "column_name: kind, values: [x, z]",
            "fail 1",
        ),
        ("not_constant", "column_name: kind", "pass"),
        ("not_empty_string", "column_name: note", "fail 1"),
        (
            "not_null_proportion",
            "column_name: note, at_least: 0.6",
            "fail 1",
        ),
        (
            "recency",
            "field: current_date - n, datepart: day, interval: 2, group_by_columns: [kind]",
            "fail 1",
        ),
        (
            "relationships_where",
            "column_name: n, to: ref('b'), field: n, from_condition: n < 5",
            "fail 2",
        ),
        ("sequential_values", "column_name: n", "fail 1"),
        (
            "unique_combination_of_columns",
            "combination_of_columns: [kind, note]",
            "fail 1",
        ),
    ];
    let tests = expectations
        .iter()
        .enumerate()
        .map(|(index, (test, arguments, _))| {
            format!("      - dbt_utils.{test}: {{name: t{index}, arguments: {{{arguments}}}}}\n")
        });
    let project = Project::new(&[
        (
            "models/a.sql",
            "select * from (values (1, 'x', 'a'), (2, 'x', ' '), (3, 'y', null), (5, 'y', null)) t (n, kind, note)",
        ),
        (
            "models/b.sql",
            "select 1 as n, 'x'::text as kind, 'b'::text as note",
        ),
        (
            "models/schema.yml",
            &format!(
                "models:\n  - name: a\n    data_tests:\n{}",
                String::from_iter(tests)
            ),
        ),
    ]);
    let run = project.run("check --all");
    for (index, (_, _, verdict)) in expectations.iter().enumerate() {
        run.has(&format!("t{index}"), verdict);
    }
}

#[test]
fn a_template_s_error_hides_the_rows_that_it_read_but_not_why_a_query_was_refused() {
    let read = "{% if execute %}{% set name = run_query('select email from raw.people')[0][0] %}";
    let project = Project::new(&[
        (
            "tests/raises.sql",
            &format!("{read}{{{{ exceptions.raise_compiler_error('bad ' ~ name) }}}}{{% endif %}}"),
        ),
        (
            "tests/writes.sql",
            &format!("{read}{{% do run_query('delete from raw.people') %}}{{% endif %}}"),
        ),
    ]);
    project.sql("create schema raw; create table raw.people as select 'zed@example.com' as email");
    project
        .run("test")
        .has("raises", "error")
        .hides("zed@")
        .says("outside the run's scratch schemas");
}

#[test]
fn a_relation_asked_for_in_the_wrong_case_is_not_taken_for_missing() {
    let template = "select 1 where {{ adapter.get_relation(none, 'raw', 'Orders') is not none }}";
    let project = Project::new(&[("tests/asks.sql", template)]);
    project.sql("create schema raw; create table raw.orders ()");
    project
        .run("test")
        .has("asks", "error")
        .says("differ only in case");
}

#[test]
fn the_work_tables_of_a_test_are_read_without_being_made() {
    let making = "{% if execute %}\
        {% set counts = api.Relation.create(target.database, 'raw', 'counts', 'table') %}\
        {% set limits = make_temp_relation(counts) %}\
        {% do run_query('begin') %}{% do drop_relation_if_exists(counts) %}\
        {% do run_query(create_table_as(false, counts, 'with o as (table raw.orders) select count(*) as n from o')) %}\
        {% do run_query(create_table_as(true, limits, 'select 0 as most, current_date as since where false')) %}\
        {% set names = adapter.get_columns_in_relation(limits) | map(attribute='name') | join(', ') %}\
        {% do run_query('insert into ' ~ limits ~ ' (' ~ names ~ \") values (1, '2020-01-01'), (2, null), (3, null)\") %}\
        {% do run_query('commit') %}";
    let project = Project::new(&[
        (
            "tests/reads.sql",
            &format!(
                "{making} select * from {{{{ counts }}}}, {{{{ limits }}}} where n > most {{% endif %}}"
            ),
        ),
        (
            "tests/asks.sql",
            &format!(
                "{making} select * from {{{{ limits }}}} where most = {{{{ run_query('table ' ~ counts)[0][0] }}}} {{% endif %}}"
            ),
        ),
        (
            "tests/updates.sql",
            &format!(
                "{making} {{% do run_query('update ' ~ counts ~ ' set n = 0') %}}{{% endif %}}"
            ),
        ),
    ]);
    project.sql("create schema raw; create table raw.orders as values (1), (2), (3); create table raw.counts as select 0 as n");
    for command in ["test", "check --all"] {
        let run = project.db().untouched_by(|| project.run(command));
        run.has("reads", "fail 2")
            .has("asks", "fail 1")
            .has("updates", "error");
    }
}
