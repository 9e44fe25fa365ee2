//! A properties file: the YAML beside the models.

use std::sync::Arc;

use super::draft::{Draft, Reader};
use super::entry::{self, Entry, Rendering};
use super::layout::File;
use super::patch::Patch;
use super::resource::{Resource, Section};
use super::source::{self, Override};
use super::{config, exposure, lost_tests, semantic};
use crate::data::Data;
use crate::error::{Location, Result};
use crate::project::{Declaration, LostTests};
use crate::yaml::Yaml;

pub const SELECTORS_FILE: &str = "selectors.yml";

/// Cheap to clone.
#[derive(Clone, Default)]
pub struct Properties {
    pub package: usize,
    pub path: Arc<str>,
    pub text: Arc<str>,
    pub patches: Vec<Arc<Patch>>,
    /// Sources, generic tests and exposures.
    pub drafts: Vec<Draft>,
    /// Those that are defined here, with no SQL file.
    pub snapshots: Vec<Resource>,
    /// Still YAML, since they take rows from other files.
    pub unit_tests: Vec<Yaml>,
    pub declarations: Vec<Declaration>,
    pub overrides: Vec<Override>,
    /// Whether another file's overrides had a part in it.
    pub overridden: bool,
    pub lost_tests: Vec<LostTests>,
}

impl Properties {
    pub fn read(
        reader: &Reader,
        file: &File,
        text: Arc<str>,
        overrides: &[&Override],
    ) -> Result<Self> {
        let path = &file.path;
        let written = entry::document(&text, path)?;
        let mut all = Self {
            package: reader.own.index,
            path: path.clone(),
            text,
            overridden: !overrides.is_empty(),
            lost_tests: if reader.is_root() {
                lost_tests::in_document(&written, path)
            } else {
                Vec::new()
            },
            ..Self::default()
        };
        let rendered = Rendering {
            file: path,
            keeps,
            render: &|text, at| reader.render(text, at),
        }
        .apply(written)?;
        let document = Entry {
            yaml: &rendered,
            file: path,
        };
        for section in Section::ALL {
            for entry in document.entries(section.key())? {
                let (patch, tests) = Patch::read(reader, section, entry)?;
                all.patches.push(Arc::new(patch));
                all.drafts.extend(tests);
            }
        }
        for entry in document.entries("snapshots")? {
            if let Some(relation) = entry.text("relation")? {
                all.snapshots.push(Resource {
                    name: entry.name()?.into(),
                    location: entry.location(),
                    code: format!("select * from {{{{ {relation} }}}}").into(),
                    ..Resource::of(file, reader.own, Section::Snapshots)
                });
            }
        }
        for entry in document.entries("sources")? {
            match Override::read(entry)? {
                Some(found) => all.overrides.push(found),
                None => all
                    .drafts
                    .extend(source::drafts(reader, file, entry, overrides)?),
            }
        }
        for entry in document.entries("exposures")? {
            all.drafts.push(exposure::draft(reader, file, entry)?);
        }
        all.declarations = semantic::declarations(reader, document)?;
        all.unit_tests = document
            .entries("unit_tests")?
            .into_iter()
            .map(|entry| entry.yaml.clone())
            .collect();
        Ok(all)
    }
}

/// Tests, hooks and queries are rendered later, with more context, and descriptions never.
fn keeps(above: &[&str], key: &str) -> bool {
    match (above, key) {
        ([], "sources" | "exposures" | "unit_tests") => false,
        ([], _) => !Section::ALL.iter().any(|section| section.key() == key),
        // Inside fixtures and settings such as `column_types`, the keys are the project's own names.
        (["unit_tests", _, ..], _) => false,
        ([outer @ .., _], _) if outer.contains(&"config") => false,
        // dbt does render a version's tests here, and their names show it.
        (_, "tests" | "data_tests") => !above.contains(&"versions"),
        (_, "description" | "loaded_at_query") => true,
        _ => config::hook_key(key).is_some(),
    }
}

/// The entries of selectors.yml.
pub fn selectors(reader: &Reader, text: &str) -> Result<Vec<(Data, Location)>> {
    let file = &SELECTORS_FILE.into();
    let rendering = Rendering {
        file,
        keeps: |_, key| key == "description",
        render: &|text, at| reader.render(text, at),
    };
    let document = rendering.apply(entry::document(text, file)?)?;
    let selector = |entry: Entry| {
        entry
            .name()
            .map(|_| (entry.yaml.to_data(), entry.location()))
    };
    Entry {
        yaml: &document,
        file,
    }
    .entries("selectors")?
    .into_iter()
    .map(selector)
    .collect()
}
