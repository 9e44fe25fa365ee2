//! Reaching PostgreSQL: addresses, TLS, connections and the embedded server.

use crate::data::Map;
use crate::engine::Options;
use crate::error::Result;
use crate::jinja::QueryResult;
use crate::project::Target;

/// A database, and how to log in to it.
#[derive(Clone)]
pub struct Endpoint {}

impl Endpoint {
    pub fn from_url(_url: &str) -> Result<Self> {
        todo!()
    }

    /// From a rendered profile output. A refused login mentions `empty_variables`.
    pub fn from_profile(_credentials: &Map, _empty_variables: &[String]) -> Result<Self> {
        todo!()
    }

    /// The target that it stands for when there is no profile.
    pub fn target(&self) -> Target {
        todo!()
    }

    /// Text that must appear in no output.
    pub fn secrets(&self) -> Vec<String> {
        todo!()
    }
}

/// A private throwaway server. It stops when dropped, and never outlives this process.
pub struct Embedded {}

impl Embedded {
    /// Starts it, with one empty database of this name.
    pub fn start(_database: &str) -> Result<Self> {
        todo!()
    }

    pub fn endpoint(&self) -> Endpoint {
        todo!()
    }
}

/// One connection, with blocking calls. It can move between threads, and reconnects once it is found dropped.
pub struct Connection {}

/// Stops a connection's running query from another thread.
#[derive(Clone)]
pub struct Interrupter {}

impl Interrupter {
    pub fn interrupt(&self) {
        todo!()
    }
}

impl Connection {
    pub fn open(_endpoint: &Endpoint, _options: &Options) -> Result<Self> {
        todo!()
    }

    pub fn interrupter(&self) -> Interrupter {
        todo!()
    }

    /// Runs one statement in a read-only transaction of its own, in one round trip.
    /// Its columns must be text, names, booleans (`t`, `f`), integers or floats.
    pub fn read(&self, _sql: &str) -> Result<QueryResult> {
        todo!()
    }

    /// The same for several statements, pipelined into one round trip. One's failure leaves the others alone.
    pub fn read_all(&self, _statements: &[&str]) -> Vec<Result<QueryResult>> {
        todo!()
    }

    /// The name and `pg_type.typname` of each column of a query, without running it.
    pub fn describe(&self, _query: &str) -> Result<Vec<(String, String)>> {
        todo!()
    }
}
