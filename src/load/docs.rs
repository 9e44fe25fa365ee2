//! Docs blocks, and the descriptions that call them.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::error::{Error, Location, Result};
use crate::jinja::{Renderer, docs_blocks, has_jinja, render_alone};

/// A Markdown file among the project's.
#[derive(Clone)]
pub struct DocsFile {
    pub package: Arc<str>,
    pub path: Arc<str>,
    pub text: Arc<str>,
}

struct Block {
    package: Arc<str>,
    location: Location,
    /// Rendered.
    text: String,
}

/// The blocks of every package, by name.
#[derive(Default)]
pub struct Docs {
    root: Arc<str>,
    blocks: FxHashMap<String, Vec<Block>>,
    pub refusals: Vec<Error>,
}

impl Docs {
    /// `files` has the root project's first.
    pub fn read(root: &Arc<str>, files: &[DocsFile]) -> Self {
        let mut docs = Self {
            root: root.clone(),
            ..Self::default()
        };
        for file in files {
            if let Err(error) = docs.add(file) {
                docs.refusals.push(error);
            }
        }
        docs
    }

    fn add(&mut self, file: &DocsFile) -> Result<()> {
        for block in docs_blocks(&file.text, &file.path)? {
            let location = Location::new(file.path.clone(), block.line);
            let namesakes = self.blocks.entry(block.name.to_owned()).or_default();
            if let Some(first) = namesakes.iter().find(|other| other.package == file.package) {
                let error = Error::new(format!("the docs block `{}` is defined twice", block.name));
                self.refusals.push(
                    error
                        .at(&location)
                        .at(&first.location)
                        .help("rename or remove one of them"),
                );
            }
            let text = match render_alone(
                block.body,
                &Location::new(file.path.clone(), block.body_line),
            ) {
                Ok(text) => text.trim().to_owned(),
                Err(error) => {
                    let help = "a docs block can call nothing: put `{% raw %}` and `{% endraw %}` around Jinja that is only text";
                    self.refusals.push(error.help(help));
                    block.body.trim().to_owned()
                }
            };
            namesakes.push(Block {
                package: file.package.clone(),
                location,
                text,
            });
        }
        Ok(())
    }

    /// Renders in place a description that is written in `package`. One that fails stays as it is.
    pub fn render(
        &self,
        renderer: &Renderer,
        package: &str,
        description: &mut String,
        at: &Location,
    ) -> Result<()> {
        if !has_jinja(description) {
            return Ok(());
        }
        *description = match only_block_called(description) {
            Some(name) => self
                .find(None, name, package)
                .map_err(|error| error.at(at))?,
            None => renderer.render_description(package, description, at, &|owner, name| {
                self.find(owner, name, package)
            })?,
        };
        Ok(())
    }

    /// The text of `owner`'s block. With no owner: the root project's, the calling package's, or any.
    fn find(&self, owner: Option<&str>, name: &str, caller: &str) -> Result<String> {
        let namesakes = self.blocks.get(name).map_or(&[][..], Vec::as_slice);
        let in_root = namesakes
            .first()
            .filter(|block| *block.package == *self.root);
        let block = match owner {
            Some(owner) => namesakes.iter().find(|block| *block.package == *owner),
            None => in_root
                .or(namesakes.iter().find(|block| *block.package == *caller))
                .or(namesakes.first()),
        };
        match block {
            Some(block) => Ok(block.text.clone()),
            None => Err(Error::new(format!("there is no docs block named `{name}`"))
                .help("if it was renamed or deleted, do the same in the description")),
        }
    }
}

/// The name in a description that is one plain call of `doc`. A project may have thousands, which then need no render.
fn only_block_called(description: &str) -> Option<&str> {
    let call = description.strip_prefix("{{")?.strip_suffix("}}")?.trim();
    let quoted = call.strip_prefix("doc(")?.strip_suffix(')')?;
    let name = ['\'', '"']
        .into_iter()
        .find_map(|quote| quoted.strip_prefix(quote)?.strip_suffix(quote))?;
    name.chars()
        .all(|letter| letter.is_alphanumeric() || letter == '_')
        .then_some(name)
}
