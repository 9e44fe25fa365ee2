//! Lowers expressions.

use minijinja::machinery::{Span, ast};
use minijinja::value::ValueKind;

use super::{Lowering, undisguised};
use crate::error::{Error, Result};
use crate::jinja::library;
use crate::jinja::syntax::mentions::Call;
use crate::jinja::syntax::rewrite::CALL;
use crate::jinja::syntax::tree::{Application, Argument, Comparison, Expression, Name};
use crate::jinja::value::{Operator, Value};

impl Lowering {
    pub(super) fn expressions<'a>(
        &mut self,
        items: impl IntoIterator<Item = &'a ast::Expr<'a>>,
    ) -> Result<Vec<Expression>> {
        items
            .into_iter()
            .map(|item| self.expression(item))
            .collect()
    }

    pub(super) fn expression(&mut self, expression: &ast::Expr) -> Result<Expression> {
        Ok(match expression {
            ast::Expr::Const(constant) => Expression::Constant(constant_value(&constant.value)?),
            ast::Expr::Var(_) | ast::Expr::GetAttr(_) => self.path(expression)?.0,
            ast::Expr::List(list) => Expression::List(self.expressions(&list.items)?),
            ast::Expr::Tuple(tuple) => Expression::Tuple(self.expressions(&tuple.items)?),
            ast::Expr::Map(map) => Expression::Dict(
                self.expressions(&map.keys)?
                    .into_iter()
                    .zip(self.expressions(&map.values)?)
                    .collect(),
            ),
            ast::Expr::GetItem(access) => {
                Expression::Item(self.pair(&access.expr, &access.subscript_expr)?)
            }
            ast::Expr::Slice(slice) => Expression::Slice(Box::new([
                self.expression(&slice.expr)?,
                self.or_else(slice.start.as_ref(), Value::None)?,
                self.or_else(slice.stop.as_ref(), Value::None)?,
                self.or_else(slice.step.as_ref(), Value::None)?,
            ])),
            ast::Expr::UnaryOp(unary) => match unary.op {
                ast::UnaryOpKind::Not => Expression::Not(Box::new(self.expression(&unary.expr)?)),
                ast::UnaryOpKind::Neg => {
                    Expression::Negative(Box::new(self.expression(&unary.expr)?))
                }
            },
            ast::Expr::BinOp(binary) => {
                binary_operation(binary.op, *self.pair(&binary.left, &binary.right)?)
            }
            ast::Expr::Compare(chain) => {
                let links = chain
                    .ops
                    .iter()
                    .map(|link| Ok((comparison(link.op), self.expression(&link.expr)?)));
                let links = links.collect::<Result<_>>()?;
                Expression::Compare(Box::new(self.expression(&chain.expr)?), links)
            }
            ast::Expr::IfExpr(choice) => self.branch(|this| {
                Ok(Expression::Conditional(Box::new([
                    this.expression(&choice.test_expr)?,
                    this.expression(&choice.true_expr)?,
                    this.or_else(choice.false_expr.as_ref(), Value::undefined("else"))?,
                ])))
            })?,
            ast::Expr::Call(call) => Expression::Call(self.call(call)?),
            ast::Expr::Filter(filter) => {
                let subject = match &filter.expr {
                    Some(subject) => self.expression(subject)?,
                    None => self
                        .capture
                        .take()
                        .unwrap_or(Expression::Capture(Vec::new())),
                };
                let application = self.application(subject, &filter.args, filter.span())?;
                match filter.name {
                    CALL => Expression::Call(application),
                    name => {
                        Expression::Filter(self.known(name, library::find_filter)?, application)
                    }
                }
            }
            ast::Expr::Test(test) => {
                let subject = self.expression(&test.expr)?;
                Expression::Test(
                    self.known(test.name, library::find_test)?,
                    self.application(subject, &test.args, test.span())?,
                )
            }
        })
    }

    fn known<T>(&self, name: &str, find: fn(&str) -> Result<T>) -> Result<Name> {
        if !self.conditional {
            find(name)?;
        }
        Ok(name.into())
    }

    fn pair(&mut self, left: &ast::Expr, right: &ast::Expr) -> Result<Box<[Expression; 2]>> {
        Ok(Box::new([self.expression(left)?, self.expression(right)?]))
    }

    fn or_else(&mut self, expression: Option<&ast::Expr>, absent: Value) -> Result<Expression> {
        expression.map_or(Ok(Expression::Constant(absent)), |expression| {
            self.expression(expression)
        })
    }

    /// Lowers an expression and, if it is a dotted name that may not be local, mentions and returns that name.
    fn path(&mut self, mut expression: &ast::Expr) -> Result<(Expression, Option<String>)> {
        let mut attributes = Vec::new();
        while let ast::Expr::GetAttr(access) = expression {
            attributes.push(access.name);
            expression = &access.expr;
        }
        attributes.reverse();
        let mut dotted = None;
        let root = if let ast::Expr::Var(variable) = expression {
            let name = undisguised(variable.id);
            if !self.locals.iter().rev().any(|local| **local == *name) {
                self.uses.caller |= name == "caller";
                self.uses.varargs |= name == "varargs";
                self.uses.kwargs |= name == "kwargs";
                let path = attributes
                    .iter()
                    .fold(name.to_owned(), |path, attribute| path + "." + attribute);
                self.mentions.names.insert(path.clone());
                dotted = Some(path);
            }
            Expression::Variable {
                name: name.into(),
                line: variable.span().start_line.into(),
            }
        } else {
            self.expression(expression)?
        };
        let access =
            |owner, attribute: &str| Expression::Attribute(Box::new(owner), attribute.into());
        Ok((attributes.into_iter().fold(root, access), dotted))
    }

    pub(super) fn call(&mut self, call: &ast::Spanned<ast::Call>) -> Result<Box<Application>> {
        let (callee, name) = self.path(&call.expr)?;
        let application = self.application(callee, &call.args, call.span())?;
        self.mentions
            .calls
            .extend(name.map(|name| Call::new(name, &application.arguments)));
        Ok(application)
    }

    fn application(
        &mut self,
        subject: Expression,
        arguments: &[ast::CallArg],
        span: Span,
    ) -> Result<Box<Application>> {
        check_order(arguments)?;
        let arguments = arguments.iter().map(|argument| {
            Ok(match argument {
                ast::CallArg::Pos(value) => Argument::Positional(self.expression(value)?),
                ast::CallArg::Kwarg(name, value) => {
                    Argument::Keyword(undisguised(name).into(), self.expression(value)?)
                }
                ast::CallArg::PosSplat(items) => Argument::Items(self.expression(items)?),
                ast::CallArg::KwargSplat(pairs) => Argument::Pairs(self.expression(pairs)?),
            })
        });
        Ok(Box::new(Application {
            subject,
            arguments: arguments.collect::<Result<_>>()?,
            line: span.start_line.into(),
        }))
    }
}

/// Jinja2 takes only named arguments after `*items`, and none after `**pairs`. minijinja takes any.
fn check_order(arguments: &[ast::CallArg]) -> Result<()> {
    let mut after_items = false;
    for (index, argument) in arguments.iter().enumerate() {
        match argument {
            ast::CallArg::Pos(_) | ast::CallArg::PosSplat(_) if after_items => {
                return Err(Error::new(
                    "invalid Jinja: only named arguments can follow one with `*`",
                ));
            }
            ast::CallArg::KwargSplat(_) if index + 1 < arguments.len() => {
                return Err(Error::new(
                    "invalid Jinja: an argument with `**` must come last",
                ));
            }
            ast::CallArg::PosSplat(_) => after_items = true,
            _ => {}
        }
    }
    Ok(())
}

fn constant_value(constant: &minijinja::Value) -> Result<Value> {
    let too_large = || {
        Error::new(format!("the integer {constant} does not fit in 64 bits"))
            .help("put it in quotes")
    };
    Ok(match constant.kind() {
        ValueKind::Bool => constant.is_true().into(),
        ValueKind::Number if constant.is_integer() => {
            constant.as_i64().ok_or_else(too_large)?.into()
        }
        ValueKind::Number => f64::try_from(constant.clone()).ok().into(),
        _ => constant.as_str().into(),
    })
}

fn binary_operation(kind: ast::BinOpKind, operands: [Expression; 2]) -> Expression {
    let arithmetic = |operator, operands| Expression::Arithmetic(operator, Box::new(operands));
    let compare = |how, [left, right]: [Expression; 2]| {
        Expression::Compare(Box::new(left), vec![(how, right)])
    };
    match kind {
        ast::BinOpKind::Add => arithmetic(Operator::Add, operands),
        ast::BinOpKind::Sub => arithmetic(Operator::Subtract, operands),
        ast::BinOpKind::Mul => arithmetic(Operator::Multiply, operands),
        ast::BinOpKind::Div => arithmetic(Operator::Divide, operands),
        ast::BinOpKind::FloorDiv => arithmetic(Operator::FloorDivide, operands),
        ast::BinOpKind::Rem => arithmetic(Operator::Remainder, operands),
        ast::BinOpKind::Pow => arithmetic(Operator::Power, operands),
        ast::BinOpKind::Eq => compare(Comparison::Equal, operands),
        ast::BinOpKind::Ne => compare(Comparison::NotEqual, operands),
        ast::BinOpKind::Lt => compare(Comparison::Less, operands),
        ast::BinOpKind::Lte => compare(Comparison::LessOrEqual, operands),
        ast::BinOpKind::Gt => compare(Comparison::Greater, operands),
        ast::BinOpKind::Gte => compare(Comparison::GreaterOrEqual, operands),
        ast::BinOpKind::In => compare(Comparison::In, operands),
        ast::BinOpKind::ScAnd => Expression::And(Box::new(operands)),
        ast::BinOpKind::ScOr => Expression::Or(Box::new(operands)),
        ast::BinOpKind::Concat => Expression::Concatenate(match operands {
            [Expression::Concatenate(mut parts), last] => {
                parts.push(last);
                parts
            }
            parts => parts.into(),
        }),
    }
}

fn comparison(kind: ast::CompareOpKind) -> Comparison {
    match kind {
        ast::CompareOpKind::Eq => Comparison::Equal,
        ast::CompareOpKind::Ne => Comparison::NotEqual,
        ast::CompareOpKind::Lt => Comparison::Less,
        ast::CompareOpKind::Lte => Comparison::LessOrEqual,
        ast::CompareOpKind::Gt => Comparison::Greater,
        ast::CompareOpKind::Gte => Comparison::GreaterOrEqual,
        ast::CompareOpKind::In => Comparison::In,
        ast::CompareOpKind::NotIn => Comparison::NotIn,
    }
}
