//! Reaching PostgreSQL: addresses, TLS, connections and the embedded server.

mod connection;
mod embedded;
mod endpoint;
mod failure;
mod password_file;
mod read;
mod session;

mod tls;
mod watch;

pub use connection::{Access, Connection};
pub use embedded::Embedded;
pub use endpoint::Endpoint;
pub use failure::{is_lost, state_of};
pub use watch::{Interrupter, end_backends, run_id};
