//! Values that must appear in no output, beside those that must.

use rstest::rstest;

use crate::support::{Engine, Project};

const PEOPLE: &str = "create schema raw;
    create table raw.people as select * from (values
      (70417, 'Vexley', 'Quorvane', 'mo@example.com', 'odd-tier'),
      (70418, 'Vexley', 'Quorvane', 'mo-at-example', 'odd-tier')) t (id, alias, last_name, contact, tier)";

const MARKED: &str =
    "sources: [{name: raw, tables: [{name: people, columns: [{name: alias, tags: [pii]}]}]}]";
const UNMARKED: &str = "sources: [{name: raw, tables: [{name: people}]}]";

/// A project whose model `a` is `select` from the people, and whose one test returns all of it.
fn selecting(columns: &str) -> Project {
    let model = format!("select {columns} from {{{{ source('raw', 'people') }}}} p");
    let project = Project::new(&[
        ("models/sources.yml", MARKED),
        ("models/a.sql", &model),
        ("tests/everything.sql", "select * from {{ ref('a') }}"),
    ]);
    project.sql(PEOPLE);
    project
}

#[rstest]
fn marks_and_names_follow_renames_expressions_and_whole_rows(
    #[values(Engine::Native, Engine::Adapter)] engine: Engine,
) {
    let project = selecting(
        "id, tier, alias || '!' as one, last_name as two, to_jsonb(p)::text as three, contact",
    )
    .through(engine);
    project.write(&[
        ("models/b.sql", "{{ config(materialized='ephemeral') }} select id, one as four from {{ ref('a') }}"),
        ("models/c.sql", "with x as (select * from {{ ref('b') }}) select id, trim(four) as five from x"),
        ("models/schema.yml", "models: [{name: c, columns: [{name: five, data_tests: [unique]}, {name: trim(five), data_tests: [unique]}]}]"),
    ]);
    let run = project.run("check --all");
    run.exits(1)
        .has("unique_c_five", "fail 1")
        .summary_has("70417")
        .summary_has("odd-tier")
        .says("(hidden)");
    run.hides("Vexley")
        .hides("Quorvane")
        .hides("mo@example.com")
        .hides("mo-at-example");
}

#[test]
fn a_query_that_cannot_be_traced_shows_only_what_a_parent_passes_on() {
    let project = selecting("id, tier, alias");
    let model = "{% if execute %}{% do run_query('select 1') %}{% endif %} select id, alias as tier from {{ ref('a') }}";
    project.write(&[
        ("models/b.sql", model),
        ("tests/everything.sql", "select * from {{ ref('b') }}"),
    ]);
    project
        .run("check --all")
        .exits(1)
        .summary_has("70417")
        .hides("Vexley");
}

#[test]
fn a_model_that_asks_the_database_keeps_its_renamed_keys() {
    let project = selecting("id, tier, alias");
    let model = "{% set columns = adapter.get_columns_in_relation(ref('a')) %}
        select id as person_id, {{ 'alias' if columns else 'null' }} as chosen
        {% for column in columns %}, {{ column.name }} as c{{ loop.index }}{% endfor %} from {{ ref('a') }}";
    let test = "select chosen, c3 from {{ ref('b') }}";
    project.write(&[("models/b.sql", model), ("tests/everything.sql", test)]);
    project
        .run("check --all")
        .exits(1)
        .has("everything", "fail 2")
        .hides("Vexley");
    let model = model.replace("{{ 'alias' if columns else 'null' }}", "alias");
    project.write(&[
        ("models/b.sql", &model),
        ("tests/everything.sql", "select * from {{ ref('b') }}"),
    ]);
    project
        .run("check --all")
        .exits(1)
        .summary_has("70417")
        .hides("Vexley");
}

#[test]
fn a_pull_request_cannot_unmask_a_column() {
    let shown = "models: [{name: a, columns: [{name: alias, meta: &show {rowcall: {mask: false}}}, {name: last_name, meta: *show}]}]";
    let project = selecting("id, alias, last_name");
    let edit = (
        "tests/everything.sql",
        "select * from {{ ref('a') }} where true",
    );
    project.pull_request(&[
        ("models/sources.yml", UNMARKED),
        ("models/schema.yml", shown),
        edit,
    ]);
    project
        .check()
        .exits(1)
        .summary_has("70417")
        .hides("Vexley")
        .hides("Quorvane");
    // Once it is merged, the team has decided.
    project
        .run("check --all")
        .exits(1)
        .summary_has("Vexley")
        .summary_has("Quorvane");
}

#[test]
fn a_marked_column_stays_hidden_under_a_new_name() {
    let project = selecting("id, tier as grade");
    project.commit(&[(
        "models/schema.yml",
        "models: [{name: a, columns: [{name: grade, meta: {sensitive: true}}]}]",
    )]);
    project.pull_request(&[(
        "models/a.sql",
        "select id, tier as level from {{ source('raw', 'people') }}",
    )]);
    project
        .check()
        .exits(1)
        .summary_has("70417")
        .hides("odd-tier");
}

#[rstest]
fn a_diff_hides_what_either_revision_s_sql_reads(
    #[values(Engine::Native, Engine::Adapter)] engine: Engine,
) {
    let project = selecting("id, alias as note, tier").through(engine);
    project.commit(&[(
        "models/schema.yml",
        "models: [{name: a, columns: [{name: id, data_tests: [unique]}]}]",
    )]);
    project.pull_request(&[(
        "models/a.sql",
        "select id, 'none' as note, 'gold' as tier from {{ source('raw', 'people') }}",
    )]);
    project
        .run("check --base main --diff")
        .summary_has("`odd-tier`")
        .summary_has("2 changed")
        .hides("Vexley");
}

#[rstest]
fn errors_keep_their_names_and_lose_hidden_values(
    #[values(Engine::Native, Engine::Adapter)] engine: Engine,
) {
    let project = selecting("id, alias").through(engine);
    project.write(&[
        ("tests/cast.sql", "select 1 from {{ ref('a') }} where alias::int = 0"),
        ("tests/typo.sql", "select missing_column from {{ ref('a') }}"),
        ("tests/raised.sql", "{% set a = ref('a') %}{% if execute %}{{ exceptions.raise_compiler_error('first up is ' ~ run_query('select alias from ' ~ a)[0][0]) }}{% endif %}"),
        ("models/strict.sql", "{{ config(materialized='table', post_hook=['alter table {{ this }} add check (id > 0)', 'update {{ this }} set id = 0']) }} select * from raw.people"),
    ]);
    let run = project.run("check --all");
    run.exits(1)
        .says("invalid input syntax for type integer")
        .says("\"missing_column\"")
        .says("first up is");
    run.says("violates check constraint")
        .hides("Vexley")
        .hides("Quorvane");
}

#[rstest]
fn an_error_shows_an_ordinary_value_to_a_private_audience_only(
    #[values(Engine::Native, Engine::Adapter)] engine: Engine,
) {
    let project = Project::new(&[(
        "tests/cast.sql",
        "select 1 from raw.people where tier::int = 0",
    )])
    .through(engine);
    project
        .sql(PEOPLE)
        .run("check --all")
        .exits(1)
        .says("odd-tier");
    project
        .rowcall("check --all")
        .env("JENKINS_URL", "x")
        .run()
        .exits(1)
        .hides("odd-tier");
}

#[rstest]
fn sql_into_which_a_template_pasted_hidden_values_is_not_shown(
    #[values(Engine::Native, Engine::Adapter)] engine: Engine,
) {
    let project = selecting("id, alias").through(engine);
    let pasting = "{% set a = ref('a') %}select id from {{ a }} where alias = '{{ run_query('select alias from ' ~ a)[0][0] if execute }}'";
    project.write(&[("tests/everything.sql", pasting)]);
    project
        .run("check --all")
        .exits(1)
        .has("everything", "fail 2")
        .summary_has("Its SQL is not shown")
        .hides("Vexley");
}

#[rstest]
fn a_value_that_a_template_pasted_stays_hidden_when_a_test_selects_it(
    #[values(Engine::Native, Engine::Adapter)] engine: Engine,
) {
    let project = selecting("id, alias").through(engine);
    let pasting = "{% set a = ref('a') %}select id, '{{ run_query('select alias from ' ~ a)[0][0] if execute }}' as x from {{ a }}";
    project.write(&[("tests/everything.sql", pasting)]);
    project
        .run("check --all")
        .exits(1)
        .summary_has("70417")
        .hides("Vexley");
}

#[test]
fn reproduction_sql_does_not_repeat_hidden_values_from_the_project_s_files() {
    let test = "select 'Vexley' as last_name, 'gold' as tier where 'mo@example.com' <> ''";
    let run = Project::new(&[("tests/written.sql", test)]).run("check --all");
    run.exits(1)
        .summary_has("select '<hidden>' as last_name, 'gold' as tier")
        .hides("Vexley")
        .hides("mo@example");
}

#[test]
fn a_password_that_is_the_database_s_name_leaves_the_sql_whole() {
    let project = selecting("id");
    let database = project.db().value("select current_database()");
    let run = project
        .write_profile(&format!("password: {database}"))
        .run("check --all");
    run.exits(1).summary_has(&format!("\"{database}\".\"raw\""));
}

#[test]
fn a_ci_system_that_does_not_tell_gets_no_values_until_asked() {
    let project = selecting("id, tier, alias");
    let run = |arguments| project.rowcall(arguments).env("JENKINS_URL", "x").run();
    run("check --all")
        .exits(1)
        .hides("70417")
        .hides("odd-tier")
        .summary_has("`--show-values` shows them");
    run("check --all --show-values")
        .exits(1)
        .summary_has("odd-tier")
        .hides("Vexley");
}

#[rstest]
fn a_secret_of_the_environment_is_hidden_wherever_it_turns_up(
    #[values(Engine::Native, Engine::Adapter)] engine: Engine,
) {
    let project = Project::new(&[
        (
            "tests/selects.sql",
            "select 'key ' || 'hunter2' || 'hunter2' as note",
        ),
        ("tests/casts.sql", "select ('hunter2' || 'hunter2')::int"),
    ])
    .through(engine);
    project
        .rowcall("check --all")
        .env("DBT_ENV_SECRET_KEY", "hunter2hunter2")
        .run()
        .exits(1)
        .hides("hunter2hunter2");
}

#[test]
fn the_name_and_the_marks_of_an_ephemeral_model_count() {
    let project = selecting("id");
    let marked = "{{ config(materialized='ephemeral', meta={'rowcall': {'mask': true}}) }} select * from raw.people";
    project.write(&[
        ("models/marked.sql", marked),
        ("models/b.sql", "select tier from {{ ref('marked') }}"),
        (
            "models/customers.sql",
            "{{ config(materialized='ephemeral') }} select 'Zed' || 'ekiah' as name",
        ),
        ("tests/tiers.sql", "select * from {{ ref('b') }}"),
        ("tests/names.sql", "select * from {{ ref('customers') }}"),
    ]);
    project
        .run("check --all")
        .has("tiers", "fail 2")
        .has("names", "fail 1")
        .hides("odd-tier")
        .hides("Zedekiah");
}

#[test]
fn an_address_is_recognised_where_the_value_is_cut() {
    let project = selecting("repeat('a ', 96) || contact as body");
    project
        .run("check --all")
        .has("everything", "fail 2")
        .hides("mo@exa");
}

#[rstest]
fn an_error_of_the_base_quotes_nothing_that_only_the_base_reads(
    #[values(Engine::Native, Engine::Adapter)] engine: Engine,
) {
    let project = Project::new(&[
        ("models/a.sql", "select last_name::int as n from raw.people"),
        (
            "tests/everything.sql",
            "select * from {{ ref('a') }} where n > 0",
        ),
    ])
    .through(engine);
    project
        .sql(PEOPLE)
        .pull_request(&[("models/a.sql", "select id as n from raw.people")]);
    project
        .check()
        .has("everything", "fail 2 unknown")
        .hides("Quorvane");
}

#[test]
fn any_sign_of_ci_or_of_the_image_withholds_values() {
    let project = selecting("id, tier");
    for variable in ["CI", "BUILD_NUMBER", "ROWCALL_IN_IMAGE"] {
        let run = project.rowcall("check --all").env(variable, "1").run();
        run.exits(1).hides("odd-tier").says("--show-values");
    }
    assert!(include_str!("../../Dockerfile").contains("\nENV ROWCALL_IN_IMAGE=1\n"));
}

#[rstest]
fn no_error_code_lets_a_value_into_a_public_log(
    #[values(Engine::Native, Engine::Adapter)] engine: Engine,
) {
    let project = Project::new(&[
        (
            "tests/class.sql",
            "select 1 from raw.people where lower(alias)::regclass is null",
        ),
        (
            "tests/kind.sql",
            "select 1 from raw.people where ('int ' || alias)::regtype is null",
        ),
        (
            "tests/letter.sql",
            "select 1 from raw.people where chr(id * 1000) = ''",
        ),
        (
            "tests/raised.sql",
            "select 1 from raw.people where raw.refuse(alias)",
        ),
        ("tests/typo.sql", "select teir from raw.people"),
    ])
    .through(engine);
    project.sql(PEOPLE).sql(
        "create function raw.refuse(who text) returns bool language plpgsql as
         $$ begin raise exception 'no entry for %', who using errcode = '42501'; end $$",
    );
    let run = project.rowcall("check --all -vv").env("CI", "true").run();
    run.exits(1).hides("Vexley").hides("vexley").hides("70417");
    // An adapter gives no SQLSTATE, without which less of an error is known to be harmless.
    if engine == Engine::Native {
        run.says(r#"column "teir" does not exist"#)
            .says(r#"the column "people.tier""#);
    }
}

#[rstest]
fn columns_that_a_pivot_named_after_values_are_values(
    #[values(Engine::Native, Engine::Adapter)] engine: Engine,
) {
    let pivot =
        "{% set found = run_query('select distinct COLUMN from raw.people') if execute else [] %}
        select id {% for row in found %}, 1 as \"n_{{ row[0] }}\"{% endfor %} from raw.people";
    let project = Project::new(&[
        ("models/a.sql", "select id from raw.people"),
        ("tests/everything.sql", "select * from {{ ref('a') }}"),
    ])
    .through(engine);
    project.sql(PEOPLE);
    project.pull_request(&[("models/a.sql", &pivot.replace("COLUMN", "tier"))]);
    project.check().exits(1).summary_has("n_odd-tier");
    let saved = project.rowcall("report target/rowcall --out public");
    saved.env("CI", "true").run().exits(1).hides("odd-tier");
    let public = project.rowcall("check --base main -vv").env("CI", "true");
    public.run().exits(1).hides("odd-tier");

    project.write(&[("models/a.sql", &pivot.replace("COLUMN", "last_name"))]);
    project
        .run("check --base main -vv")
        .exits(1)
        .hides("Quorvane");
}

#[test]
fn the_log_tells_steps_only_when_asked() {
    let project = Project::new(&[("models/a.sql", "select 1 as id")]);
    let step = "mask and assemble the report: ";
    project.run("check --all").exits(0).hides(step);
    let statement = "select 1 as id";
    project.run("check --all -v").says(step).hides(statement);
    project.run("check --all -vv").says(step).says(statement);
}

#[test]
fn a_name_in_camel_case_counts_upstream_whether_or_not_it_was_folded() {
    let model = r#"select id, "patientDOB" as one, billingName as two, "emailCount" from raw.t"#;
    let project = Project::new(&[
        ("models/a.sql", model),
        ("tests/everything.sql", "select * from {{ ref('a') }}"),
    ]);
    project.sql(
        r#"create schema raw; create table raw.t as
        select 1 as id, '1984-03-07' as "patientDOB", 'Quorvane' as billingName, 70417 as "emailCount""#,
    );
    let run = project.run("check --all");
    run.exits(1)
        .summary_has("70417")
        .hides("1984")
        .hides("Quorvane");
}

#[test]
fn a_package_s_address_is_told_that_it_cannot_read_a_ci_token() {
    let listing = r#"packages: [{git: "file:///nowhere/{{ env_var('GITHUB_TOKEN') }}"}]"#;
    let project = Project::without_database(&[("packages.yml", listing)]);
    let call = project.rowcall("plan --all");
    let run = call.env("GITHUB_TOKEN", "made-up-token").run();
    run.exits(2).says("DBT_ENV_SECRET_").hides("not set");
}
