//! What stops a run early: SIGINT, SIGTERM, SIGHUP, `--max-time` or a panic. Each sets the run's `Cancel` flag, so
//! that it drops its schemas and writes its reports. A run that does not then end by itself is ended.

use std::io::Write;
use std::panic::{self, PanicHookInfo};
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, io, process, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::limits::time_error;
use crate::error::Error;
use crate::job::Cancel;

/// GitHub's runner follows SIGINT with SIGTERM after 7.5 s, and kills 2.5 s later.
const GRACE: Duration = Duration::from_secs(6);

/// No runner is about to kill a run that is out of time, and a warehouse may be slow to drop its schemas.
const GRACE_AFTER_MAX_TIME: Duration = Duration::from_secs(120);

/// Sets the returned flag at the first signal or panic, or after `max_time`. If the process is still there after the
/// grace period, calls `give_up` with the reason and exits.
pub fn watch(max_time: Option<Duration>, give_up: impl FnOnce(Error) + Send + 'static) -> Cancel {
    let cancel = Cancel::default();
    let (start_grace, grace_started) = mpsc::channel();
    let flag = cancel.clone();
    let stop = move || {
        flag.set();
        // The receiver stays until the process ends.
        start_grace.send(()).ok();
    };
    let flag = cancel.clone();
    thread::spawn(move || {
        let limit = max_time.unwrap_or(Duration::MAX);
        let mut reason = Cancel::error();
        let mut stopped = grace_started.recv_timeout(limit).is_ok();
        if !stopped {
            flag.set_out_of_time();
            reason = time_error(limit);
            stopped = grace_started.recv_timeout(GRACE_AFTER_MAX_TIME).is_ok();
        }
        if stopped {
            thread::sleep(GRACE);
        }
        give_up(reason);
        process::exit(2);
    });

    let stop_at_panic = stop.clone();
    panic::set_hook(Box::new(move |panic| {
        stop_at_panic();
        tell_of(panic);
    }));

    let mut wanted = vec![SIGINT, SIGTERM];
    if !is_under_nohup() {
        wanted.push(SIGHUP);
    }
    match Signals::new(wanted) {
        Ok(mut signals) => {
            thread::spawn(move || signals.forever().for_each(|_| stop()));
        }
        Err(error) => tracing::debug!("cannot watch for signals: {error}"),
    }
    cancel
}

/// Names only the place. A panic's message can quote rows or secrets.
fn tell_of(panic: &PanicHookInfo) {
    let place = panic
        .location()
        .map_or("an unknown place".to_owned(), ToString::to_string);
    // With standard error closed there is nobody to tell.
    writeln!(
        io::stderr(),
        "error: rowcall hit a bug of its own at {place}, and is stopping. Please report it."
    )
    .ok();
}

/// Whether the caller asked that SIGHUP be ignored, which a handler would override. Only Linux tells.
fn is_under_nohup() -> bool {
    let Ok(status) = fs::read_to_string("/proc/self/status") else {
        return false;
    };
    status
        .lines()
        .find_map(|line| line.strip_prefix("SigIgn:"))
        .and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok())
        .is_some_and(|ignored| ignored & (1 << (SIGHUP - 1)) != 0)
}
