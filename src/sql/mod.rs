//! All reading of SQL text, and how each warehouse spells it. Nothing here talks to a database.

mod lexer;
pub mod statements;

pub use lexer::{Kind, Token, column_name, tokens, without_terminator};
