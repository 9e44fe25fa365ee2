//! Whether a failure is the change's doing.

use crate::outcome::{BaseResult, NodeResult, Status};
use crate::report::Baseline;
use crate::words::number;

/// The label of a test that fails or warns, and that label in words.
pub fn compare(
    head: &NodeResult,
    base: &BaseResult,
    base_name: &str,
    counts_rows: bool,
) -> (Baseline, String) {
    let unknown = || (Baseline::Unknown, format!("unknown on {base_name}"));
    let &BaseResult::Ran {
        status,
        failures,
        failing_rows,
        new_rows,
    } = base
    else {
        return if *base == BaseResult::Absent {
            (Baseline::New, "the test is new".into())
        } else {
            unknown()
        };
    };
    let (before, head_rows) = (
        number(failing_rows),
        head.failing_rows.unwrap_or(failing_rows),
    );
    let grew = head_rows > failing_rows
        || head
            .failures
            .is_some_and(|now| now.unsigned_abs() > failures.unsigned_abs());
    let (label, words) = match status {
        Status::Error | Status::Skipped => return unknown(),
        Status::Pass if counts_rows && failing_rows == 0 => (Baseline::New, "none".into()),
        Status::Pass if counts_rows => (Baseline::New, format!("passes with {before}")),
        Status::Pass => (Baseline::New, "passes".into()),
        _ if counts_rows && head_rows > failing_rows => {
            (Baseline::Worse, format!("up from {before}"))
        }
        _ if counts_rows && new_rows > 0 => (
            Baseline::Worse,
            format!("{} not among the {before}", number(new_rows)),
        ),
        Status::Warn if head.status == Status::Fail => (Baseline::Worse, "only a warning".into()),
        _ if grew || new_rows > 0 => (Baseline::Worse, "fails differently".into()),
        _ if counts_rows && head_rows < failing_rows => {
            (Baseline::Existing, format!("down from {before}"))
        }
        _ => (Baseline::Existing, "the same".into()),
    };
    (label, format!("{words} on {base_name}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::NodeId;

    fn failing_with_ten(status: Status, failing_rows: u64, new_rows: u64) -> (Baseline, String) {
        let head = NodeResult {
            failures: Some(10),
            failing_rows: Some(10),
            ..NodeResult::new(NodeId(0), Status::Fail)
        };
        compare(
            &head,
            &BaseResult::Ran {
                status,
                failures: failing_rows as i64,
                failing_rows,
                new_rows,
            },
            "main",
            true,
        )
    }

    #[test]
    fn only_rows_that_the_base_fails_on_are_existing() {
        for (base, label, words) in [
            ((Status::Pass, 0, 10), Baseline::New, "none on main"),
            (
                (Status::Pass, 10, 0),
                Baseline::New,
                "passes with 10 on main",
            ),
            ((Status::Fail, 4, 6), Baseline::Worse, "up from 4 on main"),
            (
                (Status::Fail, 10, 3),
                Baseline::Worse,
                "3 not among the 10 on main",
            ),
            (
                (Status::Fail, 50, 1),
                Baseline::Worse,
                "1 not among the 50 on main",
            ),
            (
                (Status::Warn, 10, 0),
                Baseline::Worse,
                "only a warning on main",
            ),
            (
                (Status::Fail, 10, 0),
                Baseline::Existing,
                "the same on main",
            ),
            (
                (Status::Fail, 12, 0),
                Baseline::Existing,
                "down from 12 on main",
            ),
            ((Status::Error, 0, 0), Baseline::Unknown, "unknown on main"),
        ] {
            assert_eq!(
                failing_with_ten(base.0, base.1, base.2),
                (label, words.to_owned())
            );
        }
    }
}
