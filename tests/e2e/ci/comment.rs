//! The life of the pull-request comment.

use super::fake_github::{BOT, FakeGitHub, TOKEN, problem};
use super::{BROKEN, MENDED, SCHEMA, SOUND, VALUE, broken_shop, on_pull_request, shop};
use crate::support::{Call, Project, Reply, Web};

/// A run on the pull request's present head.
fn call(github: &FakeGitHub, project: &Project, arguments: &str) -> Call {
    github.state().head = (project.git("rev-parse pr"), 1);
    github.connect(on_pull_request(project, arguments))
}

fn is_red(comment: &str) -> bool {
    comment.contains("1 new failure")
}

#[test]
fn one_comment_is_posted_kept_and_turned_green() {
    let (github, project) = (FakeGitHub::new(), broken_shop());
    call(&github, &project, "check").run().exits(1).hides(TOKEN);
    let comment = github.only_comment();
    let link = format!(
        "https://git.example.com/acme/shop/blob/{}/models/schema.yml#L6",
        project.git("rev-parse pr")
    );
    assert!(
        is_red(&comment) && comment.contains(VALUE) && comment.contains(&link),
        "{comment}"
    );

    project.commit(&[MENDED]);
    call(&github, &project, "check").run().exits(0);
    assert!(github.only_comment().contains("1 passed") && !is_red(&github.only_comment()));
    assert_eq!(github.writes(), ["POST", "PATCH"]);
}

#[test]
fn a_change_outside_the_project_gets_no_comment_but_clears_an_old_one() {
    let (github, project) = (FakeGitHub::new(), shop());
    project.pull_request(&[("README.md", "Hello")]);
    call(&github, &project, "check").run().exits(0);
    assert!(github.bodies().is_empty());

    call(&github, project.commit(&[BROKEN]), "check")
        .run()
        .exits(1);
    call(&github, project.commit(&[SOUND]), "check")
        .run()
        .exits(0);
    assert!(!is_red(&github.only_comment()));
}

#[test]
fn on_failure_stays_quiet_until_something_fails() {
    let (github, project) = (FakeGitHub::new(), shop());
    call(
        &github,
        project.pull_request(&[MENDED]),
        "check --comment on-failure",
    )
    .run()
    .exits(0);
    assert!(github.bodies().is_empty());
    call(
        &github,
        project.commit(&[BROKEN]),
        "check --comment on-failure",
    )
    .run()
    .exits(1);
    assert!(is_red(&github.only_comment()));
    call(
        &github,
        project.commit(&[MENDED]),
        "check --comment on-failure",
    )
    .run()
    .exits(0);
    assert!(!is_red(&github.only_comment()));
}

#[test]
fn github_is_not_called_when_comments_are_off_or_there_is_no_token() {
    let (github, project) = (FakeGitHub::new(), broken_shop());
    call(&github, &project, "check --comment off")
        .run()
        .exits(1);
    call(&github, &project, "check")
        .env("GITHUB_TOKEN", "")
        .run()
        .exits(1);
    call(&github, &project, "check")
        .env("GITHUB_TOKEN", "two\nlines")
        .run()
        .exits(1)
        .says("GITHUB_TOKEN holds");
    assert!(github.web.requests().is_empty());
}

#[test]
fn each_project_and_each_key_has_a_comment_of_its_own() {
    let (github, project) = (FakeGitHub::new(), shop());
    let inner = [
        ("inner/dbt_project.yml", "name: inner\nprofile: shop\n"),
        ("inner/models/orders.sql", SOUND.1),
    ];
    project
        .commit(&inner)
        .pull_request(&[BROKEN, ("inner/models/schema.yml", "models: [")]);
    let round = |inner_status| {
        call(&github, &project, "check").run().exits(1);
        call(&github, &project, "check --comment-key eu")
            .run()
            .exits(1);
        call(
            &github,
            &project,
            "check --project-dir inner --profiles-dir .",
        )
        .run()
        .exits(inner_status);
    };
    round(2);
    project.commit(&[("inner/models/schema.yml", SCHEMA)]);
    round(0);
    let bodies = github.bodies();
    assert_eq!(
        bodies.iter().map(|body| is_red(body)).collect::<Vec<_>>(),
        [true, true, false]
    );
    assert!(bodies[2].contains("1 passed"), "{}", bodies[2]);
}

#[test]
fn the_comment_is_found_on_a_later_page_past_pasted_markers_and_deleted_authors() {
    for enterprise in [false, true] {
        let (github, project) = (FakeGitHub::new(), broken_shop());
        github.state().enterprise = enterprise;
        call(&github, &project, "check").run().exits(1);
        let red = github.only_comment();
        let mut others = vec![
            (None, red.clone()),
            (Some(BOT.to_owned()), format!("Another tool quotes {red}")),
        ];
        others.extend((0..230).map(|n| (Some(format!("user{n}")), red.clone())));
        github.state().comments.splice(0..0, others.clone());

        call(&github, project.commit(&[MENDED]), "check")
            .run()
            .exits(0);
        assert_eq!(github.writes(), ["POST", "PATCH"]);
        assert_eq!(github.state().comments[..232], others);
        assert!(!is_red(&github.bodies()[232]));
    }
}

#[test]
fn the_author_is_whoever_holds_the_token() {
    let project = broken_shop();
    let viewers = [
        ("data-team", Some("data-team")),
        ("checker[bot]", Some("checker")),
        (BOT, None),
    ];
    for (author, viewer) in viewers {
        let github = FakeGitHub::new();
        github.state().enterprise = true;
        github.state().author = author.into();
        github.state().viewer = viewer.map(str::to_owned);
        call(&github, project.commit(&[BROKEN]), "check")
            .run()
            .exits(1);
        call(&github, project.commit(&[MENDED]), "check")
            .run()
            .exits(0);
        assert!(!is_red(&github.only_comment()), "{author}");
    }
}

#[test]
fn a_run_on_an_older_head_leaves_the_comment_alone() {
    let (github, project) = (FakeGitHub::new(), broken_shop());
    call(&github, project.commit(&[MENDED]), "check")
        .run()
        .exits(0);
    project.git("reset --hard HEAD~");
    github
        .connect(on_pull_request(&project, "check"))
        .run()
        .exits(1)
        .says("no longer");
    assert!(!is_red(&github.only_comment()));
}

#[test]
fn a_refusal_is_a_warning_that_is_not_retried_and_changes_nothing_else() {
    let (github, project) = (FakeGitHub::new(), shop());
    github.refuse(
        "POST",
        problem(403, "Resource not accessible by integration"),
    );
    let run = call(&github, project.pull_request(&[MENDED]), "check").run();
    run.exits(0)
        .junit_agrees()
        .says("::warning title=rowcall::The comment was not posted")
        .says("workflow_run");
    assert!(!run.summary.contains("403"));
    assert_eq!(github.writes(), ["POST"]);
}

#[test]
fn a_gateway_error_after_the_write_makes_no_second_comment() {
    let (github, project) = (FakeGitHub::new(), broken_shop());
    github.stumble_after("POST", Reply::new(502, "<html>Bad Gateway</html>"));
    call(&github, &project, "check")
        .run()
        .exits(1)
        .hides("not posted");
    assert!(is_red(&github.only_comment()));
    assert_eq!(github.writes(), ["POST"]);
}

#[test]
fn a_gateway_error_before_the_write_is_retried() {
    let (github, project) = (FakeGitHub::new(), broken_shop());
    github.refuse("POST", Reply::new(502, ""));
    call(&github, &project, "check").run().exits(1);
    assert!(is_red(&github.only_comment()));
}

#[test]
fn a_short_rate_limit_is_waited_for_and_a_long_one_is_not() {
    let (github, project) = (FakeGitHub::new(), broken_shop());
    let spent = |seconds| {
        let reset = jiff::Timestamp::now().as_second() + seconds;
        problem(403, "API rate limit exceeded")
            .header("x-ratelimit-remaining", 0)
            .header("x-ratelimit-reset", reset)
    };
    github.refuse("GET", spent(3_000));
    call(&github, &project, "check")
        .run()
        .exits(1)
        .says("API rate limit exceeded");
    assert_eq!(github.web.requests().len(), 1);

    github.refuse("GET", spent(1));
    github.refuse(
        "POST",
        problem(429, "Too many requests").header("retry-after", 1),
    );
    call(&github, &project, "check").run().exits(1);
    assert!(is_red(&github.only_comment()));
}

#[test]
fn five_hundred_failures_fit_and_a_rejected_body_is_sent_shorter() {
    let tests: String = (0..500)
        .map(|n| format!("          - unique: {{name: unique_{n}}}\n"))
        .collect();
    let (github, project) = (FakeGitHub::new(), shop());
    project.pull_request(&[BROKEN, ("models/schema.yml", &format!("{SCHEMA}{tests}"))]);
    let run = call(&github, &project, "check").run();
    run.exits(1).hides("not posted");
    assert!(github.only_comment().len() <= 65_000);

    github.state().comments.clear();
    github.refuse("POST", problem(422, "Validation Failed"));
    call(&github, &project, "report target/rowcall")
        .run()
        .exits(1);
    assert!(github.only_comment().len() <= 4_000 && github.only_comment().contains("501"));

    github.state().comments.clear();
    (0..2).for_each(|_| github.refuse("POST", problem(422, "Validation Failed")));
    call(&github, &project, "report target/rowcall")
        .run()
        .exits(1)
        .says("GitHub answered 422");
}

#[test]
fn requests_go_through_the_proxy() {
    let (proxy, project) = (FakeGitHub::new(), broken_shop());
    let unreachable = Web::serve(|_| Reply::new(404, ""));
    let call = call(&proxy, &project, "check").env("HTTP_PROXY", &proxy.web.url);
    call.env("GITHUB_API_URL", &unreachable.url).run().exits(1);
    assert!(is_red(&proxy.only_comment()));
    assert!(unreachable.requests().is_empty());
}

#[test]
fn the_token_follows_no_link_or_redirect_to_another_host() {
    let (github, project) = (FakeGitHub::new(), broken_shop());
    let elsewhere = Web::serve(|_| Reply::new(200, "[]"));
    let next = format!("<{}/page/2>; rel=\"next\"", elsewhere.url);
    for reply in [
        Reply::new(200, "[]").header("link", next),
        Reply::new(307, "").header("location", &elsewhere.url),
    ] {
        github.refuse("GET", reply);
        call(&github, &project, "check").run().exits(1);
    }
    for request in elsewhere.requests() {
        assert_eq!(request.header("authorization"), None);
    }
}

#[test]
fn a_teams_template_shapes_the_comment() {
    let (github, project) = (FakeGitHub::new(), broken_shop());
    project.write(&[("ours.hbs", "Checked by the data team")]);
    call(&github, &project, "check --template ours.hbs")
        .run()
        .exits(1);
    assert!(
        github
            .only_comment()
            .trim_end()
            .ends_with("-->\nChecked by the data team"),
        "{}",
        github.only_comment()
    );
}
