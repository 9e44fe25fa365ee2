//! The selection methods: what `tag:nightly` or `models/staging` matches.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rustc_hash::FxHashSet;

use super::pattern::{Pattern, is_wild};
use crate::data::Data;
use crate::error::{Error, Result};
use crate::project::{Kind, Node, NodeId, Project};
use crate::scope::Reason;
use crate::scope::settings::setting;

const METHODS: &str = "fqn tag path file package source exposure unit_test config resource_type test_type test_name \
    group access version state selector";
const RESOURCE_TYPES: &str = "model seed snapshot source test unit_test exposure analysis operation metric semantic_model saved_query function";

#[derive(Debug)]
pub enum Method {
    Fqn(Fqn),
    Tag(Pattern),
    Path(Pattern),
    File(Pattern),
    /// `None` is the root project.
    Package(Option<Pattern>),
    /// A resource type, and patterns for the parts of its unique id from the package on.
    Named(&'static str, Vec<Pattern>),
    /// The route to a setting, and its value.
    Config(Vec<String>, String),
    ResourceType(String),
    TestType(fn(&Kind) -> bool),
    TestName(Pattern),
    Group(Pattern),
    /// How a model's version compares with its latest; `None` for a model without versions.
    Version(Option<Ordering>),
    /// Whether a node with this reason to be in the change, or with none, matches.
    State(fn(Option<&Reason>) -> bool),
    /// The semantic layer, which holds nothing to build or test.
    Nothing,
}

impl Method {
    /// The method of a value that names none.
    pub fn implied(value: &str) -> Result<Self> {
        let is_file = [".sql", ".py", ".csv"]
            .iter()
            .any(|ending| value.to_lowercase().ends_with(ending));
        let name = match () {
            () if value.contains('/') => "path",
            () if is_file => "file",
            () => "fqn",
        };
        Self::new(name, value)
    }

    pub fn new(name: &str, value: &str) -> Result<Self> {
        let invalid = |choices: &str| {
            let help = format!("use one of: {}", choices.replace(' ', ", "));
            Error::new(format!("`{name}:{value}` is not a valid selector")).suggest(
                value,
                choices.split(' '),
                &help,
            )
        };
        Ok(match name {
            _ if let Some(route) = name.strip_prefix("config.") => Self::Config(
                route.split('.').map(str::to_owned).collect(),
                value.to_owned(),
            ),
            "fqn" => Self::Fqn(Fqn::new(value)),
            "tag" => Self::Tag(Pattern::name(value)),
            "path" => {
                let folder = crate::files::prefix(value);
                Self::Path(Pattern::path(
                    Some(folder.trim_matches('/'))
                        .filter(|path| !path.is_empty())
                        .unwrap_or("*"),
                ))
            }
            "file" => Self::File(Pattern::name(value)),
            "package" => Self::Package((value != "this").then(|| Pattern::name(value))),
            "source" if !value.contains('.') => named("source", &format!("{value}.*"), 3)?,
            "source" => named("source", value, 3)?,
            "exposure" => named("exposure", value, 2)?,
            "unit_test" => named("unit_test", value, 2)?,
            "access" => Self::Config(vec!["access".to_owned()], value.to_owned()),
            "resource_type" if RESOURCE_TYPES.split(' ').any(|known| known == value) => {
                Self::ResourceType(value.to_owned())
            }
            "resource_type" => return Err(invalid(RESOURCE_TYPES)),
            "test_type" => Self::TestType(match value {
                "generic" | "schema" => |kind| matches!(kind, Kind::GenericTest(_)),
                "singular" => |kind| matches!(kind, Kind::SingularTest),
                "data" => |kind| matches!(kind, Kind::GenericTest(_) | Kind::SingularTest),
                "unit" => |kind| matches!(kind, Kind::UnitTest(_)),
                _ => return Err(invalid("generic singular data unit")),
            }),
            "test_name" => Self::TestName(Pattern::name(value)),
            "group" => Self::Group(Pattern::name(value)),
            "version" => Self::Version(match value {
                "latest" => Some(Ordering::Equal),
                "prerelease" => Some(Ordering::Greater),
                "old" => Some(Ordering::Less),
                "none" => None,
                _ => return Err(invalid("latest prerelease old none")),
            }),
            "state" => Self::State(match value.split('.').next().unwrap_or(value) {
                "modified" => |reason| reason.is_some(),
                "unmodified" => |reason| reason.is_none(),
                "new" => |reason| matches!(reason, Some(Reason::Added | Reason::Renamed(_))),
                "old" => |reason| !matches!(reason, Some(Reason::Added | Reason::Renamed(_))),
                _ => return Err(invalid("modified unmodified new old")),
            }),
            "metric" | "semantic_model" | "saved_query" => Self::Nothing,
            "result" | "source_status" => {
                return Err(Error::new(format!(
                    "`{name}:` selects by an earlier dbt run, which rowcall does not read"
                ))
                .help("select by name, tag or path"));
            }
            _ => {
                let help = format!("the methods are {}", METHODS.replace(' ', ", "));
                let problem = Error::new(format!("`{name}:` is not a selection method"));
                return Err(match name {
                    "config" => problem.help("name the setting, as in config.materialized:table"),
                    "selector" => problem.help("a named selector takes no `+` or `@`"),
                    _ => problem.suggest(name, METHODS.split(' '), &help),
                });
            }
        })
    }

    /// `changes` are the nodes that differ from the base, if there is one.
    pub fn search(
        &self,
        project: &Project,
        changes: Option<&BTreeMap<NodeId, Reason>>,
    ) -> Result<BTreeSet<NodeId>> {
        let all = |test: &dyn Fn(&Node) -> bool| {
            project
                .nodes()
                .filter(|(_, node)| test(node))
                .map(|(id, _)| id)
                .collect()
        };
        Ok(match self {
            Self::Fqn(fqn) => all(&|node| fqn.matches(node)),
            Self::Tag(tag) => all(&|node| node.tags.iter().any(|own| tag.matches(own))),
            Self::Path(path) => by_path(project, path),
            Self::File(name) => all(&|node| {
                let file = Path::new(&*node.location.file);
                [file.file_name(), file.file_stem()]
                    .iter()
                    .flatten()
                    .any(|own| name.matches(&own.to_string_lossy()))
            }),
            Self::Package(None) => all(&|node| *node.package == *project.name()),
            Self::Package(Some(name)) => all(&|node| name.matches(&node.package)),
            Self::Named(resource_type, patterns) => all(&|node| {
                let source = node.source().map(|source| source.source_name.as_str());
                let parts = [&*node.package]
                    .into_iter()
                    .chain(source)
                    .chain([node.name.as_str()]);
                node.resource_type() == *resource_type
                    && parts
                        .zip(patterns)
                        .all(|(part, pattern)| pattern.matches(part))
            }),
            Self::Config(route, value) => all(&|node| has_setting(node, route, value)),
            Self::ResourceType(name) => all(&|node| node.resource_type() == name),
            Self::TestType(is_kind) => all(&|node| is_kind(&node.kind)),
            Self::TestName(name) => all(&|node| match &node.kind {
                Kind::GenericTest(test) => name.matches(&test.test),
                Kind::UnitTest(_) => name.matches(&node.name),
                _ => false,
            }),
            Self::Group(name) => all(&|node| {
                node.config
                    .text("group")
                    .is_some_and(|group| name.matches(group))
            }),
            Self::Version(wanted) => all(&|node| match &node.kind {
                Kind::Model(model) => {
                    model
                        .version
                        .as_ref()
                        .zip(model.latest_version.as_ref())
                        .map(compare_versions)
                        == *wanted
                }
                _ => false,
            }),
            Self::State(matches) => {
                let changes = changes.ok_or_else(|| {
                    Error::new("`state:` needs a base to compare with")
                        .help("pass --base, and leave out --all")
                })?;
                project
                    .nodes()
                    .map(|(id, _)| id)
                    .filter(|id| matches(changes.get(id)))
                    .collect()
            }
            Self::Nothing => BTreeSet::new(),
        })
    }
}

/// A name of up to `length` dotted parts, of which the first ones may be left out.
fn named(resource_type: &'static str, value: &str, length: usize) -> Result<Method> {
    let missing = length.checked_sub(value.split('.').count());
    let missing = missing.ok_or_else(|| {
        Error::new(format!(
            "`{resource_type}:{value}` has more than {length} parts"
        ))
    })?;
    let parts = std::iter::repeat_n("*", missing).chain(value.split('.'));
    Ok(Method::Named(
        resource_type,
        parts.map(Pattern::name).collect(),
    ))
}

/// As in dbt, a path that the root project has also selects what packages have at that path.
fn by_path(project: &Project, pattern: &Pattern) -> BTreeSet<NodeId> {
    fn with_folders(path: &str) -> impl Iterator<Item = &str> {
        path.match_indices('/')
            .map(|(end, _)| &path[..end])
            .chain([path])
    }
    let places = project
        .nodes()
        .flat_map(|(_, node)| node.properties.iter().chain([&node.location]));
    let files: FxHashSet<&str> = places.map(|place| &*place.file).collect();
    let matched: FxHashSet<&str> = files
        .into_iter()
        .flat_map(with_folders)
        .filter(|path| pattern.matches(path))
        .collect();
    let is_matched = |node: &Node| {
        let file = &*node.location.file;
        let package = project
            .packages
            .iter()
            .find(|package| package.name == node.package);
        let within = package
            .and_then(|package| file.strip_prefix(&package.folder))
            .unwrap_or(file);
        let described_in = node.properties.iter().map(|place| &*place.file);
        with_folders(file)
            .chain(with_folders(within))
            .chain(described_in)
            .any(|path| matched.contains(path))
    };
    project
        .nodes()
        .filter(|(_, node)| is_matched(node))
        .map(|(id, _)| id)
        .collect()
}

fn has_setting(node: &Node, route: &[String], wanted: &str) -> bool {
    let Some((key, route)) = route.split_first() else {
        return false;
    };
    if matches!(node.kind, Kind::UnitTest(_) | Kind::Exposure(_)) {
        return false;
    }
    let top = if key == "meta" {
        Some(node.meta.clone().into())
    } else {
        setting(node, key)
    };
    let value = top
        .as_ref()
        .and_then(|top| route.iter().try_fold(top, |value, key| value.get(key)));
    value
        .into_iter()
        .flat_map(Data::items)
        .any(|item| match item {
            Data::Str(text) if key != "severity" => text == wanted,
            other => other.to_string().eq_ignore_ascii_case(wanted),
        })
}

fn compare_versions((own, latest): (&Data, &Data)) -> Ordering {
    let (own, latest) = (own.to_string(), latest.to_string());
    match (own.parse::<f64>(), latest.parse::<f64>()) {
        (Ok(own), Ok(latest)) => own.total_cmp(&latest),
        _ => own.cmp(&latest),
    }
}

/// A node's name, or the start of its dotted route from the package or from its first folder.
#[derive(Debug)]
pub struct Fqn {
    text: String,
    /// The parts before the first wildcard.
    literal: Vec<String>,
    /// All that follows them.
    rest: Option<Pattern>,
}

impl Fqn {
    fn new(text: &str) -> Self {
        let parts: Vec<_> = text.split('.').map(str::to_owned).collect();
        let (literal, rest) = parts.split_at(
            parts
                .iter()
                .position(|part| is_wild(part))
                .unwrap_or(parts.len()),
        );
        let rest = (!rest.is_empty()).then(|| Pattern::name(&rest.join(".")));
        Self {
            text: text.to_owned(),
            literal: literal.to_vec(),
            rest,
        }
    }

    fn matches(&self, node: &Node) -> bool {
        let name = match node.fqn.as_slice() {
            _ if matches!(node.kind, Kind::Source(_)) => return false,
            [.., name, version] if node.version().is_some() => {
                let mut last_two: Vec<_> = self.text.rsplit('.').take(2).collect();
                last_two.reverse();
                if last_two.join("_") == format!("{name}_{version}") {
                    return true;
                }
                name
            }
            [.., name] => name,
            [] => return false,
        };
        *name == self.text
            || !self.text.contains('.') && self.rest.as_ref().is_some_and(|rest| rest.matches(name))
            || self.starts(&node.fqn)
            || self.starts(&node.fqn[1..])
    }

    fn starts(&self, route: &[String]) -> bool {
        let mut parts = route.iter().flat_map(|part| part.split('.'));
        self.literal
            .iter()
            .all(|literal| parts.next() == Some(literal))
            && self.rest.as_ref().is_none_or(|rest| {
                let remaining: Vec<_> = parts.collect();
                !remaining.is_empty() && rest.matches(&remaining.join("."))
            })
    }
}
