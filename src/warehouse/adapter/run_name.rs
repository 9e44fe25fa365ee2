//! The name that a run's schemas start with, and what a later run can tell from it.
//!
//! Not every warehouse keeps a comment on a schema, so the name itself says when, where and by which process it was
//! made: `rowcall_<time><machine><process><random>`, in hexadecimal digits.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use crate::warehouse::kept::{KeptName, digest};
use crate::warehouse::process::{is_gone, machine};

/// How long a run on another machine is taken to live.
const LONGEST_RUN_IN_SECONDS: i64 = 24 * 60 * 60;
/// The digits of the time, the machine, the process and the random part.
const WIDTHS: [usize; 4] = [8, 8, 6, 4];

/// The name of schemas that are to be `kept` is only random, so that no sweep takes them.
pub fn new(kept: bool) -> String {
    if kept {
        return format!("rowcall_{:010x}", fastrand::u64(..1 << 40));
    }
    of(
        jiff::Timestamp::now().as_second(),
        this_machine().unwrap_or(0),
        std::process::id(),
    )
}

/// The name of schemas that are to be kept for a pull request. No sweep takes them, and later ones sort later.
pub fn new_for(kept: &KeptName) -> String {
    let now = jiff::Timestamp::now().as_millisecond();
    format!("{}{now:011x}{:04x}", start_for(kept), fastrand::u16(..))
}

/// What the names of all of a pull request's runs start with.
pub fn start_for(kept: &KeptName) -> String {
    format!("rowcall_k{}", digest(&kept.to_string()))
}

fn of(second: i64, machine: u32, process: u32) -> String {
    format!(
        "rowcall_{second:08x}{machine:08x}{process:06x}{:04x}",
        fastrand::u16(..)
    )
}

fn this_machine() -> Option<u32> {
    machine().map(|name| FxBuildHasher.hash_one(name) as u32)
}

/// Whether the schema is that of a run which has ended.
pub fn is_abandoned(schema: &str) -> bool {
    let Some([second, machine, process, _]) = parts(&schema.to_ascii_lowercase()) else {
        return false;
    };
    let is_here = this_machine() == Some(machine);
    if is_here {
        return is_gone(&process.to_string());
    }
    jiff::Timestamp::now().as_second() - i64::from(second) > LONGEST_RUN_IN_SECONDS
}

fn parts(schema: &str) -> Option<[u32; 4]> {
    let mut rest = schema.strip_prefix("rowcall_")?;
    let mut parts = [0; 4];
    for (part, width) in parts.iter_mut().zip(WIDTHS) {
        let (digits, after) = rest.split_at_checked(width)?;
        *part = u32::from_str_radix(digits, 16).ok()?;
        rest = after;
    }
    Some(parts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_schemas_of_ended_runs_are_abandoned() {
        let now = jiff::Timestamp::now().as_second();
        let old = of(now - LONGEST_RUN_IN_SECONDS - 1, 7, 1);
        assert!(is_abandoned(&old));
        assert!(is_abandoned(&format!("{old}b_marts").to_uppercase()));
        for schema in [
            new(false),
            new(true),
            new(true) + "_a_long_custom_schema_name",
            of(now - 3600, 7, 1),
            "rowcall_reports".into(),
        ] {
            assert!(!is_abandoned(&schema), "{schema}");
        }
    }
}
