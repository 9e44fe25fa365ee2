//! The native engine: builds in scratch schemas and tests through shared scans, on PostgreSQL.

pub mod build;
pub mod guard;

pub mod scratch;
pub mod server;
pub mod unit_test;
