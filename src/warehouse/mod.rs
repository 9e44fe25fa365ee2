//! The warehouses that a run can work on. They are the only writers, and write only to scratch relations.

pub mod adapter;
pub mod postgres;
pub mod scratch;
