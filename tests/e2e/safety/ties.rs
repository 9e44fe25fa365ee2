//! Nothing in scratch depends on production, so production's jobs run beside a check as they do without one.

use super::{Gate, new_role};
use crate::support::{Files, Project, dbt, succeed};

const RAW: &str = "
    create schema raw;
    create table raw.events (id serial primary key, name varchar(10) collate \"C\", amount numeric(8, 2));
    insert into raw.events (name, amount) values ('a', 1.5), ('b', 2.5);
    create table raw.people as select 1 as id";

/// Every way in which a model can come to depend on `raw.events`. Each gives two rows.
const READERS: Files = &[
    ("models/plain.sql", "select * from raw.events"),
    ("models/nested.sql", "select p.* from {{ ref('plain') }} p join raw.events using (id)"),
    (
        "models/stored.sql",
        "{{ config(materialized='materialized_view', indexes=[{'columns': ['id'], 'unique': true}],
           post_hook='create view {{ this.schema }}.on_stored as table {{ this }}') }} select * from raw.events",
    ),
    ("models/row_view.sql", "select e from raw.events e"),
    (
        "models/row_table.sql",
        "{{ config(materialized='table', post_hook='create view {{ this.schema }}.on_rows as table {{ this }}') }}
         select e, array[e] as many from raw.events e",
    ),
    (
        "models/row_fields.sql",
        "select (e).name from {{ ref('row_view') }} join {{ ref('row_table') }} using (e) where many[1] = e",
    ),
    (
        "models/hooked.sql",
        "{{ config(materialized='table', post_hook=[
           'set search_path = raw',
           'create view {{ this.schema }}.by_hook as select id from events',
           'do $$ begin create view {{ this.schema }}.by_block as select from raw.events; end $$',
           'create table {{ this.schema }}.alike (like raw.events including all)',
           'create view {{ this.schema }}.ruled as select 1 as id',
           'create rule passes as on insert to {{ this.schema }}.ruled do instead delete from raw.events',
           'create policy known on {{ this }} using (id in (select id from raw.events))',
           'alter table {{ this }} add foreign key (id) references raw.events',
           'create table {{ this.schema }}.child () inherits (raw.events)']) }}
         select id from raw.events",
    ),
    (
        "tests/rows.sql",
        "{% for model in ['plain', 'nested', 'stored', 'row_fields', 'hooked'] %}
         select 1 as one from {{ ref(model) }} union all {% endfor %}
         select 1 from {{ ref('hooked').schema }}.by_hook union all
         select 1 from {{ ref('hooked').schema }}.by_block union all
         select 1 from {{ ref('stored').schema }}.on_stored union all
         select 1 from {{ ref('row_table').schema }}.on_rows",
    ),
];

/// Keeps a run's schemas, and gives the first one's name.
fn keep(project: &Project) -> String {
    project.run("check --all --keep-schema").built_everything();
    project.db().scratch_schemas().remove(0)
}

#[test]
fn a_loads_statements_work_beside_every_kind_of_reader() {
    let project = Project::new(READERS);
    project.sql(RAW);
    let run = project.run("check --all --keep-schema");
    run.built_everything().has("rows", "fail 18");
    for job in [
        "drop table raw.events",
        "alter table raw.events drop column amount",
        "alter table raw.events alter column id type bigint",
        "alter table raw.events rename to old; create table raw.events (); drop table raw.old",
    ] {
        project.sql(&format!("begin; {job}; rollback"));
    }

    let schema = project.db().scratch_schemas().remove(0);
    project.sql(&format!(
        "insert into raw.events (name) values ('c'); refresh materialized view concurrently {schema}.stored"
    ));
    let rows = format!("select count(*) from {schema}.on_stored");
    assert_eq!(project.db().value(&rows), "3");
}

#[test]
fn ties_to_a_schema_where_writes_are_allowed_are_cut_too() {
    let project = Project::new(READERS);
    project.sql(RAW);
    let run = project.run("check --all --keep-schema --allow-writes raw");
    run.built_everything().summary_has("hooked_id_fkey");
    project.sql("drop table raw.events");
}

#[test]
fn a_hooks_function_is_no_tie() {
    let project = Project::new(&[(
        "models/a.sql",
        "{{ config(pre_hook=[
           'create function {{ this.schema }}.few() returns bigint begin atomic select count(*) from raw.events; end',
           'create function {{ this.schema }}.most() returns int return (select max(id) from raw.events)']) }}
         select {{ this.schema }}.few() + {{ this.schema }}.most() as total",
    )]);
    let schema = keep(project.sql(RAW));
    assert_eq!(project.db().value(&format!("table {schema}.a")), "4");
    project.sql("drop table raw.events");
}

#[test]
fn a_view_keeps_its_types_its_indexes_and_its_parallel_scans() {
    let project = Project::new(&[
        READERS[0],
        (
            "models/careful.sql",
            "select raw.careful(id) as id from raw.events",
        ),
    ]);
    project.sql(RAW).sql(
        "create function raw.careful(id int) returns int language plpgsql immutable
             as 'begin return id; exception when others then return 0; end'",
    );
    let schema = keep(&project);
    let columns = |relation: &str| {
        project.db().sql(&format!(
            "select attname, atttypid, atttypmod, attcollation from pg_attribute
             where attrelid = '{relation}'::regclass and attnum > 0 order by attnum"
        ))
    };
    assert_eq!(columns(&format!("{schema}.plain")), columns("raw.events"));

    let plan = |settings: &str, query: &str| {
        let explain = format!("{settings}; explain {}", query.replace("scratch", &schema));
        project.db().column(&explain).join("\n")
    };
    let by_key = plan(
        "set enable_seqscan = off",
        "select * from scratch.plain where id = 1",
    );
    assert!(by_key.contains("events_pkey"), "{by_key}");
    let free = "set parallel_setup_cost = 0; set parallel_tuple_cost = 0; set min_parallel_table_scan_size = 0";
    assert!(plan(free, "select sum(amount) from scratch.plain").contains("Parallel Seq Scan"));
    assert!(!plan(free, "select sum(id) from scratch.careful").contains("Gather"));
}

#[test]
fn dbt_syncs_columns_beside_a_live_check() {
    let orders = |columns: &str| {
        format!(
            "{{{{ config(materialized='incremental', unique_key='id', on_schema_change='sync_all_columns') }}}}
             select {columns}"
        )
    };
    let totals = "{{ config(materialized='table') }} select * from {{ ref('orders') }}";
    let project = Project::new(&[
        (
            "models/orders.sql",
            &orders("1 as id, 2 as amount, 3 as spare"),
        ),
        ("models/totals.sql", totals),
        ("models/recent.sql", "select id from {{ ref('orders') }}"),
        (
            "tests/gated.sql",
            "select 1 from public.gate() -- {{ ref('totals') }} {{ ref('recent') }}\n",
        ),
    ]);
    project.build_production();
    project.pull_request(&[
        ("models/totals.sql", &format!("{totals} where id > 0")),
        ("models/recent.sql", "select * from {{ ref('orders') }}"),
    ]);
    let gate = Gate::close(project.db());
    let running = project.rowcall("check --base main --keep-schema").spawn();
    gate.wait_for(1);

    let deploy = project.outside("deploy");
    succeed(
        project
            .command("cp")
            .arg("-r")
            .arg(project.root())
            .arg(&deploy),
    );
    let deploy_columns = |columns: &str| {
        std::fs::write(deploy.join("models/orders.sql"), orders(columns)).unwrap();
        let arguments = "run --target prod --select orders".split(' ');
        succeed(project.command(dbt()).current_dir(&deploy).args(arguments));
    };
    // Production's own view would stop dbt as well.
    project.sql("drop view analytics.recent");
    deploy_columns("1 as id, 2.5 as amount");
    assert_eq!(
        project.db().sql("select amount from analytics.orders"),
        [["2.5"]]
    );
    gate.open();
    running.wait().has("totals", "pass").has("recent", "pass");
}

/// `late` reads `from`, but only once the gate has opened.
fn gated_reader(from: &str) -> Project {
    let late = format!(
        "{{{{ config(materialized='table', pre_hook='select public.gate()') }}}}
         select amount + 1 as more from {from} -- {{{{ ref('plain') }}}}"
    );
    let project = Project::new(&[READERS[0], ("models/late.sql", &late)]);
    let role = new_role(project.db(), "");
    project.sql(RAW).write_profile(&format!("user: {role}"));
    project.sql(&format!(
        "grant usage on schema raw to {role}; grant select on raw.events to {role}"
    ));
    project
}

#[test]
fn a_change_in_production_is_not_blamed_on_the_author() {
    for from in ["{{ ref('plain') }}", "raw.events"] {
        for job in [
            "drop table raw.events",
            "alter table raw.events rename to old",
            "alter table raw.events drop column amount",
            "alter table raw.events alter column amount type text",
        ] {
            let project = gated_reader(from);
            let gate = Gate::close(project.db());
            let running = gate.hold(&project);
            project.sql(job);
            gate.open();
            running
                .wait()
                .exits(2)
                .says("production changed during the run");
            assert_eq!(project.db().scratch_schemas(), [""; 0]);
        }
    }
}

#[test]
fn the_authors_mistake_stays_theirs_while_other_tables_change() {
    for from in ["raw.events where oops", "raw.evnets"] {
        let project = gated_reader(from);
        let gate = Gate::close(project.db());
        let running = gate.hold(&project);
        project.sql("drop table raw.people; update raw.events set amount = 0; analyze raw.events");
        gate.open();
        running
            .wait()
            .exits(1)
            .has("late", "error")
            .hides("production changed");
    }
}

#[test]
fn a_view_follows_a_table_that_a_deploy_replaces() {
    let project = gated_reader("{{ ref('plain') }}");
    project.write(&[("tests/rows.sql", "select * from {{ ref('late') }}")]);
    let gate = Gate::close(project.db());
    let running = gate.hold(&project);
    project.sql(
        "create table raw.incoming as select 0 as added, * from raw.events limit 1; grant select on raw.incoming to public;
         drop table raw.events cascade; alter table raw.incoming rename to events",
    );
    gate.open();
    running.wait().has("late", "pass").has("rows", "fail 1");
}

#[test]
fn a_new_tables_foreign_key_to_production_is_checked_and_not_made() {
    let child = |id: u32| {
        format!(
            "{{% if execute %}}{{% do run_query('create table ' ~ this.schema ~ '.new_{id} (id int references raw.events (id));
               insert into ' ~ this.schema ~ '.new_{id} values ({id}), (null);
               alter table ' ~ this.schema ~ '.new_{id} rename to child_{id}') %}}{{% endif %}} select 1 as id"
        )
    };
    let project = Project::new(&[
        ("models/sound.sql", &child(1)),
        ("models/orphan.sql", &child(7)),
    ]);
    let run = project.sql(RAW).run("check --all --keep-schema");
    run.has("sound", "pass")
        .has("orphan", "error")
        .says("has no match for 1 row");
    project.sql("drop table raw.events");
}
