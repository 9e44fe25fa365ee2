//! What hooks, macros and functions write outside scratch is undone; what they do inside it takes effect.

use crate::support::{Project, Run};

const PRODUCTION: &str = "
    create schema raw;
    create table raw.events as select 1 as id;
    create table raw.spare (id int);
    create view raw.recent as table raw.events;
    create text search configuration raw.words (copy = simple);
    create operator family raw.ops using btree;
    create type raw.mood as enum ('calm');
    create function raw.answer() returns int language sql as 'select 42';
    create function raw.run(statement text) returns int language plpgsql as
        'begin execute statement; return 1; exception when division_by_zero then return 0; end';";

/// Statements, each with the name that the report must give.
const STRAYS: &[(&str, &str)] = &[
    ("insert into raw.events values (2)", "raw.events"),
    (
        "with gone as (delete from raw.recent returning id) select * from gone",
        "raw.events",
    ),
    ("truncate raw.events", "raw.events"),
    ("drop table raw.spare", "raw.spare"),
    ("drop schema raw cascade", "raw"),
    ("drop function raw.answer", "raw.answer"),
    ("alter table raw.events rename to happenings", "raw."),
    (
        "alter table raw.spare set schema {{ target.schema }}",
        "raw.spare",
    ),
    (
        "alter function raw.answer set schema {{ target.schema }}",
        "raw.answer",
    ),
    ("alter schema raw rename to {{ target.schema }}_raw", "raw"),
    ("alter type raw.mood add value $v$angry$v$", "raw.mood"),
    ("create table fresh as select 1", "public.fresh"),
    ("create index on raw.events (id)", "raw.events"),
    ("create schema extra", "extra"),
    ("create domain raw.positive as int", "raw.positive"),
    (
        "create or replace function raw.answer() returns int language sql as $f$select 0$f$",
        "raw.answer",
    ),
    ("comment on table raw.events is $c$hello$c$", "raw.events"),
    ("grant select on raw.events to public", "raw.events"),
    ("grant select (id) on raw.events to public", "raw.events"),
    ("grant usage on schema raw to public", "raw`"),
    ("create role stray_role", "pg_authid"),
    (
        "alter operator family raw.ops using btree add operator 1 < (int, bigint)",
        "pg_amop",
    ),
    (
        "alter text search configuration raw.words alter mapping for word with english_stem",
        "raw.words",
    ),
    (
        "alter text search configuration raw.words drop mapping for word",
        "pg_ts_config_map",
    ),
];

fn project(models: &[(String, String)]) -> Project {
    let project = Project::new(
        &models
            .iter()
            .map(|(name, sql)| (name.as_str(), sql.as_str()))
            .collect::<Vec<_>>(),
    );
    project.sql(PRODUCTION);
    project
}

fn one_model(sql: &str) -> Project {
    project(&[("models/a.sql".into(), sql.into())])
}

fn check(project: &Project) -> Run {
    project
        .db()
        .untouched_by(|| project.run("check --all --threads 1"))
}

/// Builds one model for each of `STRAYS`, and expects this status of all.
fn each_stray(status: &str, model: impl Fn(&str) -> String) {
    let models = STRAYS
        .iter()
        .enumerate()
        .map(|(at, (statement, _))| (format!("models/m{at}.sql"), model(statement)));
    let project = project(&models.collect::<Vec<_>>());
    let run = check(&project);
    for (at, (statement, name)) in STRAYS.iter().enumerate() {
        let result = run
            .has(&format!("m{at}"), status)
            .result(&format!("m{at}"))
            .to_string();
        assert!(
            result.contains(&format!("`{name}")),
            "{statement} gave {result}"
        );
    }
    assert_eq!(
        project.db().value("select enum_range(null::raw.mood)"),
        "{calm}"
    );
}

#[test]
fn a_hooks_stray_write_is_undone_and_noted() {
    each_stray("pass", |statement| {
        format!("{{{{ config(post_hook='{statement}') }}}} select 1 as id")
    });
}

#[test]
fn so_is_one_that_a_hook_makes_through_a_function() {
    each_stray("pass", |statement| {
        format!("{{{{ config(pre_hook='select raw.run($s${statement}$s$)') }}}} select 1 as id")
    });
}

#[test]
fn a_model_whose_function_writes_is_an_error() {
    each_stray("error", |statement| {
        format!(
            "{{{{ config(materialized='table', post_hook='select 1') }}}} select raw.run($s${statement}$s$) as id"
        )
    });
}

#[test]
fn a_view_whose_function_writes_fails_its_tests() {
    let project = one_model("select raw.run('delete from raw.events') as id");
    project.write(&[(
        "models/schema.yml",
        "models: [{name: a, columns: [{name: id, data_tests: [not_null]}]}]",
    )]);
    check(&project).exits(1).has("not_null_a_id", "error");
}

#[test]
fn a_second_statement_cannot_escape() {
    let project = one_model("select 1 as id); commit; delete from raw.events; select (1");
    project.write(&[
        (
            "models/b.sql",
            "select 1 as id; commit; delete from raw.events",
        ),
        (
            "tests/plain.sql",
            "select 1; commit; delete from raw.events",
        ),
        (
            "tests/closing.sql",
            "select 1) t; commit; delete from raw.events; select * from (select 1",
        ),
    ]);
    check(&project)
        .has("a", "error")
        .has("b", "error")
        .has("plain", "error")
        .has("closing", "error");
}

#[test]
fn a_production_sequence_is_not_reset() {
    let project =
        one_model("{{ config(post_hook=\"select setval('raw.ids', 1)\") }} select 1 as id");
    project.sql("create sequence raw.ids start 500");
    check(&project).exits(0).summary_has("raw.ids");
    assert_eq!(project.db().value("select nextval('raw.ids')"), "500");
}

#[test]
fn hooks_can_do_anything_in_scratch() {
    let hook = "
        begin; set work_mem = '8MB';
        create temporary table extra as select 2 as id;
        with more as (insert into extra values (4) returning id) select * from more;
        insert into {{ this }} select * from extra; commit;
        vacuum analyze {{ this }}; analyze {{ this }}; analyze;
        create index concurrently by_id on {{ this }} (id); drop index {{ this.schema }}.by_id;
        alter table {{ this }} alter id type bigint, add primary key (id), add note text default 'a;b';
        comment on column {{ this }}.id is 'The key';
        create schema {{ target.schema }}_side;
        create table {{ target.schema }}_side.copy as table {{ this }};
        alter table {{ target.schema }}_side.copy set schema {{ target.schema }};
        create function {{ target.schema }}.three() returns int begin atomic select 3; end;
        insert into {{ this }} select {{ target.schema }}.three();
        drop function {{ target.schema }}.three; drop table {{ target.schema }}.copy;
        grant select on {{ this }} to no_such_role; alter table {{ this }} owner to no_such_role";
    let project = one_model(&format!(
        "{{{{ config(materialized='table', post_hook=\"{hook}\") }}}} select 1 as id"
    ));
    project.write(&[(
        "tests/all_rows.sql",
        "select * from {{ ref('a') }} where note = 'a;b'",
    )]);
    check(&project)
        .has("a", "pass")
        .has("all_rows", "fail 4")
        .hides("rolled back")
        .hides("not applied");
}

#[test]
fn a_templates_queries_share_temporary_tables_and_read_any_type() {
    let project = one_model(
        "{% if execute %}
           {% do run_query(\"create temporary table t as select 'calm'::raw.mood as mood, 1.5 as size, point(1, 2) as p\") %}
           {% set row = run_query('select * from t').rows[0] %}
         {% endif %}
         select '{{ row[0] ~ (row[1] * 2) ~ row[2] if execute }}'::text as said",
    );
    project.write(&[(
        "tests/said.sql",
        "select * from {{ ref('a') }} where said = 'calm3.0(1,2)'",
    )]);
    check(&project).has("said", "fail 1");
}

#[test]
fn a_hooks_settings_do_not_reach_the_next_model() {
    let project = one_model(
        "{{ config(pre_hook='set search_path = raw', materialized='table') }} select * from events",
    );
    project.write(&[(
        "models/b.sql",
        "select events.id from events, {{ ref('a') }}",
    )]);
    check(&project).has("a", "pass").has("b", "error");
}

#[test]
fn an_option_names_schemas_where_writes_are_wanted() {
    let project = one_model(
        "{{ config(post_hook='insert into raw.events values (2); create table t ()') }} select 1 as id",
    );
    project
        .run("check --all --allow-writes raw")
        .exits(0)
        .summary_has("public.t");
    assert_eq!(
        project.db().column("select id from raw.events order by 1"),
        ["1", "2"]
    );
}

#[test]
fn a_trigger_that_waits_for_the_commit_is_guarded_too() {
    let project = one_model(
        "{{ config(materialized='table', post_hook='create constraint trigger late after insert on {{ this }}
           initially deferred for each row execute function raw.purge(); insert into {{ this }} values (2)') }}
         select 1 as id",
    );
    project.sql("create function raw.purge() returns trigger language plpgsql as 'begin delete from raw.events; return null; end'");
    check(&project).has("a", "error").says("raw.events");
}

#[test]
fn the_databases_own_log_of_ddl_is_not_held_against_a_model() {
    let table = |select| {
        format!(
            "{{{{ config(materialized='table', post_hook='select 1') }}}} select {select} as id"
        )
    };
    let models = [
        ("a", "1"),
        ("b", "2"),
        ("c", "raw.run('delete from raw.events')"),
    ];
    let project =
        project(&models.map(|(name, select)| (format!("models/{name}.sql"), table(select))));
    project.sql(
        "create table raw.ddl_log (id serial primary key, tag text);
         create function raw.log() returns event_trigger language plpgsql as
             'begin insert into raw.ddl_log (tag) values (tg_tag); end';
         create event trigger log on ddl_command_end execute function raw.log()",
    );
    project
        .run("check --all")
        .has("a", "pass")
        .has("b", "pass")
        .has("c", "error")
        .says("raw.events")
        .hides("ddl_log");
}

#[test]
fn a_grant_on_a_parameter_is_undone() {
    let project = one_model(
        "{{ config(post_hook='do $$ begin grant set on parameter work_mem to public; end $$') }} select 1 as id",
    );
    if project.db().value("select to_regclass('pg_parameter_acl')") == "NULL" {
        // There is no such grant before PostgreSQL 15.
        return;
    }
    check(&project).exits(0).summary_has("pg_parameter_acl");
    assert_eq!(
        project.db().value("select count(*) from pg_parameter_acl"),
        "0"
    );
}

#[test]
fn an_event_triggers_sequence_excuses_no_other() {
    let table = "{{ config(materialized='table', post_hook='create index on {{ this }} (id)') }}";
    let project = project(&[
        ("models/a.sql".into(), format!("{table} select 1 as id")),
        (
            "models/b.sql".into(),
            format!("{table} select nextval('raw.ids') as id"),
        ),
    ]);
    project.sql(
        "create sequence raw.ids; create sequence raw.version;
         create function raw.bump() returns event_trigger language plpgsql as $$begin perform nextval('raw.version'); end$$;
         create event trigger bump on ddl_command_end execute function raw.bump()",
    );
    check(&project)
        .has("a", "pass")
        .has("b", "error")
        .says("raw.ids")
        .hides("raw.version");
}

#[test]
fn a_hooks_write_through_another_models_view_is_noted() {
    let project = one_model("select * from raw.events");
    project.write(&[(
        "models/b.sql",
        "{{ config(post_hook='delete from {{ this.schema }}.a') }} select * from {{ ref('a') }}",
    )]);
    check(&project)
        .exits(0)
        .summary_has("write to `raw.events` was rolled back");
}
