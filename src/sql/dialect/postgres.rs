//! PostgreSQL.

use super::Dialect;
use crate::sql::TypeFamily;
use crate::sql::lexer::Syntax;

#[derive(Debug)]
pub struct Postgres;

impl Dialect for Postgres {
    fn syntax(&self) -> &'static Syntax {
        &Syntax::POSTGRES
    }

    /// It means the same whatever `standard_conforming_strings` says.
    fn literal(&self, content: &str) -> String {
        let body = content.replace('\'', "''");
        if body.contains('\\') {
            format!("E'{}'", body.replace('\\', "\\\\"))
        } else {
            format!("'{body}'")
        }
    }

    fn as_text(&self, value: &str, _family: TypeFamily) -> String {
        format!("({value})::text")
    }

    fn first_characters(&self, text: &str, count: usize) -> String {
        format!("left({text}, {count})")
    }

    fn row_identity(&self, values: &[(String, TypeFamily)]) -> String {
        let values: Vec<&str> = values.iter().map(|(value, _)| value.as_str()).collect();
        format!("md5(row({})::text)", values.join(", "))
    }

    /// Most types are hashed as text: some have no hash of their own, and that of `numeric` ignores the sign.
    fn hash(&self, values: &[(String, TypeFamily)]) -> String {
        let mut hash = "0".to_owned();
        for (value, family) in values {
            let own = match family {
                // Without the value as its seed, it folds the two halves of a bigint into one.
                TypeFamily::Integer => format!("hashint8extended({value}, {value})"),
                TypeFamily::Date | TypeFamily::Timestamp => {
                    format!("hash_array_extended(array[{value}], 0)")
                }
                _ => format!("hashtextextended(({value})::text collate \"C\", 0)"),
            };
            hash = format!("hashint8extended(coalesce({own}, 1), {hash})");
        }
        format!("({hash} >> 32)::int")
    }

    fn count_rows(&self, condition: &str) -> String {
        format!("count(*) filter (where {condition})")
    }

    fn count_values(&self, value: &str, condition: &str) -> String {
        format!("count(distinct row({value})) filter (where {condition})")
    }

    fn count_repeats(&self, value: &str, condition: Option<&str>) -> String {
        let only = condition
            .map(|condition| format!(" filter (where {condition})"))
            .unwrap_or_default();
        format!("count({value}){only} - count(distinct {value}){only}")
    }

    fn mention(&self, values: &[&str]) -> String {
        format!("(true or row({}) is null)", values.join(", "))
    }

    /// The offset keeps the planner from pasting the view's expressions into each place that names them.
    fn evaluated_once(&self, view: &str) -> String {
        format!("(select * from {view} offset 0)")
    }

    fn types_survive_storing(&self) -> bool {
        true
    }

    fn now(&self) -> &'static str {
        "clock_timestamp()"
    }
}
