//! `model` and `graph`: nodes as the dicts of dbt's manifest.

use std::hash::BuildHasher;

use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::config::all_settings;
use super::context::Context;
use super::{Compile, Renderer};
use crate::data::Data;
use crate::jinja::{Dict, List, Value};
use crate::project::{Column, Declaration, Kind, Node, Project, Relation};

/// The graphs made so far, by a hash of where their nodes are. As in dbt, renders share one, and may keep things in it.
#[derive(Default)]
pub struct Graphs(Mutex<FxHashMap<u64, Value>>);

const SECTIONS: [&str; 8] = [
    "nodes",
    "sources",
    "exposures",
    "metrics",
    "groups",
    "semantic_models",
    "saved_queries",
    "functions",
];

impl Context<'_> {
    pub(super) fn model(&self) -> Value {
        let (Some(node), Some(relation)) = (self.node, self.own_relation()) else {
            return Value::dict([
                ("resource_type", "operation"),
                ("package_name", self.package),
            ]);
        };
        let model = self
            .renderer
            .describe(node, &relation, self.how().map(|how| how.project));
        omit_unset(&model);
        if let Some((start, end)) = self.how().and_then(|how| how.batch) {
            let utc = jiff::tz::Offset::UTC;
            let moment = |at| Value::datetime(utc.to_datetime(at), Some(utc));
            let id = start.strftime("%Y%m%d").to_string().into();
            model.insert(
                "batch",
                Value::dict([
                    ("id", id),
                    ("event_time_start", moment(start)),
                    ("event_time_end", moment(end)),
                ]),
            );
        }
        Value::Dict(model)
    }

    /// Empty while parsing.
    pub(super) fn graph(&self) -> Value {
        let Some(how) = self.how() else {
            return Value::Dict(Dict::default());
        };
        let placed = how
            .project
            .nodes()
            .filter(|(_, node)| node.relation.is_some());
        let places: Vec<_> = placed.map(|(id, _)| (how.relations)(id)).collect();
        let key = FxBuildHasher.hash_one((places, &self.target.schema));
        self.renderer
            .graphs
            .0
            .lock()
            .entry(key)
            .or_insert_with(|| self.make_graph(how))
            .clone()
    }

    fn make_graph(&self, how: &Compile) -> Value {
        let sections = SECTIONS.map(|name| (name, Dict::default()));
        let [(_, nodes), (_, sources), (_, exposures), .., (_, functions)] = &sections;
        for (id, node) in how.project.nodes() {
            let section = match node.kind {
                Kind::UnitTest(_) => continue,
                Kind::Source(_) => sources,
                Kind::Exposure(_) => exposures,
                Kind::Function(_) => functions,
                _ => nodes,
            };
            let described = self
                .renderer
                .describe(node, &self.locate(id, how), Some(how.project));
            section.insert(node.unique_id.clone(), Value::Dict(described));
        }
        for declaration in &how.project.declarations {
            let described = Dict::from_iter(
                declaration
                    .fields
                    .iter()
                    .map(|(key, value)| (key.as_str(), Value::from(value))),
            );
            described.insert(
                "depends_on",
                Value::dict([("nodes", Value::list(parents_of(declaration, how.project)))]),
            );
            if let Some((_, section)) = sections
                .iter()
                .find(|(name, _)| *name == declaration.section)
            {
                section.insert(declaration.unique_id.as_str(), Value::Dict(described));
            }
        }
        Value::dict(sections.map(|(name, section)| (name, Value::Dict(section))))
    }
}

impl Renderer {
    /// Without a project, the node has no parents yet.
    pub(super) fn describe(
        &self,
        node: &Node,
        relation: &Relation,
        project: Option<&Project>,
    ) -> Dict {
        let folder = self
            .package(&node.package)
            .map_or("", |package| &package.folder);
        let file = node
            .location
            .file
            .strip_prefix(folder)
            .unwrap_or(&node.location.file);
        let parents: Vec<_> = project
            .iter()
            .flat_map(|project| node.parents.iter().map(|&id| &project[id]))
            .collect();
        let config = all_settings(node);
        if let (Value::Dict(config), Kind::Source(_)) = (&config, &node.kind) {
            for key in ["freshness", "loaded_at_field", "loaded_at_query"] {
                config.insert(key, node.details.get(key));
            }
        }
        let patch_path = (node.properties.as_ref()).map(|at| {
            format!(
                "{}://{}",
                node.package,
                at.file.strip_prefix(folder).unwrap_or(&at.file)
            )
        });
        let named = node.is_buildable() || matches!(node.kind, Kind::Source(_));
        let described = Dict::from_iter([
            ("unique_id", Value::from(node.unique_id.clone())),
            ("name", (&node.name).into()),
            ("resource_type", node.resource_type().into()),
            ("package_name", node.package.clone().into()),
            ("fqn", Value::list(&node.fqn)),
            ("original_file_path", file.into()),
            (
                "path",
                file.split_once('/')
                    .map_or(file, |(_, within)| within)
                    .into(),
            ),
            ("database", relation.database.clone().into()),
            ("schema", (&relation.schema).into()),
            ("identifier", (&relation.identifier).into()),
            ("patch_path", patch_path.into()),
            ("docs", config.attribute("docs").into()),
            ("relation_name", named.then(|| relation.to_string()).into()),
            ("description", (&node.description).into()),
            (
                "columns",
                Value::dict(
                    node.columns
                        .iter()
                        .map(|column| (&column.name, describe_column(column))),
                ),
            ),
            ("tags", Value::list(&node.tags)),
            ("meta", (&node.meta).into()),
            ("group", config.attribute("group").into()),
            ("access", config.attribute("access").into()),
            ("contract", config.attribute("contract").into()),
            ("unrendered_config", (&*node.config.0).into()),
            ("config", config),
            ("raw_code", node.code.trim().into()),
            ("language", "sql".into()),
        ]);
        if !matches!(node.kind, Kind::Source(_)) {
            described.insert("alias", &relation.identifier);
        }
        add_dependencies(&described, &parents, self.macros_named_by(node));
        for (key, value) in particulars(node, project) {
            described.insert(key, value);
        }
        for (key, value) in &node.details {
            described.insert(key.as_str(), Value::from(value));
        }
        described
    }
}

/// `model`, unlike `graph`, leaves out the fields that are none, so that `get` gives its default for them.
fn omit_unset(model: &Dict) {
    let columns = model
        .field("columns")
        .and_then(|columns| columns.pairs())
        .unwrap_or_default();
    let parts = columns
        .into_iter()
        .map(|(_, column)| column)
        .chain(model.field("config"));
    for part in parts.chain([Value::Dict(model.clone())]) {
        let Value::Dict(fields) = part else { continue };
        for (key, _) in fields.pairs().iter().filter(|(_, value)| value.is_none()) {
            fields.remove(key);
        }
    }
}

/// A semantic model's model; a metric's semantic model, or the metrics that it is derived from.
fn parents_of<'a>(declaration: &Declaration, project: &'a Project) -> Vec<&'a str> {
    if let Some(model) = &declaration.model {
        return project
            .resolve(model, &declaration.package)
            .map(|id| &*project[id].unique_id)
            .into_iter()
            .collect();
    }
    let names = |of: Option<&Data>| -> Vec<Data> {
        of.into_iter()
            .flat_map(Data::items)
            .map(|item| item.get("name").unwrap_or(item).clone())
            .collect()
    };
    let parameter = |key| {
        names(
            declaration
                .fields
                .get("type_params")
                .and_then(|all| all.get(key)),
        )
    };
    let (measures, metrics) = (
        parameter("measure"),
        ["numerator", "denominator", "metrics"]
            .map(parameter)
            .concat(),
    );
    let is_parent = |other: &&Declaration| match other.section {
        "semantic_models" => names(other.fields.get("measures"))
            .iter()
            .any(|name| measures.contains(name)),
        "metrics" => other
            .fields
            .get("name")
            .is_some_and(|name| metrics.contains(name)),
        _ => false,
    };
    project
        .declarations
        .iter()
        .filter(is_parent)
        .map(|parent| parent.unique_id.as_str())
        .collect()
}

fn add_dependencies(described: &Dict, parents: &[&Node], macros: Vec<String>) {
    let (refs, sources) = (List::default(), List::default());
    for parent in parents {
        match &parent.kind {
            Kind::Source(source) => sources.push(Value::list([&source.source_name, &parent.name])),
            _ => refs.push(Value::dict([
                ("name", Some(&parent.name)),
                ("package", None),
                ("version", None),
            ])),
        }
    }
    let nodes = Value::list(parents.iter().map(|parent| parent.unique_id.clone()));
    described.insert(
        "depends_on",
        Value::dict([("nodes", nodes), ("macros", Value::list(macros))]),
    );
    described.insert("refs", Value::List(refs));
    described.insert("sources", Value::List(sources));
}

/// The fields that only this kind of node has.
fn particulars(node: &Node, project: Option<&Project>) -> Vec<(&'static str, Value)> {
    match &node.kind {
        Kind::Model(model) => vec![
            (
                "language",
                if model.python { "python" } else { "sql" }.into(),
            ),
            ("version", model.version.as_ref().into()),
            ("latest_version", model.latest_version.as_ref().into()),
            ("deprecation_date", (&Data::Null).into()),
            ("time_spine", (&Data::Null).into()),
            ("constraints", Value::list(&model.constraints)),
        ],
        Kind::Source(source) => vec![("source_name", (&source.source_name).into())],
        Kind::GenericTest(test) => {
            let metadata = [
                ("name", Value::from(&test.test)),
                ("namespace", test.namespace.as_ref().into()),
                ("kwargs", (&test.arguments).into()),
            ];
            let attached = project.zip(test.attached).map(|(project, id)| &project[id]);
            let attached = attached.filter(|node| !matches!(node.kind, Kind::Source(_)));
            vec![
                ("test_metadata", Value::dict(metadata)),
                ("column_name", test.column_name().into()),
                (
                    "attached_node",
                    attached.map(|node| node.unique_id.clone()).into(),
                ),
            ]
        }
        Kind::Function(function) => vec![
            ("language", function.language.name().into()),
            ("arguments", Value::list(&function.arguments)),
            ("returns", (&function.returns).into()),
            ("overloads", Value::list(&function.overloads)),
        ],
        Kind::Exposure(exposure) => vec![
            ("type", (&exposure.kind).into()),
            ("url", exposure.url.as_ref().into()),
        ],
        _ => Vec::new(),
    }
}

fn describe_column(column: &Column) -> Value {
    let (meta, tags) = (Value::from(&column.meta), Value::list(&column.tags));
    Value::dict([
        ("name", Value::from(&column.name)),
        ("description", (&column.description).into()),
        ("data_type", column.data_type.as_ref().into()),
        ("quote", column.quote.into()),
        ("constraints", Value::list(&column.constraints)),
        (
            "config",
            Value::dict([("meta", meta.clone()), ("tags", tags.clone())]),
        ),
        ("meta", meta),
        ("tags", tags),
    ])
}
