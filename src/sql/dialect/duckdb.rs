//! DuckDB.

use super::Dialect;
use crate::sql::TypeFamily;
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

    /// The inner hash combines its arguments too simply for a sum to tell every swap.
    fn hash(&self, values: &[(String, TypeFamily)]) -> String {
        let values: Vec<&str> = values.iter().map(|(value, _)| value.as_str()).collect();
        format!("cast(hash(hash({})) >> 32 as bigint)", values.join(", "))
    }

    fn digest(&self, text: &str) -> String {
        format!("md5({text})")
    }
}
