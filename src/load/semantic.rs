//! Metrics, semantic models, saved queries and groups. Nothing builds or tests them, but templates find them in `graph`.

use super::draft::Reader;
use super::entry::Entry;
use crate::data::{Data, Map};
use crate::error::Result;
use crate::project::{Declaration, Node};

/// The key in a properties file and in `graph`, and the resource type.
const SECTIONS: [(&str, &str); 4] = [
    ("metrics", "metric"),
    ("semantic_models", "semantic_model"),
    ("saved_queries", "saved_query"),
    ("groups", "group"),
];

/// The file's entries as they are written, with the fields that dbt gives every resource.
pub fn declarations(reader: &Reader, document: Entry) -> Result<Vec<Declaration>> {
    let package = &reader.own.package;
    let file = document
        .file
        .strip_prefix(&package.folder)
        .unwrap_or(document.file);
    let mut all = Vec::new();
    for (section, resource_type) in SECTIONS {
        for entry in document.entries(section)? {
            if entry.child("config")?.yaml.to_data().get("enabled") == Some(&Data::Bool(false)) {
                continue;
            }
            let mut fields = entry.yaml.to_data().as_map().cloned().unwrap_or_default();
            let unique_id = format!("{resource_type}.{}.{}", package.name, entry.name()?);
            let common = [
                ("unique_id", unique_id.as_str().into()),
                ("resource_type", resource_type.into()),
                ("package_name", Data::from(&*package.name)),
                ("original_file_path", file.into()),
                ("description", entry.description().into()),
                ("meta", entry.meta()?.into()),
            ];
            fields.extend(common.map(|(key, value)| (key.to_owned(), value)));
            if section == "metrics" {
                spell_out_metric(&mut fields);
            }
            let owner = Node {
                package: package.name.clone(),
                location: entry.location(),
                ..Node::default()
            };
            let model = entry
                .text("model")?
                .and_then(|call| reader.reference(&owner, call, &owner.location).ok());
            all.push(Declaration {
                section,
                unique_id,
                package: owner.package,
                model: model.map(|(model, _)| model),
                fields,
            });
        }
    }
    Ok(all)
}

/// Gives the short and the omitted forms of a metric's parameters the shape that they have in dbt's manifest.
fn spell_out_metric(metric: &mut Map) {
    let one = |key: &str, value: Data| Data::from(Map::from_iter([(key.to_owned(), value)]));
    let mut parameters = metric
        .get("type_params")
        .and_then(Data::as_map)
        .cloned()
        .unwrap_or_default();
    for key in ["measure", "numerator", "denominator"] {
        let input = parameters.entry(key.to_owned()).or_default();
        if let Data::Str(_) = input {
            *input = one("name", input.clone());
        }
    }
    for key in [
        "expr",
        "window",
        "grain_to_date",
        "cumulative_type_params",
        "conversion_type_params",
    ] {
        parameters.entry(key.to_owned()).or_default();
    }
    metric.insert("type_params".to_owned(), parameters.into());
    let filter = metric.entry("filter".to_owned()).or_default();
    if matches!(filter, Data::Str(_) | Data::List(_)) {
        let filters = filter
            .items()
            .iter()
            .map(|sql| one("where_sql_template", sql.clone()))
            .collect();
        *filter = one("where_filters", Data::List(filters));
    }
}
