//! The cache of parsed texts.

use std::sync::Arc;

use parking_lot::RwLock;
use rustc_hash::FxHashMap;

use crate::error::{Location, Result};
use crate::jinja::{Interpreter, Macro, Template, Value, has_jinja};
use crate::project::MacroFile;

/// Parsed templates, shared between revisions so that each text is parsed once.
#[derive(Clone, Default)]
pub struct Templates(Arc<Parsed>);

#[derive(Default)]
struct Parsed {
    texts: RwLock<FxHashMap<Box<str>, Arc<Template>>>,
    macro_files: RwLock<FxHashMap<MacroFile, Vec<Arc<Macro>>>>,
}

impl Templates {
    pub(super) fn parse(&self, text: &str, at: &Location) -> Result<Arc<Template>> {
        if let Some(template) = self.0.texts.read().get(text) {
            return Ok(template.clone());
        }
        let template = Arc::new(Template::parse(text, at)?);
        self.0.texts.write().insert(text.into(), template.clone());
        Ok(template)
    }

    pub(super) fn macros_in(&self, file: &MacroFile) -> Result<Vec<Arc<Macro>>> {
        if let Some(macros) = self.0.macro_files.read().get(file) {
            return Ok(macros.clone());
        }
        let macros = Macro::all_in(&file.text, &file.path, &file.package)?;
        self.0
            .macro_files
            .write()
            .insert(file.clone(), macros.clone());
        Ok(macros)
    }

    pub(super) fn render(&self, text: &str, at: &Location, vm: &mut Interpreter) -> Result<String> {
        if has_jinja(text) {
            vm.render(&*self.parse(text, at)?, at)
        } else {
            Ok(text.to_owned())
        }
    }

    /// Renders a string of YAML. Like any template, one without tags loses its closing line break.
    pub(super) fn render_native(
        &self,
        text: &str,
        at: &Location,
        vm: &mut Interpreter,
    ) -> Result<Value> {
        if has_jinja(text) {
            vm.render_native(&*self.parse(text, at)?, at)
        } else {
            Ok(text.strip_suffix('\n').unwrap_or(text).into())
        }
    }
}
