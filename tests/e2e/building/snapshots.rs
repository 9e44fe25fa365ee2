//! Snapshots.

use crate::support::Project;

const PEOPLE: (&str, &str) = ("seeds/people.csv", "id,team,at\n1,a,2024-01-05\n");

fn in_yaml(config: &str) -> String {
    format!("snapshots: [{{name: history, relation: ref('people'), config: {{{config}}}}}]")
}

#[test]
fn a_sql_snapshot_holds_the_first_version_of_each_row() {
    let snapshot = "{% snapshot history %}
        {{ config(strategy='timestamp', unique_key='id', updated_at='at', target_schema='archive') }}
        select * from {{ ref('people') }}
        {% endsnapshot %}";
    let project = Project::new(&[PEOPLE, ("snapshots/history.sql", snapshot)]);
    project.run("check --all --keep-schema").exits(0);
    assert_eq!(
        project.kept_columns("history"),
        "id integer, team text, at date, dbt_scd_id text, dbt_updated_at date, dbt_valid_from date, dbt_valid_to date"
    );
    let id = project.db().value("select md5('1|2024-01-05')");
    assert_eq!(
        project.kept_rows("history"),
        [format!("(1,a,2024-01-05,{id},2024-01-05,2024-01-05,)")]
    );
    assert_eq!(
        project.db().value("select to_regnamespace('archive')"),
        "NULL"
    );
}

#[test]
fn a_yaml_snapshot_follows_its_options() {
    let config = "strategy: check, check_cols: [team], updated_at: at, unique_key: [id, team], hard_deletes: new_record, \
                  dbt_valid_to_current: \"'9999-12-31'\", snapshot_meta_column_names: {dbt_valid_to: until}";
    let project = Project::new(&[PEOPLE, ("snapshots/history.yml", &in_yaml(config))]);
    project.run("check --all --keep-schema").exits(0);
    let query = format!(
        "select dbt_scd_id = md5('1|a|2024-01-05'), until, dbt_is_deleted from {}",
        project.kept("history")
    );
    assert_eq!(project.db().sql(&query), [["t", "9999-12-31", "False"]]);
}

#[test]
fn what_would_stop_productions_next_run_is_an_error() {
    let check = |more: &str| in_yaml(&format!("strategy: check, unique_key: id, {more}"));
    let project = Project::new(&[PEOPLE, ("snapshots/history.yml", &check("check_cols: all"))]);
    project.commit(&[("models/current.sql", "select id from {{ ref('history') }}")]);
    project
        .build_production()
        .pull_request(&[("snapshots/history.yml", &check("check_cols: [teem]"))]);
    project.check().has("history", "error").says("check_cols");
    project.commit(&[(
        "snapshots/history.yml",
        &check("check_cols: all, hard_deletes: new_record"),
    )]);
    project
        .check()
        .has("history", "error")
        .says("has no `dbt_is_deleted`");
    project.commit(&[("snapshots/history.yml", &check("check_cols: [team]"))]);
    project.check().exits(0).has("history", "pass");
}
