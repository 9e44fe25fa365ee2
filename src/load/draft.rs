//! A node before its refs are resolved, and the steps that every kind of node takes to become one.

use std::sync::Arc;

use super::config;
use super::entry::Entry;
use super::settings::Settings;
use crate::data::{Data, Map};
use crate::error::{Error, Location, Result};
use crate::files::Files;
use crate::jinja::Renderer;
use crate::project::{Adapter, Column, Kind, Node, Reference};

pub type References = Vec<(Reference, Location)>;

/// Cheap to clone.
#[derive(Clone)]
pub struct Draft {
    pub node: Arc<Node>,
    /// What the node reads. A generic test's or unit test's first is the node that it tests, and a unit test's others
    /// are its inputs, in order.
    pub references: Arc<[(Reference, Location)]>,
    /// An error that counts only if the node turns out to be enabled.
    pub problem: Option<Arc<Error>>,
}

impl Draft {
    pub fn new(node: Node, references: References) -> Self {
        Self {
            node: Arc::new(node),
            references: references.into(),
            problem: None,
        }
    }
}

pub fn is_enabled(node: &Node) -> bool {
    node.config.flag("enabled").unwrap_or(true)
}

/// What reading one package's files takes.
pub struct Reader<'a> {
    pub files: &'a Files,
    pub renderer: &'a Renderer,
    pub root: &'a Settings,
    pub own: &'a Settings,
}

impl Reader<'_> {
    /// A node of this package with its config from dbt_project.yml. `id` and `path` are its unique id and its fqn,
    /// each from after the package's name.
    pub fn node<'p>(
        &self,
        kind: Kind,
        name: &str,
        id: &[&str],
        path: impl IntoIterator<Item = &'p str>,
        location: Location,
    ) -> Node {
        let package = self.own.package.name.clone();
        let fqn: Vec<String> = std::iter::once(package.to_string())
            .chain(path.into_iter().map(str::to_owned))
            .collect();
        let config = self.own.configs(&kind).config(&fqn);
        let mut node = Node {
            name: name.to_owned(),
            package,
            fqn,
            location,
            config,
            kind,
            ..Node::default()
        };
        node.unique_id = [&[node.resource_type(), &*node.package], id]
            .concat()
            .join(".")
            .into();
        node
    }

    /// Lays `layers` over the node's config in order and then, for a package's node, what the root project says of it.
    pub fn configure<'m>(
        &self,
        node: &mut Node,
        layers: impl IntoIterator<Item = &'m Map>,
    ) -> Result<()> {
        layers
            .into_iter()
            .for_each(|layer| config::merge(&mut node.config, layer, self.adapter()));
        if !self.is_root() {
            self.root
                .configs(&node.kind)
                .lay_over(&mut node.config, &node.fqn, self.adapter());
        }
        config::finish(node)?;
        node.tags
            .extend(node.config.texts("tags").map(str::to_owned));
        node.tags.sort_unstable();
        node.tags.dedup();
        node.meta = node
            .config
            .get("meta")
            .and_then(Data::as_map)
            .cloned()
            .unwrap_or_default();
        Ok(())
    }

    pub fn adapter(&self) -> Adapter {
        self.root.package.quoting.adapter
    }

    pub fn is_root(&self) -> bool {
        self.own.index == 0
    }

    pub fn render(&self, text: &str, at: &Location) -> Result<Data> {
        self.renderer
            .render_property(&self.own.package.name, text, at)
    }

    /// What a call written without braces, such as `ref('orders')`, refers to.
    pub fn reference(
        &self,
        node: &Node,
        call: &str,
        at: &Location,
    ) -> Result<(Reference, Location)> {
        let found = self.renderer.inspect_call(node, call, at)?.references.pop();
        let (reference, _) = found.ok_or_else(|| {
            let error = Error::new(format!("`{call}` names no model or source"));
            error
                .at(at)
                .help("write `ref('model')` or `source('source', 'table')`, without braces")
        })?;
        Ok((reference, at.clone()))
    }
}

/// Of two entries with one name the later describes the column.
pub fn columns(entries: &[Entry]) -> Result<Vec<Column>> {
    let mut columns = indexmap::IndexMap::with_capacity(entries.len());
    for entry in entries {
        let column = Column {
            name: entry.name()?.to_owned(),
            description: entry.description(),
            data_type: entry.text("data_type")?.map(str::to_owned),
            quote: entry.flag("quote")?.unwrap_or(false),
            constraints: constraints(*entry)?,
            meta: entry.meta()?,
            tags: entry.tags()?,
        };
        columns.insert(entry.name()?, column);
    }
    Ok(columns.into_values().collect())
}

pub fn constraints(entry: Entry) -> Result<Vec<Data>> {
    const TYPES: [&str; 6] = [
        "check",
        "not_null",
        "unique",
        "primary_key",
        "foreign_key",
        "custom",
    ];
    let constraint = |entry: Entry| match entry.required("type")? {
        known if TYPES.contains(&known) => Ok(entry.yaml.to_data()),
        unknown => Err(
            Error::new(format!("`{unknown}` is not a type of constraint"))
                .at(&entry.location_of("type"))
                .suggest(unknown, TYPES, &format!("use one of {}", TYPES.join(", "))),
        ),
    };
    entry
        .entries("constraints")?
        .into_iter()
        .map(constraint)
        .collect()
}
