//! One test's database: running SQL in it, and telling whether anything in it has changed.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::runtime::Runtime;
use tokio_postgres::{Client, NoTls, SimpleQueryMessage};

use super::{PASSWORD, Server};

const OWN_SCHEMA: &str = "n.nspname !~ '^pg_' and n.nspname <> 'information_schema'";

pub struct Database {
    pub server: Arc<Server>,
    pub name: String,
}

impl Database {
    pub fn url(&self) -> String {
        format!(
            "postgresql://postgres:{PASSWORD}@127.0.0.1:{}/{}",
            self.server.port, self.name
        )
    }

    /// A connection that stays open, to hold a lock or a transaction.
    pub fn session(&self) -> Session {
        Session::open(self.server.port, &self.name).unwrap()
    }

    /// Runs any number of statements, and gives their rows as text. A null is `NULL`.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> Vec<Vec<String>> {
        self.session().sql(sql)
    }

    /// The first column of a query.
    #[track_caller]
    pub fn column(&self, sql: &str) -> Vec<String> {
        self.sql(sql)
            .into_iter()
            .map(|mut row| row.remove(0))
            .collect()
    }

    /// The one value of a query.
    #[track_caller]
    pub fn value(&self, sql: &str) -> String {
        let mut values = self.column(sql);
        assert_eq!(values.len(), 1, "{sql}");
        values.remove(0)
    }

    pub fn scratch_schemas(&self) -> Vec<String> {
        self.column("select nspname from pg_namespace where nspname ~ '^rowcall_' order by 1")
    }

    /// Every schema, function and relation, with its grants and a hash of its rows.
    pub fn fingerprint(&self) -> BTreeMap<String, String> {
        let objects = self.sql(&format!(
            "select 'schema ' || nspname, nspacl::text from pg_namespace n where {OWN_SCHEMA}
             union all
             select 'function ' || p.oid::regprocedure, prosrc
             from pg_proc p join pg_namespace n on n.oid = pronamespace where {OWN_SCHEMA}
             union all
             select 'relation ' || c.oid::regclass, concat_ws(' ', c.oid, relkind, relacl,
                 case when relkind in ('r', 'm') and relispopulated then md5(query_to_xml(
                     format('select t::text from %s t order by 1', c.oid::regclass), true, true, '')::text) end)
             from pg_class c join pg_namespace n on n.oid = relnamespace where {OWN_SCHEMA}"
        ));
        objects
            .into_iter()
            .map(|row| (row[0].clone(), row[1].clone()))
            .collect()
    }

    /// Asserts that `action` leaves the database exactly as it was.
    #[track_caller]
    pub fn untouched_by<T>(&self, action: impl FnOnce() -> T) -> T {
        let before = self.fingerprint();
        let result = action();
        assert_eq!(
            before,
            self.fingerprint(),
            "something was changed or left behind"
        );
        result
    }
}

impl Drop for Database {
    /// Only frees disk space, so it does not matter that a test may have stopped its server.
    fn drop(&mut self) {
        if let Ok(session) = Session::open(self.server.port, "postgres") {
            let _ = session.try_sql(&format!("drop database {} with (force)", self.name));
        }
    }
}

pub struct Session {
    client: Client,
    runtime: Runtime,
}

impl Session {
    pub(super) fn open(port: u16, database: &str) -> Result<Self, tokio_postgres::Error> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        let address = format!(
            "host=127.0.0.1 port={port} user=postgres password={PASSWORD} dbname={database}"
        );
        let (client, connection) = runtime.block_on(tokio_postgres::connect(&address, NoTls))?;
        runtime.spawn(connection);
        Ok(Self { client, runtime })
    }

    #[track_caller]
    pub fn sql(&self, sql: &str) -> Vec<Vec<String>> {
        match self.try_sql(sql) {
            Ok(rows) => rows,
            Err(error) => panic!("{error:?}\nin: {sql}"),
        }
    }

    pub fn try_sql(&self, sql: &str) -> Result<Vec<Vec<String>>, tokio_postgres::Error> {
        let messages = self.runtime.block_on(self.client.simple_query(sql))?;
        let rows = messages.iter().filter_map(|message| match message {
            SimpleQueryMessage::Row(row) => Some(
                (0..row.len())
                    .map(|at| row.get(at).unwrap_or("NULL").into())
                    .collect(),
            ),
            _ => None,
        });
        Ok(rows.collect())
    }
}
