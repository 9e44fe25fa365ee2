//! The macros that rowcall supplies, from templates/macros, and the helpers that only they can call.
//!
//! A macro written there as `default__x` or `postgres__x` also gets its public `x`, which dispatches.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};

use include_dir::{Dir, include_dir};
use rustc_hash::FxHashMap;

use super::callables::Facade;
use super::context::Context;
use crate::error::{Error, Location, Result};
use crate::jinja::{Args, Macro, Value};
use crate::sql::dialect::Dialect;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates/macros");
const FOLDER: &str = "<built-in>/";

pub static DBT: LazyLock<Library> = LazyLock::new(|| Library::read("dbt"));
pub static DBT_UTILS: LazyLock<Library> = LazyLock::new(|| Library::read("dbt_utils"));

pub struct Library(FxHashMap<Arc<str>, Entry>);

enum Entry {
    Written(Arc<Macro>),
    Dispatcher {
        implementation: Arc<Macro>,
        made: OnceLock<Option<Arc<Macro>>>,
    },
}

impl Library {
    fn read(package: &str) -> Self {
        let mut entries = FxHashMap::default();
        for file in FILES.get_dir(package).into_iter().flat_map(Dir::files) {
            let path = format!("{FOLDER}{}", file.path().display()).into();
            let written = Macro::all_in(
                file.contents_utf8().unwrap_or_default(),
                &path,
                &package.into(),
            );
            for definition in written.expect("the built-in macros are well formed") {
                if let Some(("default" | "postgres", public)) = definition.name.split_once("__") {
                    let implementation = definition.clone();
                    entries.insert(
                        public.into(),
                        Entry::Dispatcher {
                            implementation,
                            made: OnceLock::new(),
                        },
                    );
                }
                entries.insert(definition.name.clone(), Entry::Written(definition));
            }
        }
        Self(entries)
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Macro>> {
        match self.0.get(name)? {
            Entry::Written(definition) => Some(definition),
            Entry::Dispatcher {
                implementation,
                made,
            } => made
                .get_or_init(|| dispatcher(name, implementation))
                .as_ref(),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &Arc<str>> {
        self.0.keys()
    }
}

/// A macro with the implementation's signature. It passes its arguments by position, since an override may rename them.
fn dispatcher(name: &str, implementation: &Macro) -> Option<Arc<Macro>> {
    let source = &implementation.source;
    let signature = &source[source.find('(')?..source.find("%}")?];
    let arguments = implementation.parameters().ok()?.join(", ");
    let body = format!("return(adapter.dispatch('{name}', 'dbt')({arguments}))");
    let text = format!("{{% macro {name}{signature}%}}{{{{ {body} }}}}{{% endmacro %}}");
    Macro::all_in(
        &text,
        &implementation.location.file,
        &implementation.package,
    )
    .ok()?
    .pop()
}

pub fn is_built_in(location: &Location) -> bool {
    location.file.starts_with(FOLDER)
}

/// Whether a built-in macro is right on every warehouse. The others yield to an adapter's own.
pub fn is_portable(definition: &Macro) -> bool {
    let file = definition.location.file.strip_prefix(FOLDER);
    matches!(
        file,
        Some("dbt/helpers.sql" | "dbt/naming.sql" | "dbt/statements.sql" | "dbt/tests.sql")
    )
}

pub const HELPERS: Facade = Facade::new(
    "rowcall",
    &[
        "catalog",
        "is_incremental",
        "is_name",
        "literal",
        "operand",
        "serial_number",
        "value_list",
    ],
);

impl Context<'_> {
    pub(super) fn call_helper(&self, name: &str, args: Args) -> Result<Value> {
        static SERIAL_NUMBER: AtomicUsize = AtomicUsize::new(1);
        let [first, second] = args
            .optional(name, ["first", "second"])?
            .map(Option::unwrap_or_default);
        let dialect = self.target.dialect();
        Ok(match name {
            "catalog" => super::table::from_result(self.query(first.string()?)?),
            "is_incremental" => self.is_incremental().into(),
            "is_name" => dialect.column_name(&first.to_string()).is_some().into(),
            "literal" => dialect.literal(first.string()?).into(),
            "operand" if dialect.column_name(&first.to_string()).is_some() => first,
            "operand" => format!("({first})").into(),
            "serial_number" => SERIAL_NUMBER.fetch_add(1, Ordering::Relaxed).into(),
            _ => value_list(&first, second.is_true(), dialect)?.into(),
        })
    }

    fn is_incremental(&self) -> bool {
        self.how().is_some_and(|how| how.incremental)
            && self.node.is_some_and(|node| {
                node.materialized() == "incremental"
                    && node.config.flag("full_refresh") != Some(true)
            })
    }
}

/// The inside of `in (…)`. Null is left out: it is always accepted, and would make `not in` true of nothing.
fn value_list(values: &Value, quote: bool, dialect: &dyn Dialect) -> Result<String> {
    if values.is_undefined() {
        return Err(Error::new("the test needs the argument `values`"));
    }
    let listed = values
        .iterate()?
        .into_iter()
        .filter_map(Value::given)
        .filter_map(|value| match value.to_string() {
            sql if !quote => (!sql.trim().eq_ignore_ascii_case("null")).then_some(sql),
            text => Some(quoted_value(&text, dialect)),
        });
    Ok(listed.collect::<Vec<_>>().join(", "))
}

/// dbt puts a value between apostrophes as it is, so one whose own apostrophes are all escaped is left alone.
fn quoted_value(text: &str, dialect: &dyn Dialect) -> String {
    let backslashes = dialect.syntax().backslash_escapes;
    let mut unescaped = text.replace("''", "");
    if backslashes {
        unescaped = unescaped.replace("\\'", "");
    }
    if !unescaped.contains('\'') {
        return format!("'{text}'");
    }
    let escaped = if backslashes { "\\'" } else { "''" };
    format!("'{}'", text.replace('\'', escaped))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_macro_parses() {
        for library in [&DBT, &DBT_UTILS] {
            assert!(library.names().count() > 10);
            for name in library.names() {
                library
                    .get(name)
                    .unwrap_or_else(|| panic!("{name} has no dispatcher"))
                    .check()
                    .unwrap();
            }
        }
    }
}
