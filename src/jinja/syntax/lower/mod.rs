//! From minijinja's tree to ours, noting on the way what the text mentions.

mod expressions;

use std::sync::Arc;

use minijinja::machinery::ast;

use super::mentions::Mentions;
use super::rewrite::DISGUISE;
use super::tree::{
    Argument, Body, Expression, For, Function, Implicit, Name, Parameter, Statement, Target,
};
use crate::error::{Error, Result};

#[derive(Default)]
pub struct Lowering {
    pub mentions: Mentions,
    /// The line of the statement in hand.
    pub line: u32,
    /// The names that are certain to be local here.
    locals: Vec<Name>,
    /// What the function in hand has used so far.
    uses: Implicit,
    /// The block whose output the filter chain in hand starts from.
    capture: Option<Expression>,
    /// Directly under an `if`, Jinja2 minds an unknown filter or test only if it runs.
    conditional: bool,
}

impl Lowering {
    pub fn body(&mut self, statements: &[ast::Stmt]) -> Result<Body> {
        self.scoped(|this| this.statements(statements))
    }

    fn statements(&mut self, statements: &[ast::Stmt]) -> Result<Body> {
        let mut body = Vec::with_capacity(statements.len());
        for statement in statements {
            let line = line_of(statement);
            self.line = line;
            body.extend(
                self.statement(statement)?
                    .map(|statement| (line, statement)),
            );
        }
        Ok(body)
    }

    pub fn function(&mut self, definition: &ast::Macro) -> Result<Function> {
        let outer = std::mem::take(&mut self.uses);
        let (parameters, body) = self.scoped(|this| {
            let required = definition.args.len() - definition.defaults.len();
            let defaults =
                std::iter::repeat_n(None, required).chain(definition.defaults.iter().map(Some));
            let mut parameters = Vec::new();
            for (parameter, default) in definition.args.iter().zip(defaults) {
                let default = default
                    .map(|default| this.expression(default))
                    .transpose()?;
                if let Target::Name(name) = this.target(parameter)? {
                    parameters.push(Parameter { name, default });
                }
            }
            Ok((parameters, this.body(&definition.body)?))
        })?;
        let takes = self.uses;
        self.uses = Implicit {
            caller: outer.caller || takes.caller,
            varargs: outer.varargs || takes.varargs,
            kwargs: outer.kwargs || takes.kwargs,
        };
        Ok(Function {
            parameters,
            takes,
            body,
        })
    }

    fn scoped<T>(&mut self, lower: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.nested(false, lower)
    }

    fn branch<T>(&mut self, lower: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.nested(true, lower)
    }

    /// Names that `lower` binds are not certain to be local after it.
    fn nested<T>(
        &mut self,
        conditional: bool,
        lower: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let outer = (
            self.locals.len(),
            std::mem::replace(&mut self.conditional, conditional),
        );
        let lowered = lower(self);
        self.locals.truncate(outer.0);
        self.conditional = outer.1;
        lowered
    }

    fn statement(&mut self, statement: &ast::Stmt) -> Result<Option<Statement>> {
        Ok(Some(match statement {
            ast::Stmt::EmitRaw(text) => Statement::Text(text.raw.into()),
            ast::Stmt::EmitExpr(emit) => Statement::Emit(self.expression(&emit.expr)?),
            ast::Stmt::IfCond(branch) => Statement::If {
                test: self.branch(|this| this.expression(&branch.expr))?,
                then: self.branch(|this| this.statements(&branch.true_body))?,
                otherwise: self.branch(|this| this.statements(&branch.false_body))?,
            },
            ast::Stmt::ForLoop(each) => Statement::For(Arc::new(self.for_loop(each)?)),
            ast::Stmt::Set(set) => {
                let value = self.expression(&set.expr)?;
                Statement::Set(self.target(&set.target)?, value)
            }
            ast::Stmt::SetBlock(set) => {
                let value = self.captured(&set.body, set.filter.as_ref())?;
                Statement::Set(self.target(&set.target)?, value)
            }
            ast::Stmt::FilterBlock(block) => {
                Statement::Emit(self.captured(&block.body, Some(&block.filter))?)
            }
            ast::Stmt::WithBlock(with) => self.scoped(|this| {
                let values = this.expressions(with.assignments.iter().map(|(_, value)| value))?;
                let targets: Result<Vec<_>> = with
                    .assignments
                    .iter()
                    .map(|(target, _)| this.target(target))
                    .collect();
                Ok(Statement::With(
                    targets?.into_iter().zip(values).collect(),
                    this.body(&with.body)?,
                ))
            })?,
            ast::Stmt::CallBlock(block) => {
                let mut call = self.call(&block.call)?;
                let caller = Expression::Caller(Arc::new(self.function(&block.macro_decl)?));
                call.arguments
                    .push(Argument::Keyword("caller".into(), caller));
                Statement::Emit(Expression::Call(call))
            }
            ast::Stmt::Do(wrapped) => {
                let values = wrapped.call.args.iter().map(|argument| match argument {
                    ast::CallArg::Pos(value) => self.expression(value),
                    _ => Err(Error::new("invalid Jinja: `do` takes an expression")
                        .help("assign with `set`")),
                });
                let values = values.collect::<Result<_>>()?;
                match &wrapped.call.expr {
                    ast::Expr::Var(keyword) if keyword.id == "print" => {
                        Statement::Emit(Expression::Concatenate(values))
                    }
                    _ => Statement::Do(Expression::Tuple(values)),
                }
            }
            ast::Stmt::Break(_) => Statement::Break,
            ast::Stmt::Continue(_) => Statement::Continue,
            ast::Stmt::Block(block) => Statement::With(Vec::new(), self.body(&block.body)?),
            ast::Stmt::AutoEscape(block)
                if block
                    .enabled
                    .as_const()
                    .is_some_and(|enabled| !enabled.is_true()) =>
            {
                Statement::With(Vec::new(), self.body(&block.body)?)
            }
            ast::Stmt::AutoEscape(_) => return Err(Error::new("`autoescape` is not supported")),
            // dbt finds macros only in macro files. One that is defined anywhere else cannot be called.
            ast::Stmt::Macro(_) => return Ok(None),
            _ => {
                return Err(
                    Error::new("dbt templates cannot import, include or extend others")
                        .help("call a macro"),
                );
            }
        }))
    }

    fn for_loop(&mut self, each: &ast::ForLoop) -> Result<For> {
        let (items, otherwise) = (self.expression(&each.iter)?, self.body(&each.else_body)?);
        self.scoped(|this| {
            let target = this.target(&each.target)?;
            let filter = each
                .filter_expr
                .as_ref()
                .map(|filter| this.expression(filter))
                .transpose()?;
            this.locals.push("loop".into());
            Ok(For {
                target,
                items,
                filter,
                recursive: each.recursive,
                body: this.body(&each.body)?,
                otherwise,
            })
        })
    }

    fn captured(&mut self, body: &[ast::Stmt], filters: Option<&ast::Expr>) -> Result<Expression> {
        let capture = Expression::Capture(self.body(body)?);
        let Some(filters) = filters else {
            return Ok(capture);
        };
        self.capture = Some(capture);
        self.expression(filters)
    }

    fn target(&mut self, target: &ast::Expr) -> Result<Target> {
        Ok(match target {
            ast::Expr::Var(variable) => {
                let name = Name::from(undisguised(variable.id));
                self.locals.push(name.clone());
                Target::Name(name)
            }
            ast::Expr::GetAttr(access) if matches!(access.expr, ast::Expr::Var(_)) => {
                Target::Attribute(self.expression(&access.expr)?, access.name.into())
            }
            ast::Expr::List(list) => Target::Tuple(
                list.items
                    .iter()
                    .map(|item| self.target(item))
                    .collect::<Result<_>>()?,
            ),
            _ => {
                return Err(Error::new(
                    "invalid Jinja: only a name or a namespace's attribute can be assigned to",
                ));
            }
        })
    }
}

fn undisguised(name: &str) -> &str {
    name.strip_prefix(DISGUISE).unwrap_or(name)
}

fn line_of(statement: &ast::Stmt) -> u32 {
    macro_rules! span {
        ($($variant:ident)*) => { match statement { $(ast::Stmt::$variant(node) => node.span(),)* } };
    }
    let span = span!(Template EmitExpr EmitRaw ForLoop IfCond WithBlock Set SetBlock AutoEscape FilterBlock Block Import
        FromImport Extends Include Macro CallBlock Continue Break Do);
    span.start_line.into()
}
