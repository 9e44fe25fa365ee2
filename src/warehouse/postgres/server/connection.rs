//! A blocking connection that reconnects, can be interrupted, and keeps no state between transactions.

use std::cell::{Cell, RefCell};
use std::pin::pin;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::SinkExt;
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;

use super::session::{Login, Session, log_statement};
use super::{Endpoint, Interrupter, failure, is_lost, state_of, watch};
use crate::error::{Context, Error, ErrorKind, Result};
use crate::jinja::QueryResult;
use crate::job::{Cancel, Options};
use crate::project::quote_literal;

/// How long a server may take to come back once it has dropped a connection.
const RESTART_TIME: Duration = Duration::from_secs(10);

/// How often work is tried when its failure may pass.
pub(super) const TRIES: usize = 3;

/// Makes the server stop a query whose client was killed. Old servers and Windows refuse it.
const NOTICE_DEAD_CLIENT: &str = "set local client_connection_check_interval = 500";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

/// One connection, with blocking calls. It can move between threads, and reconnects once it is found dropped.
pub struct Connection {
    runtime: Runtime,
    login: Login,
    options: Options,
    name: String,
    /// Statements that set up each transaction. A pooler would lose anything that was set for the session.
    settings: String,
    session: RefCell<Option<Session>>,
    interrupter: Interrupter,
    /// Whether a write transaction is open. One cannot move to a new session.
    writing: Cell<bool>,
    /// Whether the session holds state, and must not serve another transaction.
    spent: Cell<bool>,
    /// Whether the server has already had its time to come back.
    down: Cell<bool>,
    cleaning_up: Cell<bool>,
    persists: Cell<bool>,
    gave_way: Cell<bool>,
    /// When the open transaction last knew that nobody was waiting for it.
    looked: Cell<Instant>,
}

impl Connection {
    pub fn open(endpoint: &Endpoint, options: &Options) -> Result<Self> {
        let mut connection = Self {
            runtime: Builder::new_current_thread()
                .enable_all()
                .build()
                .context("cannot open a connection")?,
            login: Login::new(endpoint)?,
            options: options.clone(),
            name: watch::next_name(),
            settings: settings(endpoint, options),
            session: RefCell::default(),
            interrupter: Interrupter::default(),
            writing: Cell::default(),
            spent: Cell::default(),
            down: Cell::default(),
            cleaning_up: Cell::default(),
            persists: Cell::default(),
            gave_way: Cell::default(),
            looked: Cell::new(Instant::now()),
        };
        let retries = endpoint
            .get("retries")
            .and_then(|retries| retries.parse::<u32>().ok())
            .unwrap_or(1);
        let session = connection
            .runtime
            .block_on(connection.log_in(Duration::from_millis(200) * retries, false))?;
        connection.session.replace(Some(session));

        let trial = [
            connection.begin(Access::Read).as_str(),
            NOTICE_DEAD_CLIENT,
            "rollback",
        ]
        .map(String::from);
        let mut results = connection.exchange(&trial).into_iter();
        if let Some(Err(error)) = results.next() {
            return Err(failure::unreachable(
                endpoint,
                &error.message,
                "check the profile's `role` and `search_path`",
            ));
        }
        if let Some(Ok(_)) = results.next() {
            connection.settings += &format!("; {NOTICE_DEAD_CLIENT}");
        }
        Ok(connection)
    }

    pub fn interrupter(&self) -> Interrupter {
        self.interrupter.clone()
    }

    /// A way to open another connection like this one, on any thread.
    pub fn opener(&self) -> impl Fn() -> Result<Self> + Send + use<> {
        let (endpoint, options) = (self.login.endpoint.clone(), self.options.clone());
        move || Self::open(&endpoint, &options)
    }

    /// Whether the whole server belongs to this run.
    pub fn is_throwaway(&self) -> bool {
        self.login.endpoint.throwaway
    }

    /// The SQL that begins a transaction under the profile's role and the time-outs.
    pub fn begin(&self, access: Access) -> String {
        let mode = match access {
            Access::Read => "read only",
            Access::Write => "read write; set local synchronous_commit = off",
        };
        format!(
            "begin isolation level read committed {mode}; {}",
            self.settings
        )
    }

    pub fn is_writing(&self) -> bool {
        self.writing.get()
    }

    pub fn set_writing(&self, writing: bool) {
        self.writing.set(writing);
    }

    /// Has the session replaced once its transaction ends.
    pub fn retire_session(&self) {
        self.spent.set(true);
    }

    /// Statements that leave nothing for the session's next user. They belong at the end of a transaction.
    pub fn tidy(&self) -> &'static str {
        if self.spent.get() {
            "deallocate all; "
        } else {
            ""
        }
    }

    /// Runs `work` even if the connection has been interrupted.
    pub fn cleaning_up<T>(&self, work: impl FnOnce() -> T) -> T {
        self.cleaning_up.set(true);
        let result = work();
        self.cleaning_up.set(false);
        result
    }

    /// Sends the messages as they are, in one round trip, and gives the result of each one's last statement.
    pub fn exchange(&self, messages: &[impl AsRef<str>]) -> Vec<Result<QueryResult>> {
        let results = self.drive(async |session| Ok(session.exchange(messages).await));
        let results =
            results.unwrap_or_else(|error| messages.iter().map(|_| Err(error.clone())).collect());
        if results
            .iter()
            .any(|result| result.as_ref().is_err_and(is_lost))
        {
            self.hang_up();
        }
        results
            .into_iter()
            .map(|result| result.map_err(|error| self.explain(error)))
            .collect()
    }

    /// The name and `pg_type.typname` of each column of a statement. A transaction must be open.
    pub fn columns_of(&self, sql: &str) -> Result<Vec<(String, String)>> {
        self.drive(async |session| {
            let started = Instant::now();
            let statement = session.client.prepare(sql).await;
            log_statement(&format!("describe {sql}"), started);
            let statement = statement.map_err(|error| failure::of_statement(&error, sql))?;
            // The driver looks up other types than the built-in ones with statements that it keeps prepared.
            if statement
                .columns()
                .iter()
                .any(|column| Type::from_oid(column.type_().oid()).is_none())
            {
                self.retire_session();
            }
            Ok(statement
                .columns()
                .iter()
                .map(|column| (column.name().into(), column.type_().name().into()))
                .collect())
        })
    }

    /// Feeds `data` to a `copy … from stdin`. A transaction must be open.
    pub fn copy_in(&self, sql: &str, data: Vec<u8>) -> Result<u64> {
        const CHUNK: usize = 1 << 20;
        self.drive(async |session| {
            let copy = async {
                let mut sink = pin!(session.client.copy_in(sql).await?);
                let mut data = Bytes::from(data);
                while !data.is_empty() {
                    sink.feed(data.split_to(data.len().min(CHUNK))).await?;
                }
                sink.finish().await
            };
            let started = Instant::now();
            let rows = copy.await;
            log_statement(sql, started);
            rows.map_err(|error| failure::of_statement(&error, sql))
        })
    }

    /// Does `work` again while it fails for a reason that may pass. Within a write transaction or other such work it
    /// runs once, since only the whole can start over.
    pub fn persisting<T>(&self, work: impl Fn() -> Result<T>) -> Result<T> {
        let once = || {
            let outer = self.persists.replace(true);
            let result = work();
            self.persists.set(outer);
            result
        };
        (1..TRIES).fold(once(), |result, _| {
            result.or_else(|error| {
                if self.is_passing(&error) {
                    once()
                } else {
                    Err(error)
                }
            })
        })
    }

    pub(super) fn is_passing(&self, error: &Error) -> bool {
        match state_of(error) {
            _ if self.writing.get() || self.persists.get() => false,
            Some(SqlState::T_R_DEADLOCK_DETECTED | SqlState::T_R_SERIALIZATION_FAILURE) => true,
            // A relation was dropped while the statement was being planned.
            Some(SqlState::INTERNAL_ERROR) => {
                error.message.contains("OID") || error.message.contains("cache lookup")
            }
            _ if error.kind == ErrorKind::GaveWay => true,
            _ => is_lost(error) && !self.down.get(),
        }
    }

    /// A query that was cancelled for another session's sake did not time out.
    fn explain(&self, error: Error) -> Error {
        if state_of(&error) == Some(SqlState::QUERY_CANCELED) && self.gave_way.take() {
            failure::gave_way()
        } else {
            error
        }
    }

    /// A transaction keeps its locks through many statements, of which none need be long.
    fn holds_others_up(&self) -> bool {
        let due = self.writing.get() && self.looked.get().elapsed() > watch::LOOK_EVERY;
        if due || !self.writing.get() {
            self.looked.set(Instant::now());
        }
        due && self
            .runtime
            .block_on(watch::is_in_the_way(&self.login, &self.name))
    }

    /// Does `work` on a live session, while watching for a reason to stop it.
    fn drive<T>(&self, work: impl AsyncFnOnce(&Session) -> Result<T>) -> Result<T> {
        if self.interrupter.is_set() && !self.cleaning_up.get() {
            // Closing the session rolls back whatever it has open.
            if self.writing.get() {
                self.hang_up();
            }
            return Err(Cancel::error());
        }
        if self.holds_others_up() {
            self.hang_up();
            return Err(failure::gave_way());
        }
        let mut slot = self.session.borrow_mut();
        self.runtime.block_on(async {
            let on_session = async {
                let session = match slot.take() {
                    Some(session) => session,
                    None if self.writing.get() => {
                        return Err(failure::lost("its transaction was undone"));
                    }
                    None => self.reconnect().await?,
                };
                work(slot.insert(session)).await
            };
            let finished = tokio::select! {
                biased;
                result = on_session => Some(result),
                () = self.interrupter.wait(), if !self.cleaning_up.get() => None,
                never = watch::give_way(&self.login, &self.name, &self.gave_way) => match never {},
            };
            if let Some(session) = slot.take_if(|_| finished.is_none()) {
                session.hang_up().await;
                watch::stop(&self.login, &self.name).await;
            }
            finished.unwrap_or_else(|| Err(Cancel::error()))
        })
    }

    /// Replaces a spent session. No transaction may be open.
    pub fn refresh(&self) {
        if let Some(session) = self.session.borrow_mut().take_if(|_| self.spent.take()) {
            self.runtime.block_on(session.close());
        }
    }

    fn hang_up(&self) {
        if let Some(session) = self.session.take() {
            self.runtime.block_on(session.hang_up());
        }
    }

    async fn reconnect(&self) -> Result<Session> {
        let patience = match (self.down.get(), self.interrupter.is_set()) {
            (true, _) => Duration::ZERO,
            (_, true) => Duration::from_secs(2),
            _ => RESTART_TIME,
        };
        let session = self.log_in(patience, true).await;
        self.down.set(session.is_err());
        self.spent.set(false);
        session.map_err(|error| failure::lost(&error.message))
    }

    /// Keeps trying for as long as `patience` lasts, if the server is starting or was there before.
    async fn log_in(&self, patience: Duration, was_up: bool) -> Result<Session> {
        let name = format!(
            "{} {}",
            self.name,
            self.login
                .endpoint
                .get("application_name")
                .unwrap_or_default()
        );
        let started = Instant::now();
        loop {
            match self.login.open(name.trim_end()).await {
                Err(error)
                    if started.elapsed() < patience && (was_up || error.sqlstate().is_some()) =>
                {
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
                result => return result,
            }
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.retire_session();
        self.refresh();
    }
}

fn settings(endpoint: &Endpoint, options: &Options) -> String {
    let milliseconds = |limit: Duration| limit.as_millis().min(i32::MAX as u128);
    // Compiling a query takes longer than most tests run. Splitting statements assumes standard strings.
    // The last limit frees the locks of a client that is suspended or cut off.
    let mut settings = format!(
        "set local statement_timeout = {}; set local lock_timeout = {}; set local jit = off; \
         set local standard_conforming_strings = on; set local datestyle = iso; \
         set local idle_in_transaction_session_timeout = '2min'",
        milliseconds(options.statement_timeout),
        milliseconds(options.lock_timeout),
    );
    if let Some(role) = endpoint.get("role") {
        // dbt pastes the name into its SQL, so it is folded unless it is quoted.
        let role = role
            .strip_prefix('"')
            .and_then(|role| role.strip_suffix('"'))
            .map_or(role.to_lowercase(), Into::into);
        settings += &format!("; set local role {}", quote_literal(&role));
    }
    for (key, value) in ["search_path", "timezone"]
        .iter()
        .filter_map(|key| Some((key, endpoint.get(key)?)))
    {
        settings += &format!(
            "; select set_config('{key}', {}, true)",
            quote_literal(value)
        );
    }
    settings
}
