//! From text to trees.
//!
//! minijinja does the parsing. `prepass` first rewrites what only dbt's Jinja2 accepts, and `lower` then turns
//! minijinja's borrowed tree into the owned one in `tree`.

mod blocks;
mod lower;
mod mentions;
mod prepass;
mod rewrite;
mod tags;
pub(super) mod tree;
mod words;

use std::sync::{Arc, OnceLock};

pub use blocks::{Block, BlockKind, blocks, docs_blocks};
pub use mentions::{Call, Mentions};
use minijinja::machinery::{self, ast};

use self::lower::Lowering;
use self::tree::{Body, Function};
use crate::error::{Error, Location, Result};

/// Whether a text has any tag. One without renders as itself.
pub fn has_jinja(text: &str) -> bool {
    text.match_indices('{')
        .any(|(index, _)| matches!(text.as_bytes().get(index + 1), Some(b'{' | b'%' | b'#')))
}

/// A parsed text. It does not know its file, so that equal texts can share one.
pub struct Template {
    pub(super) body: Body,
    mentions: Mentions,
}

impl Template {
    /// `at` is where the text starts, for errors.
    pub fn parse(text: &str, at: &Location) -> Result<Self> {
        let (body, mentions) = parse(text, at, |lowering, statements| lowering.body(statements))?;
        Ok(Self { body, mentions })
    }

    pub fn mentions(&self) -> &Mentions {
        &self.mentions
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
    parsed: OnceLock<Result<(Function, Mentions)>>,
}

impl Macro {
    /// The macros of a file. Text outside them is ignored.
    pub fn all_in(text: &str, file: &Arc<str>, package: &Arc<str>) -> Result<Vec<Arc<Self>>> {
        let define = |block: &Block| {
            Some(Arc::new(Self {
                name: block.macro_name()?.into(),
                package: package.clone(),
                location: Location::new(file.clone(), block.line),
                source: block.source.into(),
                parsed: OnceLock::new(),
            }))
        };
        Ok(blocks(text, file)?.iter().filter_map(define).collect())
    }

    /// Parses it now, to report a syntax error even if it is never called.
    pub fn check(&self) -> Result<()> {
        self.parsed().map(drop)
    }

    pub fn parameters(&self) -> Result<Vec<&str>> {
        Ok(self
            .function()?
            .parameters
            .iter()
            .map(|parameter| &*parameter.name)
            .collect())
    }

    pub fn mentions(&self) -> Result<&Mentions> {
        Ok(&self.parsed()?.1)
    }

    pub(super) fn function(&self) -> Result<&Function> {
        Ok(&self.parsed()?.0)
    }

    fn parsed(&self) -> Result<&(Function, Mentions)> {
        let parsed = self.parsed.get_or_init(|| {
            parse(
                &self.source,
                &self.location,
                |lowering, statements| match statements {
                    [ast::Stmt::Macro(definition)] => lowering.function(definition),
                    _ => Err(Error::new("invalid Jinja: expected one macro")),
                },
            )
        });
        parsed.as_ref().map_err(Error::clone)
    }
}

/// The place of a text's `line`, given where the text starts.
pub(super) fn locate(start: &Location, line: u32) -> Location {
    Location::new(
        start.file.clone(),
        start.line.saturating_add(line).saturating_sub(1),
    )
}

fn parse<T>(
    text: &str,
    at: &Location,
    lower: impl FnOnce(&mut Lowering, &[ast::Stmt]) -> Result<T>,
) -> Result<(T, Mentions)> {
    let prepared = prepass::prepare(text, at)?;
    // Parsing, lowering and dropping the tree all recurse, and an unoptimised build's frames are large.
    let stack = (prepared.depth + 4) * (48 << 10);
    stacker::maybe_grow(stack, stack, || {
        let root = machinery::parse(&prepared.text, "", Default::default()).map_err(|error| {
            let line = error
                .line()
                .and_then(|line| line.try_into().ok())
                .unwrap_or(1);
            invalid(
                error.detail().unwrap_or("a bad escape in a string"),
                &locate(at, line),
            )
        })?;
        let ast::Stmt::Template(template) = &root else {
            return Err(invalid("expected a template", at));
        };
        let mut lowering = Lowering::default();
        let tree = lower(&mut lowering, &template.children)
            .map_err(|error| error.at(&locate(at, lowering.line)))?;
        Ok((tree, lowering.mentions))
    })
}

fn invalid(problem: impl std::fmt::Display, at: &Location) -> Error {
    Error::new(format!("invalid Jinja: {problem}"))
        .at(at)
        .help("check the tag's brackets, quotes and commas; Jinja is read inside SQL comments too")
}
