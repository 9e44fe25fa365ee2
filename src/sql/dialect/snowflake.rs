//! Snowflake.

use super::Dialect;
use crate::sql::TypeFamily;
use crate::sql::lexer::{Case, Syntax};

#[derive(Debug)]
pub struct Snowflake;

impl Dialect for Snowflake {
    fn syntax(&self) -> &'static Syntax {
        &Syntax {
            case: Case::Upper,
            backslash_escapes: true,
            slash_comments: true,
            dollar_quotes: true,
            ..Syntax::STANDARD
        }
    }

    fn as_text(&self, value: &str, family: TypeFamily) -> String {
        match family {
            TypeFamily::Spatial => format!("st_astext({value})"),
            _ => format!("cast({value} as varchar)"),
        }
    }

    fn digest(&self, text: &str) -> String {
        format!("md5({text})")
    }

    fn renames_into_current_schema(&self) -> bool {
        true
    }
}
