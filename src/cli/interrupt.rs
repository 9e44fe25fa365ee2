//! SIGINT and SIGTERM: the run is asked to stop, and is stopped if it does not.

use std::sync::atomic::Ordering;
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::job::Cancel;

/// GitHub's runner follows SIGINT with SIGTERM after 7.5 s, and kills 2.5 s later.
const GRACE: Duration = Duration::from_secs(6);

/// Sets the returned flag at the first signal. If the process is still there after the grace period, calls `give_up`
/// and exits.
pub fn watch(give_up: impl FnOnce() + Send + 'static) -> Cancel {
    let cancel = Cancel::default();
    if let Ok(mut signals) = Signals::new([SIGINT, SIGTERM]) {
        let flag = cancel.0.clone();
        std::thread::spawn(move || {
            signals.forever().next();
            flag.store(true, Ordering::Relaxed);
            std::thread::sleep(GRACE);
            give_up();
            std::process::exit(2);
        });
    }
    cancel
}
