//! What a service's refusal means for the next attempt.

use std::time::Duration;

use http::{HeaderMap, StatusCode};

use crate::error::Error;
use crate::http::root_cause;
use crate::secrets::Secrets;
use crate::words::shortened;

pub struct Failure {
    pub kind: FailureKind,
    pub error: Error,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FailureKind {
    /// The service or the network stumbled. A write may still have happened.
    Transient,
    /// A rate limit, which lifts after this long.
    Limited(Duration),
    /// The service will not take this content.
    Invalid,
    /// Asking again would change nothing.
    Refused,
}

impl Failure {
    /// The service answered, and not with what was asked for.
    pub fn answered(service: &str, status: StatusCode, headers: &HeaderMap, message: &str) -> Self {
        // A gateway's answer is a whole page of HTML, and may repeat the request.
        let first_line = message.lines().next().unwrap_or_default();
        let shown = shortened(&Secrets::known().scrub(first_line), 200);
        Self {
            kind: kind_of(status, headers, message),
            error: Error::new(format!("{service} answered {} ({shown})", status.as_u16())),
        }
    }

    /// No answer came, or none that could be read.
    pub fn transient(error: &(dyn std::error::Error + 'static)) -> Self {
        Self {
            kind: FailureKind::Transient,
            error: root_cause(error),
        }
    }
}

fn kind_of(status: StatusCode, headers: &HeaderMap, message: &str) -> FailureKind {
    match status.as_u16() {
        403 | 429 => match time_to_wait(headers) {
            Some(seconds) => FailureKind::Limited(Duration::from_secs(seconds)),
            None if status == StatusCode::TOO_MANY_REQUESTS || message.contains("rate limit") => {
                FailureKind::Limited(Duration::from_secs(60))
            }
            None => FailureKind::Refused,
        },
        400 | 413 | 422 => FailureKind::Invalid,
        408 | 500.. => FailureKind::Transient,
        _ => FailureKind::Refused,
    }
}

/// The seconds until a rate limit lifts, if the answer names one.
fn time_to_wait(headers: &HeaderMap) -> Option<u64> {
    if let Some(seconds) = number(headers, "retry-after") {
        return Some(seconds);
    }
    if number(headers, "x-ratelimit-remaining")? > 0 {
        return None;
    }
    let now = jiff::Timestamp::now().as_second().unsigned_abs();
    Some(number(headers, "x-ratelimit-reset")?.saturating_sub(now))
}

fn number(headers: &HeaderMap, name: &str) -> Option<u64> {
    headers.get(name)?.to_str().ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_limit_that_names_no_time_lasts_a_minute() {
        let (none, minute) = (
            HeaderMap::new(),
            FailureKind::Limited(Duration::from_secs(60)),
        );
        assert_eq!(kind_of(StatusCode::TOO_MANY_REQUESTS, &none, ""), minute);
        assert_eq!(
            kind_of(
                StatusCode::FORBIDDEN,
                &none,
                "You have exceeded a secondary rate limit"
            ),
            minute
        );
        assert_eq!(
            kind_of(StatusCode::FORBIDDEN, &none, "Resource not accessible"),
            FailureKind::Refused
        );
    }
}
