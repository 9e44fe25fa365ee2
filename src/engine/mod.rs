//! Runs a job through the command line of the team's dbt.

pub mod dbt;
