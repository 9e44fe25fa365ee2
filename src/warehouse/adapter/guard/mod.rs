//! Decides what dbt may send to a warehouse on which no rollback undoes a stray write.
//!
//! The Python process asks before each SQL text and before each `adapter.*` call of a template. What is not plainly
//! a read, or a write to a scratch schema, is not sent. The guard reads only text, so it cannot see what a function
//! that production already has will do. Nothing here talks to a database.

mod calls;
mod definition;
mod functions;
mod hidden_writes;
mod locations;
mod reader;
mod review;
mod settings;
mod statement;
#[cfg(test)]
mod tests;

use parking_lot::Mutex;

use self::review::{Known, Review};
pub use self::settings::{harmless_config, harmless_profile};
use crate::sql::dialect::Dialect;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ruling {
    Send,
    /// It has no meaning in a throwaway build, as grants, ownership and `vacuum` have none.
    Skip,
    /// What it would write to, in words that can follow "it would write to".
    Refuse(String),
}

/// Shared between threads.
pub struct Guard {
    dialect: &'static dyn Dialect,
    /// Takes a schema's name.
    may_write: Box<dyn Fn(&str) -> bool + Send + Sync>,
    known: Mutex<Known>,
}

impl Guard {
    pub fn new(
        dialect: &'static dyn Dialect,
        may_write: Box<dyn Fn(&str) -> bool + Send + Sync>,
    ) -> Self {
        Self {
            dialect,
            may_write,
            known: Mutex::default(),
        }
    }

    /// Rules on a text that may hold several statements, and remembers the views and temporary tables that it makes.
    pub fn statement(&self, sql: &str) -> Ruling {
        let mut review = Review::new(self);
        let ruling = review.script(sql);
        if ruling == Ruling::Send {
            review.remember();
        }
        ruling
    }

    /// Rules on an adapter method. `relations` are the schemas and identifiers of its relation arguments, and `texts`
    /// are its string arguments, both in the order of the method's parameters.
    pub fn call(
        &self,
        method: &str,
        relations: &[(Option<String>, Option<String>)],
        texts: &[String],
    ) -> Ruling {
        calls::rule(self, method, relations, texts)
    }

    /// Whether the path has a folder that is named after a scratch schema, so that no production table can lie there.
    fn is_scratch_path(&self, path: &str) -> bool {
        !path.contains("..") && path.split('/').any(|folder| (self.may_write)(folder))
    }
}
