//! Questions for the warehouse, all put in one call of dbt, from a small project of rowcall's own.

use std::collections::BTreeSet;
use std::marker::PhantomData;

use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use super::program::{self, Dbt, Output};
use crate::error::{Context, Error, Result};
use crate::files::{Files, PROJECT_FILE};
use crate::project::Relation;

/// A database, if the warehouse has such things, and a schema in it.
pub type Schema = (Option<String>, String);

#[derive(Default)]
pub struct Errands {
    questions: Vec<(&'static str, Json)>,
}

/// The claim on one question's answer.
pub struct Ticket<T>(usize, PhantomData<T>);

pub struct Answers {
    answers: FxHashMap<String, Json>,
    output: Output,
}

impl Errands {
    /// `question` is a macro of errands.sql.
    pub fn ask<T>(&mut self, question: &'static str, arguments: Json) -> Ticket<T> {
        self.questions.push((question, arguments));
        Ticket(self.questions.len() - 1, PhantomData)
    }

    pub fn is_empty(&self) -> bool {
        self.questions.is_empty()
    }

    /// Puts the questions, and then drops `schemas`. A call with no question is a clean-up, which nothing cancels.
    pub fn run(
        mut self,
        dbt: &Dbt,
        files: &Files,
        threads: usize,
        schemas: &BTreeSet<Schema>,
    ) -> Result<Answers> {
        let stoppable = !self.is_empty();
        // Without a node, dbt would run no hook either.
        self.ask::<Json>("exist", json!({"relations": []}));
        let folder = dbt.fresh_path("errands");
        let own =
            crate::yaml::parse_data(&files.text(PROJECT_FILE)?.unwrap_or_default(), PROJECT_FILE)?;
        let project = json!({
            "name": "rowcall_errands",
            "profile": dbt.profile,
            "quoting": own.get("quoting").map_or_else(|| json!({}), Json::from),
            "on-run-end": [format!("{{{{ drop_schemas({}) }}}}", literal(&json!(schemas)))],
        });
        program::write(&folder.join(PROJECT_FILE), project.to_string())?;
        program::write(
            &folder.join("macros/errands.sql"),
            dbt.marked(include_str!("../../../templates/dbt_engine/errands.sql")),
        )?;
        for (number, (question, arguments)) in self.questions.iter().enumerate() {
            let call = format!(
                "{{{{ ask('{number}', {question}, {}) }}}}",
                literal(arguments)
            );
            program::write(&folder.join(format!("tests/question_{number}.sql")), call)?;
        }
        let mut output = dbt.call(
            dbt.command(&folder, &["test", "--threads", &threads.to_string()]),
            stoppable,
        )?;
        Ok(Answers {
            answers: std::mem::take(&mut output.answers),
            output,
        })
    }
}

/// JSON as a Jinja string, whose escapes are JSON's too. With no brace in it, nothing can take it for a tag.
fn literal(json: &Json) -> String {
    Json::from(json.to_string())
        .to_string()
        .replace('{', "\\x7b")
        .replace('}', "\\x7d")
}

impl Answers {
    pub fn get<T: DeserializeOwned>(&self, ticket: &Ticket<T>) -> Result<T> {
        let answer = self
            .answers
            .get(&ticket.0.to_string())
            .ok_or_else(|| Error::new("the warehouse refused the query"))?;
        T::deserialize(answer).context("dbt's answer is not in the expected form")
    }

    pub fn dropped_schemas(&self) -> bool {
        self.answers.contains_key("dropped")
    }

    pub fn failure(&self, doing: &str) -> Error {
        self.output.failure(doing)
    }
}

/// A relation as dbt's `adapter.get_relation` takes it.
pub fn path(relation: &Relation) -> Json {
    json!({"database": relation.database, "schema": relation.schema, "identifier": relation.identifier})
}
