//! Waiting for locks in such a way that rowcall, and never a load, is the one to lose a deadlock.
//!
//! The server looks for a deadlock once, when a session has waited for `deadlock_timeout`, and fails that session.
//! So rowcall waits for only a small part of that time, lets go, and asks again until `--lock-timeout` is up. A
//! transaction that holds locks from earlier statements first makes sure that nobody is waiting for those.

use std::thread::sleep;
use std::time::{Duration, Instant};

use tokio_postgres::error::SqlState;

use super::{Connection, failure, state_of, watch};
use crate::error::{Error, Result};

const LONGEST_WAIT: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// How long a statement may stand in a lock's queue.
pub fn short_wait(deadlock_timeout: Duration) -> Duration {
    (deadlock_timeout / 10).clamp(Duration::from_millis(1), LONGEST_WAIT)
}

/// One piece of work's attempts to get its locks.
pub(super) struct LockWait<'a> {
    connection: &'a Connection,
    since: Option<Instant>,
}

impl<'a> LockWait<'a> {
    pub fn new(connection: &'a Connection) -> Self {
        Self {
            connection,
            since: None,
        }
    }

    /// Whether the error is that of a lock for which there is still time.
    pub fn goes_on_after(&mut self, error: &Error) -> bool {
        if state_of(error) != Some(SqlState::LOCK_NOT_AVAILABLE) {
            return false;
        }
        let limit = self.connection.options.lock_timeout;
        limit.is_zero() || self.since.get_or_insert_with(Instant::now).elapsed() < limit
    }

    pub fn pause(&self) {
        let waited = self.since.map_or(LONGEST_PAUSE, |since| since.elapsed());
        sleep(waited.clamp(LONGEST_WAIT, LONGEST_PAUSE));
        self.connection.looked.set(None);
    }
}

impl Connection {
    /// Does `work` again while it fails for a lock. A failure must leave nothing of it behind.
    pub fn waiting_for_locks<T>(&self, work: impl Fn() -> Result<T>) -> Result<T> {
        let mut wait = LockWait::new(self);
        loop {
            match work() {
                Err(error) if wait.goes_on_after(&error) => wait.pause(),
                result => return result,
            }
            self.give_way_if_waited_for()?;
        }
    }

    /// Ends the open write transaction if another program waits for one of its locks. Call it before whatever may
    /// take a new lock. It asks the server only if such a wait could be half way to its deadlock check.
    pub fn give_way_if_waited_for(&self) -> Result<()> {
        let interval = (self.deadlock_timeout / 2).min(watch::LOOK_EVERY);
        let is_recent = |looked: Instant| looked.elapsed() < interval;
        if !self.is_writing() || self.looked.get().is_some_and(is_recent) {
            return Ok(());
        }
        let now = Instant::now();
        let waiting = self.exchange(&[watch::waiting_for_me()]).remove(0)?;
        if waiting.rows.is_empty() {
            self.looked.set(Some(now));
            return Ok(());
        }
        self.hang_up();
        Err(failure::gave_way())
    }
}
