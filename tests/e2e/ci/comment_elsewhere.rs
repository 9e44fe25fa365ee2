//! The comment on a GitLab merge request, and on a pull request in Azure Repos.

use rstest::rstest;

use super::fake_hosts::{BOT, FakeHost, Service, TOKEN, problem};
use super::{BROKEN, MENDED, SCHEMA, broken_shop, shop};
use crate::support::{Project, Reply, Web};

const CHECK: &str = "check --base main";
/// Publishes the results of [`checked_shop`] again, which needs no database.
const REPORT: &str = "report target/rowcall";
const RED: &str = "1 new failure";

fn checked_shop() -> Project {
    let project = broken_shop();
    project.run(CHECK).exits(1);
    project
}

#[rstest]
fn one_comment_is_kept_among_pages_of_pasted_markers(
    #[values(Service::GitLab, Service::Azure)] service: Service,
) {
    let (host, project) = (FakeHost::new(service), broken_shop());
    host.job(&project, "-vv check --base main")
        .run()
        .exits(1)
        .hides(TOKEN);
    let red = host.own_comment();
    assert!(red.contains(RED), "{red}");

    let mut others = vec![(BOT, None)];
    others.extend((100..330).map(|author| (author, Some(red.clone()))));
    host.state().comments.splice(0..0, others.clone());
    host.job(project.commit(&[MENDED]), CHECK).run().exits(0);
    assert!(host.own_comment().contains("1 passed") && !host.own_comment().contains(RED));
    assert_eq!(host.state().comments[..231], others);
    assert_eq!(host.writes(), 2);

    let stale = host.job(project.commit(&[BROKEN]), CHECK);
    host.state().head = "f".repeat(40);
    stale.run().exits(1).says("no longer");
    assert_eq!(host.writes(), 2);
}

#[rstest]
fn a_rate_limit_and_a_lost_answer_make_one_comment(
    #[values(Service::GitLab, Service::Azure)] service: Service,
) {
    let (host, project) = (FakeHost::new(service), checked_shop());
    host.refuse("GET", problem(429, "Slow down").header("retry-after", 1));
    let lost = ("POST", Reply::new(502, "<html>Bad Gateway</html>"), true);
    host.state().faults.push(lost);
    host.job(&project, REPORT)
        .run()
        .exits(1)
        .hides("not posted");
    assert!(host.own_comment().contains(RED));
    assert_eq!(host.writes(), 1);
}

#[rstest]
#[case(Service::GitLab, "the scope `api`")]
#[case(Service::Azure, "Contribute to pull requests")]
fn a_refusal_is_a_warning_with_its_cure(#[case] service: Service, #[case] cure: &str) {
    let (host, project) = (FakeHost::new(service), checked_shop());
    host.refuse("POST", problem(403, &format!("{TOKEN} may not comment")));
    let refused = host.job(&project, REPORT).run();
    refused
        .exits(1)
        .says("warning: The comment was not posted")
        .says(cure)
        .hides(TOKEN);
    assert_eq!(host.writes(), 1);

    let variable = service.token_variable();
    let expired = host.job(&project, REPORT).env(variable, "an-expired-one");
    expired.run().exits(1).says(cure);

    let asked = host.web.requests().len();
    let unset = host.job(&project, REPORT).env(variable, "");
    unset.run().says(&format!("{variable} is not set"));
    let off = host.job(&project, REPORT).arg("--comment=off");
    off.run().exits(1).hides("No comment");
    assert_eq!(host.web.requests().len(), asked);
}

#[rstest]
fn the_token_reaches_no_other_host_and_no_template(
    #[values(Service::GitLab, Service::Azure)] service: Service,
) {
    let (host, project) = (FakeHost::new(service), shop());
    let elsewhere = Web::serve(|_| Reply::new(200, "{}"));
    host.refuse(
        "POST",
        Reply::new(307, "").header("location", &elsewhere.url),
    );
    let model = format!(
        "select '{{{{ env_var('{}') }}}}' as code",
        service.token_variable()
    );
    project.pull_request(&[("models/orders.sql", &model)]);
    host.job(&project, CHECK)
        .run()
        .says("templates cannot read")
        .says("a redirect, which is not followed")
        .hides(TOKEN);
    assert!(elsewhere.requests().is_empty());
}

#[rstest]
fn a_long_report_fits_and_a_rejected_one_is_sent_shorter(
    #[values(Service::GitLab, Service::Azure)] service: Service,
) {
    let (host, project) = (FakeHost::new(service), shop());
    let tests = "          - unique: {name: unique_N}\n";
    let tests: String = (0..3).map(|n| tests.replace('N', &n.to_string())).collect();
    project.pull_request(&[BROKEN, ("models/schema.yml", &format!("{SCHEMA}{tests}"))]);
    // Each of the four failures takes 300,000 bytes, so that no service takes them all.
    let template = format!("{{{{#each failures}}}}{}{{{{/each}}}}", "x".repeat(300_000));
    project.write(&[("long.hbs", &format!("{{{{headline}}}} {template}"))]);
    host.job(&project, CHECK)
        .arg("--template=long.hbs")
        .run()
        .exits(1);
    assert!(host.own_comment().contains("4 new failures"));
    assert_eq!(host.writes(), 1);

    host.state().comments.clear();
    host.refuse("POST", Reply::new(413, "<html>Too large</html>"));
    host.job(&project, REPORT)
        .arg("--template=long.hbs")
        .run()
        .exits(1);
    assert!(host.own_comment().len() <= 4_000);
}

#[test]
fn azure_pipelines_does_not_comment_on_a_repository_that_is_hosted_elsewhere() {
    let (host, project) = (FakeHost::new(Service::Azure), checked_shop());
    let job = host.job(&project, REPORT);
    job.env("BUILD_REPOSITORY_PROVIDER", "GitHub")
        .run()
        .exits(1);
    assert!(host.web.requests().is_empty());
}
