//! Evaluates expressions.

use std::sync::Arc;

use super::loops::Loop;
use super::{Interpreter, Missing};
use crate::error::{Error, Result};
use crate::jinja::syntax::tree::{Application, Argument, Expression, Name};
use crate::jinja::{Args, Value, library, limits};

impl Interpreter<'_> {
    pub(super) fn evaluate(&mut self, expression: &Expression) -> Result<Value> {
        match expression {
            Expression::Constant(value) => Ok(value.clone()),
            Expression::Variable { name, line } => {
                self.at_line(*line);
                self.variable(name)
            }
            compound => limits::descend(|| self.compound(compound)),
        }
    }

    fn compound(&mut self, expression: &Expression) -> Result<Value> {
        match expression {
            Expression::Constant(_) | Expression::Variable { .. } => self.evaluate(expression),
            Expression::List(items) => self.each(items).map(Value::list),
            Expression::Tuple(items) => self.each(items).map(Value::tuple),
            Expression::Dict(pairs) => {
                let pairs = pairs.iter().map(|(key, value)| {
                    Ok((self.evaluate(key)?.into_key()?, self.evaluate(value)?))
                });
                pairs.collect::<Result<_>>().map(Value::Dict)
            }
            Expression::Attribute(owner, name) => {
                let value = self.evaluate(owner)?;
                self.attribute_of(owner, &value, name)
            }
            Expression::Item(operands) => {
                let [owner, key] = self.operands(operands)?;
                self.item(&owner, &key)
            }
            Expression::Slice(operands) => {
                let [sequence, bounds @ ..] = self.operands(operands)?;
                library::slice(&sequence, bounds)
            }
            Expression::Not(operand) => Ok((!self.evaluate(operand)?.is_true()).into()),
            Expression::Negative(operand) => library::negate(&self.evaluate(operand)?),
            Expression::Arithmetic(operator, operands) => {
                let [left, right] = self.operands(operands)?;
                library::operate(*operator, &left, &right)
            }
            Expression::Concatenate(parts) => {
                let mut text = String::new();
                self.each(parts)?
                    .iter()
                    .try_for_each(|part| part.write(&mut text))?;
                Ok(text.into())
            }
            Expression::And(operands) | Expression::Or(operands) => {
                let left = self.evaluate(&operands[0])?;
                let is_settled = left.is_true() == matches!(expression, Expression::Or(_));
                if is_settled {
                    Ok(left)
                } else {
                    self.evaluate(&operands[1])
                }
            }
            Expression::Compare(first, links) => {
                let mut left = self.evaluate(first)?;
                for (comparison, right) in links {
                    let right = self.evaluate(right)?;
                    if !library::compare(*comparison, &left, &right)? {
                        return Ok(false.into());
                    }
                    left = right;
                }
                Ok(true.into())
            }
            Expression::Conditional(parts) => {
                let [test, then, otherwise] = &**parts;
                let chosen = if self.evaluate(test)?.is_true() {
                    then
                } else {
                    otherwise
                };
                self.evaluate(chosen)
            }
            Expression::Call(call) => self.evaluate_call(call),
            Expression::Filter(name, filter) => {
                let (subject, args) = (self.evaluate(&filter.subject)?, self.arguments(filter)?);
                library::filter(name, subject, args, self)
            }
            Expression::Test(name, test) => {
                let (subject, args) = (self.evaluate(&test.subject)?, self.arguments(test)?);
                library::test(name, &subject, args).map(Value::Bool)
            }
            Expression::Capture(body) => self.capture(body),
            Expression::Caller(function) => Ok(self.caller(function)),
        }
    }

    fn each(&mut self, expressions: &[Expression]) -> Result<Vec<Value>> {
        limits::spend(expressions.len() / 4)?;
        expressions
            .iter()
            .map(|expression| self.evaluate(expression))
            .collect()
    }

    fn operands<const COUNT: usize>(
        &mut self,
        expressions: &[Expression; COUNT],
    ) -> Result<[Value; COUNT]> {
        let mut values = [const { Value::None }; COUNT];
        for (value, expression) in values.iter_mut().zip(expressions) {
            *value = self.evaluate(expression)?;
        }
        Ok(values)
    }

    fn variable(&mut self, name: &Name) -> Result<Value> {
        if let Some((_, value)) = self.visible().iter().rfind(|(local, _)| local == name) {
            return Ok(value.clone());
        }
        let found = self.host.resolve(name, self)?;
        Ok(found
            .or_else(|| library::global(name))
            .unwrap_or_else(|| self.undefined(name.clone())))
    }

    /// `value.name`, where `owner` is the expression that gave the value.
    fn attribute_of(&mut self, owner: &Expression, value: &Value, name: &Name) -> Result<Value> {
        let found = match value {
            // dbt's absorbing undefined has one real attribute.
            Value::Undefined {
                name: missing,
                absorbing: true,
            } if &**name == "name" => Some(missing.clone().into()),
            Value::Undefined {
                absorbing: true, ..
            } => Some(value.clone()),
            Value::Undefined { .. } => return Err(value.expected("a value")),
            _ if let Some(state) = value.downcast::<Loop>() => state
                .look_ahead(name, self)?
                .or_else(|| value.attribute(name)),
            _ => value.attribute(name),
        };
        let found = self.or_from_host(found, value, name)?;
        Ok(found.unwrap_or_else(|| match owner {
            Expression::Variable { name: owner, .. } => self.undefined(format!("{owner}.{name}")),
            _ => self.undefined(format!("{}.{name}", value.type_name())),
        }))
    }

    /// `owner[key]`.
    pub(in crate::jinja) fn item(&self, owner: &Value, key: &Value) -> Result<Value> {
        match owner {
            Value::Undefined {
                absorbing: true, ..
            } => Ok(owner.clone()),
            Value::Undefined { .. } => Err(owner.expected("a value")),
            _ => {
                let mut found = owner.item(key);
                if let Some(name) = key.as_str() {
                    found = self.or_from_host(found, owner, name)?;
                }
                Ok(found
                    .unwrap_or_else(|| self.undefined(format!("{}[{key:?}]", owner.type_name()))))
            }
        }
    }

    /// Lets the host answer for a member that was not `found`.
    pub(in crate::jinja) fn or_from_host(
        &self,
        found: Option<Value>,
        owner: &Value,
        name: &str,
    ) -> Result<Option<Value>> {
        match found {
            None => self.host.missing(Missing::Member { owner, name }),
            found => Ok(found),
        }
    }

    fn evaluate_call(&mut self, call: &Application) -> Result<Value> {
        let callee = match &call.subject {
            Expression::Attribute(owner, name) => {
                let value = self.evaluate(owner)?;
                if let Some(method) = library::method_named(&value, name) {
                    let args = self.arguments(call)?;
                    return library::call_method(&value, method, args, self);
                }
                self.attribute_of(owner, &value, name)?
            }
            other => self.evaluate(other)?,
        };
        let args = self.arguments(call)?;
        self.call(&callee, args)
    }

    fn arguments(&mut self, application: &Application) -> Result<Args> {
        let mut args = Args::default();
        for argument in &application.arguments {
            match argument {
                Argument::Positional(value) => args.positional.push(self.evaluate(value)?),
                Argument::Items(items) => args.positional.extend(self.evaluate(items)?.iterate()?),
                Argument::Keyword(name, value) => {
                    add_keyword(&mut args, name.clone(), self.evaluate(value)?)?
                }
                Argument::Pairs(pairs) => {
                    let pairs = self.evaluate(pairs)?;
                    if matches!(
                        pairs,
                        Value::Undefined {
                            absorbing: true,
                            ..
                        }
                    ) {
                        continue;
                    }
                    for (name, value) in pairs
                        .pairs()
                        .ok_or_else(|| pairs.expected("a dict after `**`"))?
                    {
                        add_keyword(&mut args, name.string()?.into(), value)?;
                    }
                }
            }
            limits::items_fit(args.positional.len())?;
        }
        self.at_line(application.line);
        Ok(args)
    }
}

fn add_keyword(args: &mut Args, name: Arc<str>, value: Value) -> Result<()> {
    limits::spend(args.keyword.len() / 16)?;
    if args.keyword.iter().any(|(earlier, _)| *earlier == name) {
        return Err(Error::new(format!(
            "the keyword argument `{name}` is given twice"
        )));
    }
    args.keyword.push((name, value));
    Ok(())
}
