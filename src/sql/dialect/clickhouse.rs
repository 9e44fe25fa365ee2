//! ClickHouse.

use super::Dialect;
use crate::sql::TypeFamily;
use crate::sql::lexer::{Case, Syntax};

#[derive(Debug)]
pub struct ClickHouse;

impl Dialect for ClickHouse {
    fn syntax(&self) -> &'static Syntax {
        &Syntax {
            case: Case::Kept,
            name_quote: '`',
            backslash_escapes: true,
            backslash_escapes_in_names: true,
            hash_comments: true,
            slash_comments: true,
            nested_comments: true,
            dollar_quotes: true,
            ..Syntax::STANDARD
        }
    }

    fn quote(&self, name: &str) -> String {
        format!("`{}`", name.replace('\\', "\\\\").replace('`', "\\`"))
    }

    fn as_text(&self, value: &str, _family: TypeFamily) -> String {
        format!("toString({value})")
    }

    fn first_characters(&self, text: &str, count: usize) -> String {
        format!("substringUTF8({text}, 1, {count})")
    }

    fn hash(&self, values: &[(String, TypeFamily)]) -> String {
        let text = self.row_text(values);
        format!("toUInt32(cityHash64({text}))")
    }

    fn digest(&self, text: &str) -> String {
        format!("hex(MD5({text}))")
    }

    /// It leaves `''` or 0 there, unless `join_use_nulls` is set.
    fn joins_fill_nulls(&self) -> bool {
        false
    }

    fn now(&self) -> &'static str {
        "now()"
    }

    fn renames_into_current_schema(&self) -> bool {
        true
    }

    fn has_table_engines(&self) -> bool {
        true
    }

    fn has_inline_rows(&self) -> bool {
        true
    }
}
