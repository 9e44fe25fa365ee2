//! DuckDB.

use super::Dialect;
use crate::sql::lexer::{Case, Syntax};

#[derive(Debug)]
pub struct DuckDb;

impl Dialect for DuckDb {
    fn syntax(&self) -> &'static Syntax {
        &Syntax {
            case: Case::Ignored,
            ..Syntax::POSTGRES
        }
    }

    fn digest(&self, text: &str) -> String {
        format!("md5({text})")
    }
}
