//! A job that tests production night after night: `--previous`, and the webhook that posts what changed.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;

use crate::support::{Call, Project, Reply, Run, Web};

const SOURCES: &str = "sources:
  - name: raw
    tables:
      - name: orders
        config:
          meta: {owner: '@payments-team'}
          loaded_at_field: at
          freshness: {error_after: {count: 1, period: day}}
        columns:
          - name: code
            data_tests: [{not_null: {name: has_code}}]
      - name: visits
        config: {meta: {owner: Web}}
        columns:
          - name: page
            data_tests: [{not_null: {name: has_page}}]
";
pub const BREAK_ORDERS: &str = "insert into raw.orders values (null, now(), 'kumquat')";
const MEND_ORDERS: &str = "delete from raw.orders where code is null";
const BREAK_VISITS: &str = "insert into raw.visits values (null)";

pub fn production() -> Project {
    let project = Project::new(&[("models/sources.yml", SOURCES)]);
    project.sql(
        "create schema raw;
         create table raw.orders as select 'a' as code, now() as at, 'quince' as fruit;
         create table raw.visits as select 'home' as page",
    );
    project
}

/// Each night reads the file that the last one wrote, and writes over it.
fn night(project: &Project, arguments: &str) -> Call {
    project.rowcall(&format!(
        "test --target prod --out=saved --previous saved/results.json {arguments}"
    ))
}

/// The harness removes the reports of a call's `--out` folder first, but does not read `--out=`.
fn finish(project: &Project, call: Call) -> Run {
    let run = call.run();
    let saved = project.root().join("saved");
    Run::collect(run.status, run.stdout, run.stderr, &saved)
}

/// A chat service that takes a post on any path.
struct Chat {
    web: Web,
    read: usize,
    is_down: Arc<AtomicBool>,
}

impl Chat {
    fn new() -> Self {
        let is_down = Arc::<AtomicBool>::default();
        let shared = is_down.clone();
        let web = Web::serve(move |_| match shared.load(Ordering::SeqCst) {
            true => Reply::new(503, ""),
            false => Reply::new(200, "ok"),
        });
        Self {
            web,
            read: 0,
            is_down,
        }
    }

    fn url(&self, path: &str) -> String {
        format!("{}{path}", self.web.url)
    }

    /// The path and the body of each post since the last call.
    fn posts(&mut self) -> Vec<(String, Value)> {
        let requests = self.web.requests().split_off(self.read);
        self.read += requests.len();
        let posts = requests.iter().map(|it| (it.target.clone(), it.json()));
        posts.collect()
    }

    /// The text of the one post since the last call.
    #[track_caller]
    fn text(&mut self) -> String {
        let posts = self.posts();
        assert_eq!(posts.len(), 1, "{posts:#?}");
        posts[0].1["text"].as_str().unwrap().to_owned()
    }
}

#[test]
fn nights_are_labelled_and_only_a_change_is_posted() {
    let (project, mut chat) = (production(), Chat::new());
    let url = chat.url("/team");
    let run = || {
        let call = night(&project, "--fail-on new").env("ROWCALL_WEBHOOK_URL", &url);
        finish(&project, call)
    };
    project.sql(BREAK_ORDERS);
    let first = run();
    first
        .exits(1)
        .has("has_code", "fail 1 new")
        .says("There are no previous results");
    let text = chat.text();
    assert!(text.contains("*New*\n• `raw.orders.code`"), "{text}");
    assert!(!text.contains("kumquat"), "{text}");

    let today = &first.json["about"]["started_at"].as_str().unwrap()[..10];
    run()
        .exits(0)
        .junit_agrees()
        .has("has_code", "fail 1 existing")
        .summary_has(&format!("failing since {today} (2 runs)"))
        .hides("This change");
    assert!(chat.posts().is_empty());

    project.sql(BREAK_ORDERS);
    run().exits(1).has("has_code", "fail 2 worse");
    assert!(chat.text().contains("up from 1"));

    project.sql(MEND_ORDERS);
    run()
        .exits(0)
        .has("has_code", "pass 0 fixed")
        .says("1 fixed")
        .summary_has("Fixed since the previous run: `has_code`");
    let text = chat.text();
    assert!(text.starts_with('✅') && text.contains("`has_code` passes again"));

    project.sql(BREAK_ORDERS);
    run()
        .exits(1)
        .has("has_code", "fail 1 new")
        .summary_has("Failures that come and go: `has_code`");
    assert!(chat.text().contains("in 4 of its last 5 runs"));
}

#[test]
fn an_outage_loses_neither_the_history_nor_a_post() {
    let (project, mut chat) = (production(), Chat::new());
    let url = chat.url("/team");
    let run = |arguments| {
        let call = night(&project, arguments).env("ROWCALL_WEBHOOK_URL", &url);
        finish(&project, call)
    };
    project.sql(BREAK_ORDERS);
    chat.is_down.store(true, Ordering::SeqCst);
    run("").exits(1).says("The webhook was not notified");
    chat.posts();
    chat.is_down.store(false, Ordering::SeqCst);
    run("").exits(1);
    assert!(chat.text().contains("*Still failing*\n• `raw.orders.code`"));

    run("--profile missing").exits(2);
    assert!(chat.text().contains("could not do its job"));
    run("--profile missing").exits(2);
    assert!(chat.posts().is_empty());
    run("").exits(1).has("has_code", "fail 1 existing");
    assert!(chat.text().contains("can do its job again"));
}

#[test]
fn each_owner_hears_of_their_own_and_teams_gets_a_card() {
    let (project, mut chat) = (production(), Chat::new());
    let workflow = "/workflows/1/triggers/manual/paths/invoke?sig=hush-hush";
    let channels = [
        ("ROWCALL_WEBHOOK_URL", chat.url("/team")),
        ("ROWCALL_WEBHOOK_URL_PAYMENTS_TEAM", chat.url("/payments")),
        ("ROWCALL_WEBHOOK_URL_WEB", chat.url(workflow)),
    ];
    let run = || finish(&project, night(&project, "-vv").envs(channels.clone()));
    project.sql(BREAK_ORDERS);
    run().exits(1);
    let paths: Vec<_> = chat.posts().into_iter().map(|post| post.0).collect();
    assert_eq!(paths, ["/team", "/payments"]);

    project.sql(MEND_ORDERS).sql(BREAK_VISITS);
    run().exits(1).hides("hush-hush");
    let [team, payments, web] = &chat.posts()[..] else {
        panic!("{:#?}", chat.web.requests())
    };
    assert_eq!(team.1["changes"][0]["kind"], "new");
    assert_eq!(team.1["changes"][1]["kind"], "fixed");
    assert_eq!(
        payments.1["text"],
        "✅ *rowcall test on shop: nothing of yours fails*\n*Fixed*\n• `has_code` passes again\nOwners: @payments-team"
    );
    assert!(payments.1.get("attachments").is_none());
    let card = &web.1["attachments"][0]["content"];
    assert_eq!(card["type"], "AdaptiveCard");
    assert_eq!(card["body"][2]["inlines"][1]["text"], "raw.visits.page");
    assert!(!web.1.to_string().contains("has_code"), "{web:?}");

    project.write(&[(
        "tests/reads.sql",
        "select '{{ env_var('ROWCALL_WEBHOOK_URL_WEB') }}'",
    )]);
    run().says("templates cannot read").hides("hush-hush");
}

#[test]
fn a_file_of_the_first_release_opens_and_an_unreadable_one_is_said() {
    let project = production();
    project.sql(BREAK_ORDERS).sql(BREAK_VISITS);
    let saved = project.outside("previous.json");
    let run = |text: &str| {
        fs::write(&saved, text).unwrap();
        let call = project.rowcall("test --target prod --fail-on new --previous");
        call.arg(&saved).run()
    };
    run(include_str!("scheduled-0.1.0.json"))
        .exits(1)
        .has("has_code", "fail 1 existing")
        .has("has_page", "fail 1 new")
        .says("failing since");
    for text in ["", "{\"version\": 1", "{\"version\": 9, \"results\": []}"] {
        run(text)
            .exits(1)
            .has("has_code", "fail 1 new")
            .says("The previous results cannot be read, so every failure is new");
    }
}

#[test]
fn a_change_is_compared_with_its_base_and_not_with_the_previous_run() {
    let project = super::broken_shop();
    project.run("check --base main --out first").exits(1);
    project
        .run("check --base main --fail-on new --previous first")
        .exits(1)
        .has(super::TEST, "fail 1 new")
        .says("`--previous` is not used");
}

#[test]
fn one_step_runs_tests_and_freshness_as_a_role_that_can_only_read() {
    let project = production();
    let role = format!("{}_reader", project.db().name);
    let stored = SOURCES.replace(
        "name: has_code",
        "name: has_code, config: {store_failures: true}",
    );
    project
        .write(&[("models/sources.yml", &stored)])
        .write_profile("user: deployer, password: \"{{ env_var('DEPLOY_PASSWORD') }}\"")
        .sql(&format!(
            "update raw.orders set at = at - interval '3 days';
             create role {role} login password 'only-reads';
             alter role {role} set default_transaction_read_only = on;
             grant usage on schema raw to {role};
             grant select on all tables in schema raw to {role}"
        ));
    let mut url = url::Url::parse(&project.db().url()).unwrap();
    url.set_username(&role).unwrap();
    url.set_password(Some("only-reads")).unwrap();
    for label in ["new", "existing"] {
        let call = night(&project, "--freshness --no-store-failures");
        let run = finish(&project, call.env("ROWCALL_DATABASE", url.as_str()));
        run.exits(1)
            .has("has_code", "pass")
            .has("freshness:raw.orders", &format!("fail null {label}"));
    }
}
