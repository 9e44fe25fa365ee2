//! A publication for all tables sends nothing of scratch, so its subscriber keeps up.

use crate::support::{Files, Project, Server, Settings, wait_until};

/// Every way in which a run comes to make a table.
const MAKERS: Files = &[
    ("seeds/codes.csv", "id\n1\n"),
    (
        "models/small.sql",
        "{{ config(materialized='table') }} select * from {{ ref('codes') }}",
    ),
    (
        "models/merged.sql",
        "{{ config(materialized='incremental', unique_key='id') }} select 1 as id",
    ),
    (
        "models/stored.sql",
        "{{ config(materialized='materialized_view') }} table public.events",
    ),
    (
        "models/hooked.sql",
        "{{ config(materialized='table', post_hook=[
           'alter table {{ this }} set logged',
           'alter publication everything add table {{ this }}',
           'create table {{ this.schema }}.a as select 1 as id',
           'select 1 as id into {{ this.schema }}.b',
           'do $$ begin create table {{ this.schema }}.c as select 1 as id; end $$',
           'create table {{ this.schema }}.d (id int) partition by list (id)',
           'create table {{ this.schema }}.d1 partition of {{ this.schema }}.d default',
           'insert into {{ this.schema }}.d values (1)',
           'call public.run($$create table {{ this.schema }}.e (id int)$$)',
           'update {{ this }} set id = 2']) }}
         select 1 as id",
    ),
    (
        "snapshots/history.sql",
        "{% snapshot history %}{{ config(unique_key='id', strategy='check', check_cols='all') }}
         select 1 as id{% endsnapshot %}",
    ),
];

const PRODUCTION: &str = "create table events (id int primary key);
    create procedure run(statement text) language plpgsql as 'begin execute statement; end'";

const PUBLISHED: &str = "select tablename from pg_publication_tables";

#[test]
fn a_subscriber_outlives_a_check() {
    let server = Server::private(&Settings {
        config: "wal_level = logical",
        ..Settings::default()
    });
    let project = Project::on(server.database(), MAKERS);
    let subscriber = server.database();
    project
        .sql(PRODUCTION)
        .sql("create publication everything for all tables");
    // A subscription cannot make its own slot on the server that it is on.
    project.sql("select pg_create_logical_replication_slot('copy', 'pgoutput')");
    subscriber.sql(PRODUCTION);
    subscriber.sql(&format!(
        "create subscription copy connection '{}' publication everything with (create_slot = false, copy_data = false)",
        project.db().url()
    ));

    project.run("check --all").exits(0);
    project.write(&[(
        "models/hidden.sql",
        "{{ config(post_hook='call public.run($$create table {{ this.schema }}.f as select 1$$)') }} select 1 as id",
    )]);
    let run = project.run("check --all --keep-schema");
    run.has("hidden", "error").says("create unlogged table");
    assert_eq!(project.db().column(PUBLISHED), ["events"]);

    project.sql("insert into events values (1)");
    wait_until("the subscriber has the row", || {
        assert!(
            !server.log().contains("replication target relation"),
            "{}",
            server.log()
        );
        subscriber.value("select count(*) from events") == "1"
    });
}

#[test]
fn a_later_publication_takes_nothing_of_a_kept_schema() {
    let project = Project::new(MAKERS);
    project
        .sql(PRODUCTION)
        .run("check --all --keep-schema")
        .exits(0);
    project.sql("create publication everything for all tables");
    assert_eq!(project.db().column(PUBLISHED), ["events"]);
}
