//! All reading of SQL text, and how each warehouse spells it. Nothing here talks to a database.
//!
//! The free functions `tokens`, `column_name` and `without_terminator` follow PostgreSQL's rules. Code that serves
//! any warehouse calls the methods of those names on its [`Dialect`].

#[allow(dead_code)]
pub mod dialect;
mod lexer;
#[allow(dead_code)]
mod rename;
pub mod statements;
#[allow(dead_code)]
mod types;

pub use lexer::{Case, Kind, Token, column_name, tokens, without_terminator};
pub use types::TypeFamily;
