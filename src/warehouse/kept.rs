//! The stable schemas of a pull request, which a BI tool can be pointed at.
//!
//! A run always builds in schemas of its own, and takes the stable names only when it has finished. So no run reads
//! what an earlier one kept, and two at once stay out of each other's way.

use std::fmt;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use crate::error::Result;
use crate::project::LONGEST_NAME;

/// Leaves room for the names of custom schemas.
const LONGEST_MAIN_NAME: usize = 44;

/// What a warehouse does with a pull request's schemas.
pub trait KeptSchemas {
    /// Puts what was built of the head under the stable names, in place of what an earlier run kept, and returns
    /// those names. It ends the run's use of its schemas even if it fails.
    fn keep_as(&self, name: &KeptName, started_at: jiff::Timestamp) -> Result<Vec<String>>;

    /// Drops what was kept under this name, and returns the schemas' names.
    fn drop_kept(&self, name: &KeptName) -> Result<Vec<String>>;
}

/// `rowcall_pr12_shop`. A custom schema follows it after two underscores, which the name itself never holds.
pub struct KeptName(String);

impl KeptName {
    pub fn new(pull_request: u64, project: &str) -> Self {
        let project = project.to_ascii_lowercase();
        let words = project.split(|letter: char| !letter.is_ascii_alphanumeric());
        let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
        let name = format!("rowcall_pr{pull_request}_{}", words.join("_"));
        Self(shortened(name, LONGEST_MAIN_NAME))
    }

    /// The stable name of a scratch schema, if that is the head's. `main` is the head's main schema.
    pub fn of_scratch(&self, schema: &str, main: &str) -> Option<String> {
        let (start, rest) = schema.split_at_checked(main.len())?;
        if !start.eq_ignore_ascii_case(main) {
            return None;
        }
        if rest.is_empty() {
            return Some(self.0.clone());
        }
        let custom = rest.strip_prefix('_')?;
        Some(shortened(format!("{self}__{custom}"), LONGEST_NAME))
    }

    /// Whether a schema has one of the stable names, in any letter case.
    pub fn includes(&self, schema: &str) -> bool {
        let schema = schema.to_ascii_lowercase();
        schema == self.0 || schema.starts_with(&format!("{self}__"))
    }
}

impl fmt::Display for KeptName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// Eight hexadecimal digits that stand for a name.
pub fn digest(name: &str) -> String {
    format!("{:08x}", FxBuildHasher.hash_one(name) as u32)
}

fn shortened(mut name: String, longest: usize) -> String {
    if name.len() > longest {
        let digest = digest(&name);
        name.truncate(name.floor_char_boundary(longest - digest.len()));
        name += &digest;
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_heads_schemas_get_stable_names() {
        let name = KeptName::new(12, "Shop");
        for (schema, stable) in [
            ("rowcall_ab", Some("rowcall_pr12_shop")),
            ("ROWCALL_AB_marts", Some("rowcall_pr12_shop__marts")),
            ("rowcall_abb", None),
            ("rowcall_abb_marts", None),
        ] {
            assert_eq!(name.of_scratch(schema, "rowcall_ab").as_deref(), stable);
        }
    }

    #[test]
    fn no_name_includes_another_projects() {
        let long = "a".repeat(70);
        let projects = ["shop", "shop__eu", &long, &format!("{long}b")];
        for (index, project) in projects.iter().enumerate() {
            let schema = KeptName::new(1, project).of_scratch(&format!("r_{long}"), "r");
            let schema = schema.unwrap();
            assert!(schema.len() <= LONGEST_NAME);
            for (other_index, other) in projects.iter().enumerate() {
                let included = KeptName::new(1, other).includes(&schema);
                assert_eq!(included, index == other_index, "{schema}");
            }
        }
    }
}
