//! Takes values out of log lines.
//!
//! A line does not say which column a value came from, so no value is shown: a statement loses its constants, and any
//! line loses the words that came from the database, which a template may have turned into names.

use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::report::{HIDDEN, identifiers, is_common_word, quoted_values};
use crate::sql::{self, Kind};

/// All words are kept in lower case.
pub struct Withheld {
    from_database: FxHashSet<String>,
    written_by_project: FxHashSet<String>,
}

impl Withheld {
    pub const fn new() -> Self {
        Self {
            from_database: FxHashSet::with_hasher(FxBuildHasher),
            written_by_project: FxHashSet::with_hasher(FxBuildHasher),
        }
    }

    pub fn allow(&mut self, words: FxHashSet<String>) {
        self.written_by_project.extend(words);
    }

    pub fn add_value(&mut self, value: &str) {
        let words: Vec<String> = identifiers(value).map(str::to_lowercase).collect();
        // A template that makes a name of a value may drop its spaces and punctuation.
        let joined = words.concat();
        for word in words.into_iter().chain([joined]) {
            let is_public = self.written_by_project.contains(&word) || is_common_word(&word);
            if word.len() > 1 && !is_public {
                self.from_database.insert(word);
            }
        }
    }

    pub fn add_error(&mut self, message: &str) {
        for value in quoted_values(message, &self.written_by_project) {
            self.add_value(value);
        }
    }

    /// The text without the words that came from the database.
    pub fn text(&self, text: &str) -> String {
        let mut masked = String::new();
        let mut copied = 0;
        for word in identifiers(text).filter(|word| self.hides(word)) {
            let start = word.as_ptr().addr() - text.as_ptr().addr();
            masked += &text[copied..start];
            masked += HIDDEN;
            copied = start + word.len();
        }
        masked + &text[copied..]
    }

    /// Whether a value is the word or a part of it, as `gold` is of `amount_gold`.
    fn hides(&self, word: &str) -> bool {
        let word = word.to_lowercase();
        if self.written_by_project.contains(&word) {
            return false;
        }
        let parts: Vec<&str> = word.split('_').collect();
        let mut runs = (1..=parts.len().min(8)).flat_map(|length| parts.windows(length));
        self.from_database.contains(&word)
            || runs.any(|run| self.from_database.contains(&run.join("_")))
    }

    /// A statement on one line, without its comments, and with `?` for each constant but single digits.
    pub fn statement(&self, sql: &str) -> String {
        let Some(tokens) = sql::tokens(sql) else {
            return "(a statement with an open string or comment)".to_owned();
        };
        let mut line = String::new();
        let mut previous_end = 0;
        for token in tokens {
            if token.start > previous_end && !line.is_empty() {
                line.push(' ');
            }
            previous_end = token.end();
            match token.kind {
                Kind::Constant if token.text.len() > 1 => line.push('?'),
                _ => line += &self.text(token.text),
            }
        }
        line
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_statement_loses_its_constants_and_the_names_made_from_values() {
        let mut withheld = Withheld::new();
        withheld.allow(["amount".to_owned()].into_iter().collect());
        for value in ["Ada O'Quorvane", "amount", "select"] {
            withheld.add_value(value);
        }
        let sql = "select 1, 70417, -- Vexley\n sum(amount) as amount_ada, \"Ada O'Quorvane\", adaoquorvane \
                   from t where x = 'held'";
        assert_eq!(
            withheld.statement(sql),
            "select 1, ?, sum(amount) as <hidden>, \"<hidden> O'<hidden>\", <hidden> from t where x = ?"
        );
    }

    #[test]
    fn what_an_error_quotes_is_hidden_however_it_is_printed() {
        let mut withheld = Withheld::new();
        let message = "invalid input syntax for type integer: \"Quorvane\"";
        withheld.add_error(message);
        assert_eq!(
            withheld.text(&format!("retrying: {message:?}")),
            r#"retrying: "invalid input syntax for type integer: \"<hidden>\"""#
        );
    }
}
