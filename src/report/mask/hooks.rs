//! What a revision's hooks write into tables, beside what the models' own SQL puts there.
//!
//! Any hook can write to any table, so all of them are read, once, when masking first asks.

use rustc_hash::{FxHashMap, FxHashSet};

use super::models::Models;
use super::names::{identifiers, lists};
use crate::jinja::Compile;
use crate::lineage::{self, TableName, Write};
use crate::project::{Hook, NodeId};

#[derive(Default)]
pub struct Hooks {
    /// By the table's identifier, in lower case.
    writes: FxHashMap<String, Vec<Write>>,
    /// The words that may name a table which a hook fills in a way that cannot be traced.
    named_by_untraced: FxHashSet<String>,
    /// Nodes with a hook that does something unknown, such as calling a procedure.
    opaque: FxHashSet<NodeId>,
}

impl Hooks {
    pub fn read(models: &Models) -> Self {
        let mut hooks = Self::default();
        for (id, node) in models.project().nodes() {
            for hook in node.all_hooks() {
                hooks.add(models, Some(id), &node.package, &hook);
            }
        }
        for package in &models.project().packages {
            for hook in package.on_run_start.iter().chain(&package.on_run_end) {
                hooks.add(models, None, &package.name, hook);
            }
        }
        hooks
    }

    fn add(&mut self, models: &Models, owner: Option<NodeId>, package: &str, hook: &Hook) {
        let rendered = models.revision.offline(|renderer, how| {
            let branches = owner.map_or(&[false][..], |id| how.project[id].branches());
            let render = |&incremental: &bool| {
                let how = Compile { incremental, ..how };
                renderer.compile_text(owner, package, &hook.sql, &hook.location, how)
            };
            branches.iter().map(render).collect::<Result<Vec<_>, _>>()
        });
        let scripts = match rendered {
            Ok(scripts) => scripts,
            Err(error) => {
                tracing::debug!("masking cannot render a hook: {}", error.message);
                let own_name = owner.map(|id| models.table_name(id).to_string());
                let text = hook.sql.replace("this", &own_name.unwrap_or_default());
                return self.add_untraced(owner, &text);
            }
        };
        for script in scripts {
            match lineage::writes(&script, models.adapter(), models) {
                Ok(writes) => {
                    for write in writes {
                        let key = write.table.identifier().to_lowercase();
                        self.writes.entry(key).or_default().push(write);
                    }
                }
                Err(unknown) => {
                    tracing::debug!("masking cannot trace a hook: {unknown}");
                    self.add_untraced(owner, &script);
                }
            }
        }
    }

    fn add_untraced(&mut self, owner: Option<NodeId>, text: &str) {
        const BEFORE_A_TARGET: &str = "copy insert merge rename swap table update";
        const AFTER_A_TARGET: &str = "from select set using values";
        self.opaque.extend(owner);
        let stores = "copy generated insert merge rename swap update";
        if !identifiers(text).any(|word| lists(stores, word)) {
            return;
        }
        // In SQL that is put together at run time, the name can stand anywhere.
        let is_dynamic = identifiers(text).any(|word| lists("exec execute", word));
        let mut is_in_target = false;
        for word in identifiers(text) {
            is_in_target |= lists(BEFORE_A_TARGET, word);
            is_in_target &= !lists(AFTER_A_TARGET, word);
            if is_in_target || is_dynamic {
                self.named_by_untraced.insert(word.to_lowercase());
            }
        }
    }

    pub fn writes_to<'h>(&'h self, table: &'h TableName) -> impl Iterator<Item = &'h Write> {
        let writes = self.writes.get(&table.identifier().to_lowercase());
        writes.into_iter().flatten().filter(|write| {
            let mut parts = (write.table.parts().iter().rev()).zip(table.parts().iter().rev());
            parts.all(|(one, other)| one.eq_ignore_ascii_case(other))
        })
    }

    /// Whether a hook may store anything in any column of the table.
    pub fn may_fill(&self, table: &TableName) -> bool {
        (self.named_by_untraced).contains(&table.identifier().to_lowercase())
    }

    pub fn is_opaque(&self, id: NodeId) -> bool {
        self.opaque.contains(&id)
    }
}
