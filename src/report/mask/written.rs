//! The words of a whole project, for text that belongs to no one node.

use rustc_hash::FxHashSet;

use super::names::identifiers;
use crate::project::Project;

/// Every word of the project's SQL, names and run hooks, in lower case. No row is their source.
pub fn words_of_project(project: &Project) -> FxHashSet<String> {
    let mut words = FxHashSet::default();
    let mut add = |text: &str| words.extend(identifiers(text).map(str::to_lowercase));
    for (_, node) in project.nodes() {
        add(&node.code);
        add(&node.name);
        if let Some(relation) = &node.relation {
            add(&relation.to_string());
        }
        for column in &node.columns {
            add(&column.name);
        }
    }
    for package in &project.packages {
        for hook in package.on_run_start.iter().chain(&package.on_run_end) {
            add(&hook.sql);
        }
    }
    words
}
