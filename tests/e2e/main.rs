//! Tests that drive the real binary against real git repositories and a real PostgreSQL. One module a topic.

pub mod support;

mod cases;
mod ci;
