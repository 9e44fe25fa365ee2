//! One login to the server, and the exchange of messages over it.

use std::pin::pin;
use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use tokio::task::JoinHandle;
use tokio_postgres::{Client, Config, SimpleQueryMessage, SimpleQueryStream};

use super::tls::Tls;
use super::{Endpoint, failure};
use crate::error::{Error, Result};
use crate::jinja::QueryResult;

/// The most memory that one statement's rows may take.
const LARGEST_RESULT: usize = 64 << 20;

/// The settings that the driver reads as libpq does.
const DRIVER_KEYS: &[&str] = &[
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "options",
    "channel_binding",
    "target_session_attrs",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "tcp_user_timeout",
];

/// All that it takes to open a session.
pub struct Login {
    pub endpoint: Endpoint,
    config: Config,
    tls: Tls,
    time_limit: Duration,
}

impl Login {
    pub fn new(endpoint: &Endpoint) -> Result<Self> {
        // Probes notice a server that vanished without closing the connection.
        let mut settings =
            String::from("keepalives_idle=30 keepalives_interval=10 keepalives_retries=3");
        for (key, value) in DRIVER_KEYS
            .iter()
            .filter_map(|key| Some((key, endpoint.get(key)?)))
        {
            settings += &format!(
                " {key}='{}'",
                value.replace('\\', "\\\\").replace('\'', "\\'")
            );
        }
        let invalid =
            |cause: String| Error::new(format!("cannot use the settings of {endpoint}: {cause}"));
        let mut config: Config = settings
            .parse()
            .map_err(|error| invalid(failure::causes(&error)))?;
        let time_limit = match endpoint
            .get("connect_timeout")
            .map_or(Ok(10), str::parse::<u32>)
        {
            Ok(0) => Duration::from_secs(u32::MAX.into()),
            Ok(seconds) => Duration::from_secs(seconds.into()),
            Err(_) => return Err(invalid("connect_timeout is not a number of seconds".into())),
        };
        config.connect_timeout(time_limit);
        Ok(Self {
            endpoint: endpoint.clone(),
            config,
            tls: Tls::of(endpoint)?,
            time_limit,
        })
    }

    /// Logs in under this `application_name`.
    pub async fn open(&self, name: &str) -> Result<Session> {
        // The driver's limit covers reaching each host, but not a host that then stays silent.
        let time_limit = self.time_limit * self.config.get_hosts().len() as u32;
        tokio::time::timeout(time_limit, self.try_each_way(name))
            .await
            .unwrap_or_else(|_| {
                let cause = format!("no answer within {} s", time_limit.as_secs());
                Err(failure::unreachable(
                    &self.endpoint,
                    &cause,
                    "check the host, the port and any firewall between",
                ))
            })
    }

    async fn try_each_way(&self, name: &str) -> Result<Session> {
        let mut config = self.config.clone();
        config.application_name(name);
        let mut first_refusal = None;
        for mode in self.tls.attempts {
            match config
                .ssl_mode(*mode)
                .connect(self.tls.connector.clone())
                .await
            {
                Ok((client, socket)) => {
                    let driver = tokio::spawn(async move { drop(socket.await) });
                    return Ok(Session { client, driver });
                }
                Err(error) => {
                    let refusal = failure::of_login(&error, &self.endpoint);
                    // Only a failed handshake or a rule in pg_hba.conf can go differently the other way.
                    if !refusal.message.contains("TLS") && !refusal.message.contains("pg_hba.conf")
                    {
                        return Err(refusal);
                    }
                    first_refusal.get_or_insert(refusal);
                }
            }
        }
        Err(first_refusal.unwrap_or_default())
    }
}

pub struct Session {
    pub client: Client,
    driver: JoinHandle<()>,
}

impl Session {
    /// Sends all the messages at once, and gives the result of each one's last statement.
    /// The simple protocol is the one that prints every type as text, and it leaves nothing behind in a pooler.
    pub async fn exchange(&self, messages: &[impl AsRef<str>]) -> Vec<Result<QueryResult>> {
        let mut pending = Vec::with_capacity(messages.len());
        for message in messages {
            pending.push(self.client.simple_query_raw(message.as_ref()).await);
        }
        let mut results = Vec::with_capacity(messages.len());
        for (message, replies) in messages.iter().zip(pending) {
            let started = Instant::now();
            let result = async { gather(replies?).await }.await;
            log_statement(message.as_ref(), started);
            results.push(
                result.unwrap_or_else(|error| Err(failure::of_statement(&error, message.as_ref()))),
            );
        }
        results
    }

    /// Says goodbye, so that the server logs no broken connection.
    pub async fn close(self) {
        let Self { client, mut driver } = self;
        drop(client);
        if tokio::time::timeout(Duration::from_millis(200), &mut driver)
            .await
            .is_err()
        {
            driver.abort();
        }
    }

    /// Closes the socket without waiting for any answer.
    pub async fn hang_up(self) {
        self.driver.abort();
        drop(self.driver.await);
    }
}

/// Tells `-vv` of a statement whose answer has come.
pub fn log_statement(sql: &str, started: Instant) {
    tracing::debug!(target: "rowcall::sql", "{:.1?} {sql}", started.elapsed());
    // The tests need a bug to see what follows one.
    #[cfg(debug_assertions)]
    if std::env::var("ROWCALL_TEST_PANIC_AT").is_ok_and(|text| sql.contains(&text)) {
        panic!("a test asked for a panic at: {sql}");
    }
}

async fn gather(replies: SimpleQueryStream) -> Result<Result<QueryResult>, tokio_postgres::Error> {
    let mut replies = pin!(replies);
    let (mut last, mut current, mut size) = (QueryResult::default(), QueryResult::default(), 0);
    while let Some(reply) = replies.try_next().await? {
        match reply {
            SimpleQueryMessage::RowDescription(columns) => {
                current.columns = columns
                    .iter()
                    .map(|column| (column.name().to_owned(), String::new()))
                    .collect();
            }
            SimpleQueryMessage::Row(row) => {
                let mut cells = Vec::with_capacity(row.len());
                for index in 0..row.len() {
                    let cell = row.try_get(index)?;
                    size += 2 * size_of::<String>() + cell.map_or(0, str::len);
                    cells.push(cell.map(str::to_owned));
                }
                size += size_of_val(&cells);
                if size > LARGEST_RESULT {
                    let error = Error::new(format!(
                        "a query returned more than {} MB",
                        LARGEST_RESULT >> 20
                    ));
                    return Ok(Err(
                        error.help("aggregate in the database, or add a `limit`")
                    ));
                }
                current.rows.push(cells);
            }
            SimpleQueryMessage::CommandComplete(rows) => {
                last = QueryResult {
                    rows_affected: rows,
                    ..std::mem::take(&mut current)
                };
            }
            _ => {}
        }
    }
    Ok(Ok(last))
}
