//! One test through a series of nights.

use rstest::rstest;

use super::*;
use crate::report::{Detail, Mute, Problem};

/// A night is `pass`, `skip`, `error`, a status with a count such as `fail:3` or `muted:3`, `absent` or `stopped`.
fn report_of(night: &str) -> Report {
    let (word, count) = night.split_once(':').unwrap_or((night, ""));
    let status = match word {
        "absent" => return Report::default(),
        "stopped" => {
            return Report {
                error: Some(Problem::default()),
                ..Report::default()
            };
        }
        "pass" => Status::Pass,
        "skip" => Status::Skipped,
        "warn" => Status::Warn,
        "error" => Status::Error,
        _ => Status::Fail,
    };
    let mute = (word == "muted").then(|| Mute {
        reason: "known".into(),
        until: jiff::civil::Date::MAX,
    });
    let entry = Entry {
        unique_id: "test.shop.a".into(),
        name: "a".into(),
        status,
        failures: count.parse().ok(),
        fails_run: matches!(word, "fail" | "error"),
        detail: Some(Box::new(Detail {
            failing_rows: count.parse().ok(),
            mute,
            ..Detail::default()
        })),
        ..Entry::default()
    };
    Report {
        results: vec![entry],
        ..Report::default()
    }
}

/// The last night's report. The first night is 1970-01-01.
fn after(nights: &str) -> Report {
    let mut report = Report::default();
    for (day, night) in nights.split(' ').enumerate() {
        let saved = serde_json::to_string(&report.history.unwrap_or_default()).unwrap();
        let previous = Previous {
            history: serde_json::from_str(&saved).unwrap(),
            trouble: None,
        };
        report = report_of(night);
        let now = Timestamp::from_second(day as i64 * 86_400).unwrap();
        let history = previous.label(report.results.iter_mut(), now, |entry| entry.fails_run);
        previous.conclude(history, &mut report);
    }
    report
}

#[test]
fn a_result_is_labelled_against_the_last_that_is_known() {
    use Baseline as Label;
    use ChangeKind::*;
    let table: &[(&str, Option<Label>, &[ChangeKind])] = &[
        ("pass pass", None, &[]),
        ("pass fail:3", Some(Label::New), &[New]),
        ("fail:3 fail:3", Some(Label::Existing), &[]),
        ("fail:3 fail:2", Some(Label::Existing), &[]),
        ("fail:3 fail:4", Some(Label::Worse), &[Worse]),
        ("fail fail", Some(Label::Existing), &[]),
        ("fail:3 pass", Some(Label::Fixed), &[Fixed]),
        ("fail:3 pass pass", None, &[]),
        ("fail:3 pass fail:3", Some(Label::New), &[New]),
        ("pass warn:3", Some(Label::New), &[]),
        ("warn:3 pass", Some(Label::Fixed), &[]),
        ("warn:3 fail:3", Some(Label::Worse), &[Worse]),
        ("fail:3 warn:2", Some(Label::Existing), &[Eased]),
        ("pass error", None, &[New]),
        ("error error", None, &[]),
        ("error pass", Some(Label::Fixed), &[Fixed]),
        ("error fail:3", Some(Label::New), &[New]),
        ("fail:3 error", None, &[Worse]),
        ("fail:3 error fail:3", Some(Label::Existing), &[Eased]),
        ("fail:3 muted:3", Some(Label::Existing), &[Eased]),
        ("muted:3 muted:4", Some(Label::Worse), &[]),
        ("muted:3 fail:3", Some(Label::New), &[New]),
        ("fail:3 skip", None, &[]),
        ("fail:3 skip fail:3", Some(Label::Existing), &[]),
        ("fail:3 absent", None, &[Gone]),
        ("fail:3 absent absent", None, &[]),
        ("fail:3 absent fail:3", Some(Label::Existing), &[New]),
        ("fail:3 stopped", None, &[New]),
        ("stopped stopped", None, &[]),
        ("fail:3 stopped fail:3", Some(Label::Existing), &[Fixed]),
    ];
    for (nights, label, kinds) in table {
        let report = after(nights);
        let actual = report.results.first().and_then(|entry| entry.baseline);
        let changes = report.history.unwrap().changes;
        let changes: Vec<_> = changes.iter().map(|change| change.kind).collect();
        assert_eq!((actual, &changes[..]), (*label, *kinds), "{nights}");
    }
}

#[rstest]
#[case("pass fail:3", "new in this run")]
#[case("pass fail:3 stopped fail:3", "failing since 1970-01-02 (2 runs)")]
#[case(
    "fail:3 fail:3 fail:5",
    "up from 3 · failing since 1970-01-01 (3 runs)"
)]
#[case(
    "fail:3 pass fail:3",
    "new in this run · comes and goes, in 2 of its last 3 runs"
)]
fn a_failure_says_how_long_it_has_lasted(#[case] nights: &str, #[case] words: &str) {
    let detail = after(nights).results.remove(0).detail.unwrap();
    assert_eq!(detail.comparison.unwrap(), words);
}

#[rstest]
fn a_test_is_forgotten_after_ten_runs(#[values(" pass", " absent")] night: &str) {
    for (nights, remembered) in [(9, 1), (10, 0)] {
        let report = after(&format!("fail:3{}", night.repeat(nights)));
        assert_eq!(report.history.unwrap().tests.len(), remembered);
    }
}
