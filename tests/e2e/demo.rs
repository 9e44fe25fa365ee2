//! `rowcall demo`.

use crate::support::Project;

#[test]
fn the_demo_breaks_two_tests_whatever_the_environment_says() {
    let folder = Project::empty_folder();
    folder.write(&[("profiles.yml", "other: {}")]);
    let run = folder
        .rowcall("demo")
        .env("DBT_TARGET", "prod")
        .env("DBT_FAIL_FAST", "1")
        .env("CI", "true")
        .run();
    run.exits(0)
        .has("unique_orders_order_id", "fail 2 new")
        .has("unique_customers_email", "fail 1 existing");
    run.summary_has("### ❌ 2 new failures · `order_count` +2.6% in 2 models · 1 already failing")
        .summary_has("`held`")
        .hides("shopper08");
    run.summary_has("80 → 82 rows · new column `payment_method`")
        .summary_has("**Feeds** `revenue` (`Finance`)");
    run.summary_has("`revenue` 7,650.73 → 7,816.22 (+2.2%), in 2 rows")
        .summary_has("`order_count` and `revenue` moved because the rows of `orders` did");
}

#[test]
fn the_demo_posts_nowhere() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let folder = Project::empty_folder();
    let summary = folder.outside("job-summary.md");
    let call = folder
        .rowcall("demo")
        .env("ROWCALL_WEBHOOK_URL", &url)
        .env("GITHUB_ACTIONS", "true");
    call.env("GITHUB_API_URL", &url)
        .env("GITHUB_STEP_SUMMARY", &summary)
        .run()
        .exits(0);
    assert!(listener.accept().is_err() && !summary.exists());
}
