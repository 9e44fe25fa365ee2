//! rowcall checks a pull request to a dbt project against real data.
//!
//! Data flows one way, and only the edges do I/O:
//! `Files → Project → Scope → Plan → Outcome → Report`. ARCHITECTURE.md has the map.
//! The library exists for the binary and its tests, and promises no stable interface.

pub mod ci;
pub mod cli;
pub mod data;
pub mod engine;
pub mod error;
pub mod files;
pub mod git;
pub mod http;
pub mod jinja;
pub mod load;
pub mod outcome;
pub mod plan;
pub mod project;
pub mod report;
pub mod revision;
pub mod scope;
pub mod secrets;
pub mod sql;
pub mod yaml;
