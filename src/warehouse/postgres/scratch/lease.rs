//! Tells a live run's schemas from a dead one's.
//!
//! A lock held by the session would be lost behind a pooler, and with a dropped connection. So each schema's comment
//! says which process made it, and when that process was last heard from.

use std::collections::BTreeMap;

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;

use crate::error::Result;
use crate::warehouse::postgres::server::{Connection, run_id};
use crate::warehouse::process::{is_gone, machine as this_machine};

const RENEW_EVERY: Duration = Duration::from_secs(60);

/// How long a run on another machine must have been silent to count as dead.
const TERM_IN_SECONDS: i64 = 600;

/// The comment that claims a schema for this run, as of now.
pub fn mark() -> String {
    let (machine, now) = (
        this_machine().unwrap_or("unknown"),
        jiff::Timestamp::now().as_second(),
    );
    format!(
        "rowcall run {} machine {machine} process {} seen {now}",
        run_id(),
        std::process::id()
    )
}

/// Renews the marks until it is dropped.
pub struct Renewal {
    /// Held during a renewal, so that none overwrites a later comment.
    wanted: Arc<Mutex<bool>>,
    _wakes_when_dropped: mpsc::Sender<()>,
}

impl Renewal {
    pub fn start(connection: &Connection) -> Self {
        let (sender, dropped) = mpsc::channel();
        let renewal = Self {
            wanted: Arc::new(Mutex::new(true)),
            _wakes_when_dropped: sender,
        };
        let (open, wanted) = (connection.opener(), renewal.wanted.clone());
        thread::spawn(move || {
            while dropped.recv_timeout(RENEW_EVERY) == Err(RecvTimeoutError::Timeout) {
                // If the server is full, the run's own connections still show that it lives.
                let Ok(connection) = open() else { continue };
                let wanted = wanted.lock();
                if *wanted {
                    drop(super::mark_all(&connection, &mark()));
                }
            }
        });
        renewal
    }
}

impl Drop for Renewal {
    fn drop(&mut self) {
        *self.wanted.lock() = false;
    }
}

/// The schemas of dead runs that this role can drop, by run.
pub fn abandoned(connection: &Connection) -> Result<BTreeMap<String, Vec<String>>> {
    let marked = connection.read(
        "select nspname, obj_description(oid, 'pg_namespace'), extract(epoch from now())::bigint from pg_namespace \
         where starts_with(nspname, 'rowcall_') and pg_has_role(nspowner, 'usage')",
    )?;
    let mut dead = BTreeMap::<_, Vec<_>>::new();
    for row in marked.rows {
        let [Some(schema), Some(comment), Some(now)] = &row[..] else {
            continue;
        };
        let [
            "rowcall",
            "run",
            run,
            "machine",
            machine,
            "process",
            process,
            "seen",
            seen,
        ] = comment.split(' ').collect::<Vec<_>>()[..]
        else {
            continue;
        };
        // A copy of a scratch schema has its comment, but another name.
        let is_run =
            run.len() == run_id().len() && run.bytes().all(|byte| byte.is_ascii_hexdigit());
        if !is_run || run == run_id() || !schema.starts_with(&super::prefix(run)) {
            continue;
        }
        let silence = now
            .parse::<i64>()
            .ok()
            .zip(seen.parse().ok())
            .map_or(0, |(now, seen)| now.saturating_sub(seen));
        if (this_machine() == Some(machine) && is_gone(process))
            || (silence > TERM_IN_SECONDS && !is_connected(connection, run)?)
        {
            dead.entry(run.to_owned()).or_default().push(schema.clone());
        }
    }
    Ok(dead)
}

fn is_connected(connection: &Connection, run: &str) -> Result<bool> {
    let query = format!(
        "select 1 from pg_stat_activity where starts_with(application_name, 'rowcall {run} ')"
    );
    Ok(!connection.read(&query)?.rows.is_empty())
}
