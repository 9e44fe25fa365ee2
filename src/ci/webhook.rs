//! A failing run's verdict, posted to a chat or an incident tool. It holds no row values and no error text.

use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::http::{root_cause, with_client};
use crate::report::{Report, inert};

const MOST_FAILURES: usize = 3;
const MOST_OWNERS: usize = 10;
const LONGEST_LINE: usize = 300;

pub fn post(url: &str, report: &Report) -> Result<()> {
    with_client(async |client| {
        let response = client.post(url.trim()).json(&payload(report)).send().await;
        match response
            .map_err(|error| root_cause(&error.without_url()))?
            .status()
        {
            status if status.is_success() => Ok(()),
            status => Err(Error::new(format!("it answered {status}"))),
        }
    })
}

/// Slack shows `text` and ignores the rest, which is for tools that route on fields.
fn payload(report: &Report) -> Value {
    let about = &report.about;
    let subject = about
        .project
        .as_ref()
        .map(|project| format!(" on {project}"))
        .unwrap_or_default();
    let title = line(&format!(
        "rowcall {}{subject}: {}",
        about.command,
        report.headline()
    ));
    let owners: Vec<_> = report.owners().into_iter().take(MOST_OWNERS).collect();

    let faults = report.faults().into_iter().map(|fault| fault.sentence);
    let causes = report
        .results
        .iter()
        .filter(|entry| entry.fails_run && entry.caused_by().is_none());
    let failures = faults
        .chain(causes.map(|entry| entry.sentence()))
        .take(MOST_FAILURES);

    let mut lines = vec![title.clone()];
    lines.extend(failures.map(|sentence| line(&format!("• {sentence}"))));
    lines.extend((!owners.is_empty()).then(|| line(&format!("Owners: {}", owners.join(", ")))));
    lines.extend(about.run_url.clone());
    json!({
        "text": slack_text(&lines.join("\n")),
        "title": title,
        "verdict": report.verdict,
        "project": about.project,
        "counts": report.counts,
        "owners": owners,
        "url": about.run_url,
    })
}

fn line(text: &str) -> String {
    inert(text).chars().take(LONGEST_LINE).collect()
}

/// Slack reads `<!channel>` as a mention and `<url|words>` as a link.
fn slack_text(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}
