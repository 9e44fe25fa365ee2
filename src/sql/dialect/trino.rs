//! Trino and Amazon Athena.

use super::Dialect;
use crate::sql::TypeFamily;
use crate::sql::lexer::{Case, Syntax};

#[derive(Debug)]
pub struct Trino;

impl Dialect for Trino {
    fn syntax(&self) -> &'static Syntax {
        &Syntax {
            case: Case::Ignored,
            // Athena's DDL is Hive's.
            backtick_names: true,
            ..Syntax::STANDARD
        }
    }

    fn as_text(&self, value: &str, family: TypeFamily) -> String {
        match family {
            TypeFamily::Nested => format!("json_format(cast({value} as json))"),
            // A cast writes 70 as `7.0E1`.
            TypeFamily::Float => {
                format!("case when {value} is not null then format('%s', {value}) end")
            }
            TypeFamily::Binary => format!("to_hex({value})"),
            TypeFamily::Spatial => format!("st_astext({value})"),
            _ => format!("cast({value} as varchar)"),
        }
    }

    fn hash(&self, values: &[(String, TypeFamily)]) -> String {
        let text = self.row_text(values);
        format!("bitwise_and(from_big_endian_64(xxhash64(to_utf8({text}))), 4294967295)")
    }

    fn digest(&self, text: &str) -> String {
        format!("to_hex(md5(to_utf8({text})))")
    }

    fn renames_into_current_schema(&self) -> bool {
        true
    }
}
