//! Runs statements.

use super::{Interpreter, Jump, Output, native};
use crate::error::{Error, Result};
use crate::jinja::library::Namespace;
use crate::jinja::syntax::tree::{Body, Statement, Target};
use crate::jinja::{Value, limits};

impl Interpreter<'_> {
    pub(super) fn body(&mut self, body: &Body, output: &mut Output) -> Result<()> {
        limits::descend(|| {
            body.iter().try_for_each(|(line, statement)| {
                self.at_line(*line);
                self.statement(statement, output)
            })
        })
    }

    /// Runs a body in a scope of its own, for its text.
    pub(super) fn capture(&mut self, body: &Body) -> Result<Value> {
        let mut output = Output::default();
        self.in_scope(|vm| vm.body(body, &mut output))?;
        Ok(output.text.into())
    }

    fn statement(&mut self, statement: &Statement, output: &mut Output) -> Result<()> {
        match statement {
            Statement::Text(text) => {
                output.pieces += 1;
                output.text.push_str(text);
                limits::allocated(text.len());
                limits::text_fits(output.text.len())
            }
            Statement::Emit(expression) => {
                let value = self.evaluate(expression)?;
                let before = output.text.len();
                value.write(&mut output.text)?;
                limits::allocated(output.text.len() - before);
                output.pieces += 1;
                if self.marked.is_some()
                    && output.pieces == 1
                    && !native::is_printed_early(expression, &value)
                {
                    output.first = Some(value);
                }
                Ok(())
            }
            Statement::Do(expression) => self.evaluate(expression).map(drop),
            Statement::If {
                test,
                then,
                otherwise,
            } => {
                let branch = if self.evaluate(test)?.is_true() {
                    then
                } else {
                    otherwise
                };
                self.body(branch, output)
            }
            Statement::For(each) => {
                let items = self.evaluate(&each.items)?;
                self.run_loop(each, &items, 0, output)
            }
            Statement::Set(target, value) => {
                let value = self.evaluate(value)?;
                self.assign(target, value)
            }
            Statement::With(assignments, body) => {
                let values = assignments
                    .iter()
                    .map(|(_, value)| self.evaluate(value))
                    .collect::<Result<Vec<_>>>()?;
                self.in_scope(|vm| {
                    assignments
                        .iter()
                        .zip(values)
                        .try_for_each(|((target, _), value)| vm.assign(target, value))?;
                    vm.body(body, output)
                })
            }
            Statement::Break => self.jump(Jump::Break),
            Statement::Continue => self.jump(Jump::Continue),
        }
    }

    pub(super) fn assign(&mut self, target: &Target, value: Value) -> Result<()> {
        match target {
            Target::Name(name) => self.define(name, value),
            Target::Attribute(owner, name) => {
                let owner = self.evaluate(owner)?;
                let namespace = owner.downcast::<Namespace>().ok_or_else(|| {
                    owner
                        .expected("a namespace")
                        .help("make one with `namespace()`, or change a dict with `update`")
                })?;
                namespace.0.insert(name.clone(), value);
            }
            Target::Tuple(targets) => {
                let values = value.iterate()?;
                if values.len() != targets.len() {
                    return Err(Error::new(format!(
                        "cannot unpack {} value(s) into {}",
                        values.len(),
                        targets.len()
                    )));
                }
                targets
                    .iter()
                    .zip(values)
                    .try_for_each(|(target, value)| self.assign(target, value))?;
            }
        }
        Ok(())
    }
}
