//! Whether the process that made a scratch schema still runs.

use std::fs;
use std::hash::BuildHasher;
use std::sync::LazyLock;

use rustix::process::{Pid, test_kill_process};

/// Stands for the set of processes whose ids this one can see, where the system tells.
pub fn machine() -> Option<&'static str> {
    static MACHINE: LazyLock<Option<String>> = LazyLock::new(|| {
        let boot = fs::read("/proc/sys/kernel/random/boot_id").ok()?;
        let host = fs::read("/proc/sys/kernel/hostname").ok()?;
        let container = fs::read_link("/proc/self/ns/pid").ok()?;
        Some(format!(
            "{:x}",
            rustc_hash::FxBuildHasher.hash_one((boot, host, container))
        ))
    });
    MACHINE.as_deref()
}

/// Whether this machine has no such process.
pub fn is_gone(process: &str) -> bool {
    let unreaped = fs::read_to_string(format!("/proc/{process}/stat"))
        .is_ok_and(|state| state.contains("(rowcall) Z "));
    let process = process
        .parse()
        .ok()
        .filter(|id| *id > 0)
        .and_then(Pid::from_raw);
    unreaped
        || process.is_some_and(|process| test_kill_process(process) == Err(rustix::io::Errno::SRCH))
}
