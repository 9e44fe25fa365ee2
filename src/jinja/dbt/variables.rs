//! `var` and `env_var`.

use std::collections::BTreeSet;

use super::Renderer;
use super::callables::Facade;
use super::context::Context;
use crate::data::{Data, Map};
use crate::error::{Error, ErrorKind, Result};
use crate::jinja::{Args, Interpreter, Value};
use crate::secrets::is_ci_token;

pub const VAR: Facade = Facade::new("var", &["has_var"]);

impl Renderer {
    /// Where a node of `package` looks for a var, in order: `--vars`, the root project, the package itself. Within a
    /// project, vars under the package's name come first.
    pub(super) fn var_scopes<'a>(
        &'a self,
        package: &'a str,
    ) -> impl Iterator<Item = &'a Map> + Clone {
        let projects = [Some(self.root()), self.package(package)]
            .into_iter()
            .flatten();
        let scopes = projects.flat_map(move |project| {
            [
                project.vars.get(package).and_then(Data::as_map),
                Some(&project.vars),
            ]
        });
        std::iter::once(&self.invocation.vars).chain(scopes.flatten())
    }

    pub(super) fn var<'a>(&'a self, name: &str, package: &'a str) -> Option<&'a Data> {
        self.var_scopes(package).find_map(|scope| scope.get(name))
    }

    pub(super) fn var_names<'a>(&'a self, package: &'a str) -> BTreeSet<&'a str> {
        self.var_scopes(package)
            .flat_map(Map::keys)
            .map(String::as_str)
            .collect()
    }
}

impl Context<'_> {
    pub(super) fn call_var(&self, method: &str, args: Args, vm: &mut Interpreter) -> Result<Value> {
        let (name, default) = var_arguments(args)?;
        let overridden = self.overrides("vars").and_then(|vars| vars.get(&name));
        match (
            overridden.or_else(|| self.renderer.var(&name, self.package)),
            default,
        ) {
            (found, _) if method == "has_var" => Ok(found.is_some().into()),
            // A var can hold an expression, such as a ref, which means something only in the node that reads it.
            (Some(Data::Str(text)), _) => self
                .renderer
                .templates
                .render(text, &vm.location(), vm)
                .map(Value::from),
            (Some(shared @ (Data::List(_) | Data::Map(_))), _) => {
                Ok(self.once(&format!("var {name}"), || shared.into()))
            }
            (Some(value), _) => Ok(value.into()),
            (None, Some(default)) => Ok(default),
            (None, None) if self.run.is_none() && !self.naming => Ok(Value::None),
            (None, None) => Err(missing_var(&name, self.renderer.var_names(self.package))),
        }
    }
}

/// The name and the default of a call of `var`.
pub fn var_arguments(args: Args) -> Result<(String, Option<Value>)> {
    let ([name], [default]) = args.bind("var", ["var_name"], ["default"])?;
    Ok((name.to_string(), default))
}

pub fn missing_var<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
    let otherwise =
        "set it under `vars` in dbt_project.yml or with --vars, or give `var` a default";
    Error::new(format!("the var `{name}` is not set")).suggest(name, known, otherwise)
}

/// To a template, the CI system's tokens are not set. `dotenv` has what the environment may lack.
pub fn env_var(
    args: Args,
    overrides: Option<&Map>,
    dotenv: &Map,
    secrets_readable: bool,
) -> Result<Value> {
    let ([name], [default]) = args.bind("env_var", ["var"], ["default"])?;
    let name = name.string()?;
    if let Some(value) = overrides.and_then(|overrides| overrides.get(name)) {
        return Ok(value.into());
    }
    if name.starts_with("DBT_ENV_SECRET") && !secrets_readable {
        return Err(Error::new(format!(
            "the secret `{name}` can be read only in profiles.yml and packages.yml"
        )));
    }
    let value = std::env::var_os(name)
        .filter(|_| !is_ci_token(name))
        .map(|value| Value::from(&*value.to_string_lossy()))
        .or_else(|| dotenv.get(name).map(Value::from));
    value.or(default.and_then(Value::given)).ok_or_else(|| {
        if is_ci_token(name) {
            Error::new(format!(
                "templates cannot read `{name}`, which is a token of the CI system"
            ))
            .help("pass the project a credential of its own, in a variable named DBT_ENV_SECRET_…")
        } else {
            Error::new(format!("the environment variable `{name}` is not set"))
                .of_kind(ErrorKind::UnsetVariable)
                .help("set it, or give `env_var` a default")
        }
    })
}
