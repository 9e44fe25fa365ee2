//! One entry of a manifest as a node.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde_json::Value as Json;

use super::text;
use crate::data::{Data, Map};
use crate::error::Location;
use crate::project::{
    Adapter, Column, Config, Exposure, Fixture, Freshness, Function, GenericTest, Given, Kind,
    Language, Model, Node, NodeId, Package, Project, Quoting, Relation, Source, UnitTest,
};

pub fn is_known(entry: &Json) -> bool {
    let kinds = [
        "model",
        "seed",
        "snapshot",
        "source",
        "test",
        "unit_test",
        "exposure",
        "analysis",
        "function",
    ];
    kinds.contains(&text(&entry["resource_type"]))
}

pub struct Reader<'a> {
    /// The enabled entries, each at its node's id.
    pub entries: &'a [&'a Json],
    pub ids: &'a FxHashMap<&'a str, NodeId>,
    pub packages: &'a [Package],
    /// The project as rowcall reads it.
    pub own: Option<&'a Project>,
}

impl Reader<'_> {
    pub fn path(&self, entry: &Json) -> String {
        let package = self
            .packages
            .iter()
            .find(|package| *package.name == *text(&entry["package_name"]));
        let path = text(&entry["original_file_path"]).replace('\\', "/");
        format!("{}{path}", package.map_or("", |package| &package.folder))
    }

    pub fn parents(&self, entry: &Json) -> Vec<NodeId> {
        let parents = items(&entry["depends_on"]["nodes"]).filter_map(|id| self.id(id));
        parents
            .collect::<indexmap::IndexSet<_>>()
            .into_iter()
            .collect()
    }

    fn id(&self, unique_id: &Json) -> Option<NodeId> {
        self.ids.get(unique_id.as_str()?).copied()
    }

    /// The node without its parents.
    pub fn node(&self, entry: &Json) -> Node {
        let (unique_id, kind) = (text(&entry["unique_id"]), self.kind(entry));
        let own = self
            .own
            .and_then(|project| Some(&project[project.find(unique_id)?]));
        let mut config = map(&entry["config"]);
        // A source's freshness stands in its kind, where a change to it selects no more than that check.
        let of_source = |key: &str| {
            matches!(kind, Kind::Source(_)) && (key == "freshness" || key.starts_with("loaded_at"))
        };
        config.retain(|key, value| *value != Data::Null && !of_source(key));
        let has_code = matches!(
            kind,
            Kind::Model(_)
                | Kind::Snapshot
                | Kind::SingularTest
                | Kind::Analysis
                | Kind::Function(_)
        );
        let mut node = Node {
            unique_id: unique_id.into(),
            name: text(&entry["name"]).to_owned(),
            package: text(&entry["package_name"]).into(),
            fqn: items(&entry["fqn"])
                .map(|part| text(part).to_owned())
                .collect(),
            location: own.map_or_else(
                || Location::new(self.path(entry), 1),
                |own| own.location.clone(),
            ),
            properties: own.and_then(|own| own.properties.clone()),
            code: if has_code {
                code(entry, own)
            } else {
                "".into()
            },
            config: Config(Arc::new(config)),
            tags: tags(entry),
            meta: meta(entry),
            description: text(&entry["description"]).to_owned(),
            columns: entry["columns"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(_, entry)| column(entry))
                .collect(),
            kind,
            ..Node::default()
        };
        node.relation = node
            .is_referable()
            .then(|| relation(entry, self.packages[0].quoting.adapter));
        node
    }

    fn kind(&self, entry: &Json) -> Kind {
        let data = |key: &str| Some(Data::from(&entry[key])).filter(|data| *data != Data::Null);
        match (text(&entry["resource_type"]), &entry["test_metadata"]) {
            ("function", _) => Kind::Function(Box::new(Function {
                language: match text(&entry["language"]) {
                    "python" => Language::Python,
                    "javascript" => Language::JavaScript,
                    _ => Language::Sql,
                },
                arguments: items(&entry["arguments"]).map(Data::from).collect(),
                returns: Data::from(&entry["returns"]),
                overloads: items(&entry["overloads"]).map(map).collect(),
            })),
            ("model", _) => Kind::Model(Box::new(Model {
                python: entry["language"] == "python",
                version: data("version"),
                latest_version: data("latest_version"),
                constraints: items(&entry["constraints"]).map(Data::from).collect(),
            })),
            ("seed", _) => Kind::Seed,
            ("snapshot", _) => Kind::Snapshot,
            ("source", _) => Kind::Source(Box::new(Source {
                source_name: text(&entry["source_name"]).to_owned(),
                freshness: freshness(entry),
                public_model: None,
            })),
            ("test", test @ Json::Object(_)) => Kind::GenericTest(Box::new(GenericTest {
                test: text(&test["name"]).to_owned(),
                namespace: optional(&test["namespace"]),
                arguments: map(&test["kwargs"]),
                // A manifest does not say which source declares a test.
                attached: self
                    .id(&entry["attached_node"])
                    .or_else(|| self.named(entry, text(&test["kwargs"]["model"]))),
            })),
            ("test", _) => Kind::SingularTest,
            ("unit_test", _) => Kind::UnitTest(Box::new(self.unit_test(entry))),
            ("exposure", _) => Kind::Exposure(Box::new(Exposure {
                kind: text(&entry["type"]).to_owned(),
                owner: optional(&entry["owner"]["name"])
                    .or_else(|| optional(&entry["owner"]["email"])),
                url: optional(&entry["url"]),
                metrics: items(&entry["metrics"])
                    .filter_map(|call| optional(items(call).last()?))
                    .collect(),
            })),
            _ => Kind::Analysis,
        }
    }

    /// The parent of `entry` that a `ref()` or `source()` call names.
    fn named(&self, entry: &Json, call: &str) -> Option<NodeId> {
        let quoted: Vec<&str> = call.split(['\'', '"']).skip(1).step_by(2).collect();
        self.parents(entry).into_iter().find(|id| {
            let parent = self.entries[id.0 as usize];
            match parent["source_name"].as_str() {
                Some(source) => quoted == [source, text(&parent["name"])],
                None => !call.contains("source(") && quoted.contains(&text(&parent["name"])),
            }
        })
    }

    fn unit_test(&self, entry: &Json) -> UnitTest {
        let model = self.parents(entry).first().copied();
        let given = items(&entry["given"]).filter_map(|given| {
            let input = self
                .named(self.entries[model?.0 as usize], text(&given["input"]))
                .or(model)?;
            Some(Given {
                input,
                rows: fixture(given),
            })
        });
        UnitTest {
            model,
            given: given.collect(),
            expect: fixture(&entry["expect"]),
            overrides: map(&entry["overrides"]),
        }
    }
}

/// Early releases of v2 leave the code out. A checksum at least changes when the code does.
fn code(entry: &Json, own: Option<&Node>) -> Arc<str> {
    match (entry["raw_code"].as_str(), own) {
        (None | Some("--placeholder--"), Some(own)) => own.code.clone(),
        (None | Some("--placeholder--"), None) => {
            format!("-- {}", text(&entry["checksum"]["checksum"])).into()
        }
        (Some(code), _) => code.into(),
    }
}

fn relation(entry: &Json, adapter: Adapter) -> Relation {
    let (database, schema) = (
        optional(&entry["database"]),
        text(&entry["schema"]).to_owned(),
    );
    let identifier =
        optional(&entry["identifier"]).unwrap_or_else(|| text(&entry["alias"]).to_owned());
    // A part may hold dots, or quotes of its own, which dbt leaves as they are.
    let mut rest = text(&entry["relation_name"]);
    let mut quoted = |part: &str| {
        let bare = rest
            .strip_suffix(part)
            .filter(|before| before.is_empty() || before.ends_with('.'));
        let is_quoted = bare.is_none() && (rest.is_empty() || rest.ends_with(['"', '`']));
        let length = part.len() + ".".len() + if is_quoted { 2 } else { 0 };
        rest = rest
            .get(..rest.len().saturating_sub(length))
            .unwrap_or_default();
        is_quoted
    };
    let quoting = Quoting {
        identifier: quoted(&identifier),
        schema: quoted(&schema),
        database: quoted(database.as_deref().unwrap_or_default()),
        adapter,
    };
    Relation {
        database,
        schema,
        identifier,
        quoting,
    }
}

fn freshness(entry: &Json) -> Option<Freshness> {
    let setting = |key: &str| {
        if entry[key].is_null() {
            &entry["config"][key]
        } else {
            &entry[key]
        }
    };
    let seconds = |key: &str| {
        let threshold = &setting("freshness")[key];
        Freshness::seconds(threshold["count"].as_i64()?, threshold["period"].as_str()?)
    };
    let (warn_after_seconds, error_after_seconds) = (seconds("warn_after"), seconds("error_after"));
    warn_after_seconds
        .or(error_after_seconds)
        .map(|_| Freshness {
            loaded_at_field: optional(setting("loaded_at_field")),
            loaded_at_query: optional(setting("loaded_at_query")),
            filter: optional(&setting("freshness")["filter"]),
            warn_after_seconds,
            error_after_seconds,
        })
}

fn fixture(entry: &Json) -> Fixture {
    match &entry["rows"] {
        Json::String(sql) => Fixture::Sql(sql.clone()),
        rows => Fixture::Rows(items(rows).map(map).collect()),
    }
}

fn column(entry: &Json) -> Column {
    Column {
        name: text(&entry["name"]).to_owned(),
        description: text(&entry["description"]).to_owned(),
        data_type: optional(&entry["data_type"]),
        quote: entry["quote"] == true,
        constraints: items(&entry["constraints"]).map(Data::from).collect(),
        meta: meta(entry),
        tags: tags(entry),
    }
}

fn meta(entry: &Json) -> Map {
    [
        &entry["source_meta"],
        &entry["meta"],
        &entry["config"]["meta"],
    ]
    .into_iter()
    .flat_map(map)
    .collect()
}

fn tags(entry: &Json) -> Vec<String> {
    let tags = items(&entry["tags"])
        .chain(items(&entry["config"]["tags"]))
        .filter_map(optional);
    tags.collect::<indexmap::IndexSet<_>>()
        .into_iter()
        .collect()
}

fn items(json: &Json) -> impl Iterator<Item = &Json> {
    json.as_array().into_iter().flatten()
}

fn optional(json: &Json) -> Option<String> {
    json.as_str().map(str::to_owned)
}

fn map(json: &Json) -> Map {
    json.as_object()
        .into_iter()
        .flatten()
        .map(|(key, value)| (key.clone(), value.into()))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_relation_is_quoted_as_its_adapter_quotes_it() {
        for (database, identifier, name) in [
            (Some("raw"), "orders", "raw.shop.orders"),
            (Some("raw"), "Orders", r#"raw.shop."Orders""#),
            (Some("raw"), r#""Order lines""#, r#"raw.shop."Order lines""#),
            (Some("a.com:b"), "v1.orders", "`a.com:b`.`shop`.`v1.orders`"),
            (None, "orders", "shop.orders"),
        ] {
            let entry = json!({"database": database, "schema": "shop", "identifier": identifier, "relation_name": name});
            assert_eq!(
                relation(&entry, Adapter::Postgres).to_string(),
                name.replace('`', "\"")
            );
        }
    }

    #[test]
    fn code_that_is_left_out_is_known_by_its_checksum() {
        let entry =
            |checksum| json!({"raw_code": "--placeholder--", "checksum": {"checksum": checksum}});
        assert_ne!(code(&entry("a"), None), code(&entry("b"), None));
    }
}
