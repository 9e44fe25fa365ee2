//! package-lock.yml, which pins a listing and all that it brings.

use sha1::{Digest, Sha1};

use super::listing::{Listed, Origin};
use crate::data::{Data, Map};
use crate::error::Result;
use crate::files::Files;
use crate::jinja::{JsonStyle, Value};
use crate::load::early::Settings;
use crate::yaml;

pub const LOCK_FILE: &str = "package-lock.yml";

/// The pinned entries. As in dbt, a lock that was made for another listing pins nothing.
pub fn read(files: &Files, listing: &[Listed], vars: &Map) -> Result<Vec<Listed>> {
    let Some(text) = files.text(LOCK_FILE)? else {
        return Ok(Vec::new());
    };
    let lock = yaml::parse(&text, LOCK_FILE)?;
    let settings = Settings {
        file: LOCK_FILE,
        vars,
    };
    if settings
        .text(&lock, "sha1_hash")?
        .is_none_or(|hash| Some(hash) != fingerprint(listing).ok())
    {
        return Ok(Vec::new());
    }
    lock.get("packages")
        .into_iter()
        .flat_map(yaml::Yaml::items)
        .map(|entry| Listed::read(entry, &settings))
        .collect()
}

/// The hash by which dbt knows a listing: of each entry with its defaults, as Python writes it in JSON.
fn fingerprint(listing: &[Listed]) -> Result<String> {
    let json = |listed| {
        Value::from(&with_defaults(listed)).to_json(JsonStyle {
            sort_keys: true,
            indent: None,
        })
    };
    let mut entries = listing.iter().map(json).collect::<Result<Vec<_>>>()?;
    entries.sort_unstable();
    Ok(hex::encode(Sha1::digest(entries.join("\n"))))
}

fn with_defaults(listed: &Listed) -> Data {
    let keys: &[&str] = match listed.origin {
        Origin::Hub { .. } => &["package", "version", "install_prerelease"],
        Origin::Git { .. } => &["git", "revision", "subdirectory", "warn-unpinned"],
        Origin::Private => &[
            "private",
            "provider",
            "revision",
            "subdirectory",
            "warn-unpinned",
        ],
        Origin::Tarball { .. } => &["tarball"],
        Origin::Local { .. } => &["local"],
    };
    let default = |key: &str| {
        if key == "install_prerelease" {
            Data::Bool(false)
        } else {
            Data::Null
        }
    };
    let value = |key: &str| {
        listed
            .rendered
            .get(key)
            .cloned()
            .unwrap_or_else(|| default(key))
    };
    let mut entry: Map = keys
        .iter()
        .map(|key| (key.to_string(), value(key)))
        .collect();
    entry.extend(
        listed
            .name
            .clone()
            .map(|name| ("name".to_owned(), name.into())),
    );
    entry.insert("unrendered".to_owned(), listed.written.clone());
    entry.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fingerprint_is_the_one_that_dbt_writes() {
        let listing = "[{git: 'https://example.com/a.git', revision: 1.0}, {local: ../b},
            {tarball: 'https://example.com/c', name: c}, {git: d, subdirectory: e, warn-unpinned: false}]";
        let settings = Settings {
            file: "packages.yml",
            vars: &Map::default(),
        };
        let entries = yaml::parse(listing, settings.file).unwrap();
        let listing: Vec<_> = entries
            .items()
            .iter()
            .map(|entry| Listed::read(entry, &settings).unwrap())
            .collect();
        assert_eq!(
            fingerprint(&listing).unwrap(),
            "4ed9e5805f95e52ec8574f1acb099b89c59516ad"
        );
    }
}
