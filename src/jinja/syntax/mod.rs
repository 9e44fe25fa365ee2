//! From text to trees.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::error::{Location, Result};

/// Whether a text has any tag. One without renders as itself.
pub fn has_jinja(text: &str) -> bool {
    text.match_indices('{').any(|(index, _)| matches!(text.as_bytes().get(index + 1), Some(b'{' | b'%' | b'#')))
}

/// A parsed text. It does not know its file, so that equal texts can share one.
pub struct Template {}

impl Template {
    /// `at` is where the text starts, for errors.
    pub fn parse(_text: &str, _at: &Location) -> Result<Self> {
        todo!()
    }

    pub fn mentions(&self) -> &Mentions {
        todo!()
    }
}

/// A `macro`, `test` or `materialization` block. Its body is parsed when first needed.
pub struct Macro {
    /// As dbt names it: `test_unique` for a test, `materialization_table_default` for a materialization.
    pub name: Arc<str>,
    pub package: Arc<str>,
    pub location: Location,
    /// From its opening tag to its closing one.
    pub source: Arc<str>,
}

impl Macro {
    /// The macros of a file. Text outside them is ignored.
    pub fn all_in(_text: &str, _file: &Arc<str>, _package: &Arc<str>) -> Result<Vec<Arc<Self>>> {
        todo!()
    }

    /// Parses it now, to report a syntax error even if it is never called.
    pub fn check(&self) -> Result<()> {
        todo!()
    }

    pub fn parameters(&self) -> Result<Vec<&str>> {
        todo!()
    }

    pub fn mentions(&self) -> Result<&Mentions> {
        todo!()
    }
}

/// What a template could use, whichever branches run.
#[derive(Debug, Default, PartialEq)]
pub struct Mentions {
    /// Each name that may not be a local, with the attributes that follow it: `var`, `dbt_utils.star`, `target.name`.
    pub names: BTreeSet<String>,
    /// Each call of such a name.
    pub calls: Vec<Call>,
}

#[derive(Debug, PartialEq)]
pub struct Call {
    /// Such as `var` or `adapter.dispatch`.
    pub name: String,
    /// Each argument's text, if it is a string literal.
    pub positional: Vec<Option<String>>,
    pub keyword: Vec<(String, Option<String>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockKind {
    Macro,
    Test,
    Materialization,
    Snapshot,
    Docs,
}

/// A top-level block of a file.
#[derive(Clone, Debug, PartialEq)]
pub struct Block<'a> {
    pub kind: BlockKind,
    pub name: &'a str,
    /// The line of its opening tag.
    pub line: u32,
    /// From its opening tag to its closing one.
    pub source: &'a str,
    /// Between its tags.
    pub body: &'a str,
    pub body_line: u32,
}

/// Lists a file's blocks without parsing them.
pub fn blocks<'a>(_text: &'a str, _file: &Arc<str>) -> Result<Vec<Block<'a>>> {
    todo!()
}
