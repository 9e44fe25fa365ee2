//! Which nodes differ between two revisions. Only what a change can reach is rendered.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::machinery::Machinery;
use super::pairing::Pairing;
use super::rendered::{self, Rendering};
use super::{Reason, takes_part, written};
use crate::error::Result;
use crate::jinja::Reach;
use crate::project::{Freshness, Hook, Kind, Node, NodeId, Package};
use crate::revision::Revision;

/// Two revisions of a project, loaded under the same target, variables and clock.
pub struct Change<'a> {
    pub base: &'a Revision,
    pub head: &'a Revision,
    pub pairing: Pairing,
    same_context: bool,
    machinery: Machinery<'a>,
}

/// What comparing a node by itself shows.
enum Verdict {
    Same,
    /// It gives the same SQL, but a template that reads `graph` could tell the two apart.
    Redescribed,
    Differs(Reason),
}

impl<'a> Change<'a> {
    pub fn new(base: &'a Revision, head: &'a Revision) -> Self {
        let same_context = base.renderer.same_context(&head.renderer);
        let machinery = if same_context {
            Machinery::default()
        } else {
            Machinery::compare(base, head)
        };
        Self {
            base,
            head,
            pairing: Pairing::new(&base.project, &head.project),
            same_context,
            machinery,
        }
    }

    /// The head's nodes that are new or altered, without their descendants.
    pub fn altered(&self) -> Result<BTreeMap<NodeId, Reason>> {
        let project = &self.head.project;
        let ids: Vec<_> = project
            .nodes()
            .filter(|(_, node)| takes_part(node))
            .map(|(id, _)| id)
            .collect();
        let verdicts: Vec<_> = ids
            .par_iter()
            .map(|id| self.compare(*id))
            .collect::<Result<_>>()?;
        let graph_differs = verdicts
            .iter()
            .any(|verdict| !matches!(verdict, Verdict::Same))
            || self.base.project.declarations != project.declarations
            || self.base.project.nodes().len() != project.nodes().len();
        let altered = ids
            .into_par_iter()
            .zip(verdicts)
            .filter_map(|(id, verdict)| match verdict {
                Verdict::Differs(reason) => Some((id, reason)),
                _ => (self.reads_graph(id)
                    && self.renders_differently(id).unwrap_or(graph_differs))
                .then(|| {
                    (
                        id,
                        Reason::Changed("it reads `graph`, which changed".to_owned()),
                    )
                }),
            });
        Ok(altered.collect())
    }

    /// `None` if that cannot be told without the database.
    pub fn renders_differently(&self, id: NodeId) -> Option<bool> {
        Some(
            Rendering::new(self.base, self.pairing.before(id)?).ok()?
                != Rendering::new(self.head, id).ok()?,
        )
    }

    /// The sources whose freshness settings are new or altered.
    pub fn freshness(&self) -> BTreeMap<NodeId, Reason> {
        let checked = self
            .head
            .project
            .nodes()
            .filter_map(|(id, node)| Some((id, node, freshness_of(node)?)));
        let altered = checked.filter_map(|(id, after, settings)| {
            let Some(before_id) = self.pairing.before(id) else {
                return Some((id, Reason::Added));
            };
            let before = &self.base.project[before_id];
            let query_differs = settings.loaded_at_query.clone().is_some_and(|sql| {
                let query = Hook {
                    sql,
                    transaction: true,
                    location: after.location.clone(),
                };
                self.text_differs(Some((before_id, id)), &after.package, &query)
            });
            let differs = freshness_of(before) != Some(settings)
                || before.relation != after.relation
                || query_differs;
            differs.then(|| (id, Reason::Changed("freshness settings changed".to_owned())))
        });
        altered.collect()
    }

    /// Whether the hooks that run at the start of a run, or those at its end, would do anything else.
    pub fn run_hooks_differ(&self, which: fn(&Package) -> &[Hook]) -> bool {
        let hooks = |revision: &'a Revision| -> Vec<(&str, &Hook)> {
            let packages = revision.project.packages.iter();
            packages
                .flat_map(|package| which(package).iter().map(|hook| (&*package.name, hook)))
                .collect()
        };
        let (before, after) = (hooks(self.base), hooks(self.head));
        before.len() != after.len()
            || before.iter().zip(&after).any(|((_, old), (package, new))| {
                old.sql.trim() != new.sql.trim() || self.text_differs(None, package, new)
            })
    }

    /// Whether a text that both revisions have renders differently.
    fn text_differs(&self, node: Option<(NodeId, NodeId)>, package: &str, text: &Hook) -> bool {
        let reach = |revision| rendered::reach_of_text(revision, package, text);
        if self.same_context || reach(self.base) == reach(self.head) {
            return false;
        }
        let (before, after) = node.unzip();
        let render = |revision, id| rendered::text(revision, id, package, text, false).ok();
        render(self.base, before).is_none_or(|before| Some(before) != render(self.head, after))
    }

    fn compare(&self, id: NodeId) -> Result<Verdict> {
        let Some(before) = self.pairing.before(id) else {
            return Ok(Verdict::Differs(Reason::Added));
        };
        let (before, after) = (&self.base.project[before], &self.head.project[id]);
        // The loader hands both revisions the same node where nothing that it read differs.
        if self.same_context && std::ptr::eq(before, after) && !matches!(after.kind, Kind::Seed) {
            return Ok(Verdict::Same);
        }
        if let Some(how) = written::difference(self.base, before, self.head, after)? {
            return Ok(Verdict::Differs(Reason::Changed(how)));
        }
        let redescribed = written::descriptive_differences(before, after);
        let how = match &after.kind {
            _ if self.same_context && redescribed.is_empty() => None,
            Kind::Source(_) => None,
            // Its overrides can take the model down a branch that no other render takes.
            Kind::UnitTest(test) => {
                test.model
                    .filter(|_| !test.overrides.is_empty())
                    .and_then(|model| {
                        let before = &self.base.project[self.pairing.before(model)?];
                        self.cause(before, &self.head.renderer.reach(&self.head.project[model]))
                    })
            }
            _ => self
                .indirect_difference(id, before, after, &redescribed)
                .or_else(|| self.machinery.cause(after)),
        };
        Ok(match how {
            Some(how) => Verdict::Differs(Reason::Changed(how)),
            None if redescribed.is_empty() && before.details == after.details => Verdict::Same,
            None => Verdict::Redescribed,
        })
    }

    /// How a node differs through what its templates use.
    fn indirect_difference(
        &self,
        id: NodeId,
        before: &Node,
        after: &Node,
        redescribed: &[&str],
    ) -> Option<String> {
        let reach = self.head.renderer.reach(after);
        let cause = self.cause(before, &reach);
        if cause.is_none() && redescribed.is_empty() {
            return None;
        }
        let differs = self.renders_differently(id);
        if differs == Some(false) {
            return None;
        }
        let read = || {
            redescribed
                .iter()
                .find(|word| reads_own(after, &reach, word))
        };
        cause
            .or_else(|| read().map(|word| format!("it reads its own `{word}`, which changed")))
            .or_else(|| differs.map(|_| "rendered SQL changed".to_owned()))
    }

    fn cause(&self, before: &Node, reach: &Reach) -> Option<String> {
        if self.same_context {
            return None;
        }
        rendered::cause(
            &self.base.renderer.reach(before),
            reach,
            self.head.project.name(),
        )
    }

    fn reads_graph(&self, id: NodeId) -> bool {
        let node = &self.head.project[id];
        !matches!(node.kind, Kind::Source(_) | Kind::UnitTest(_))
            && self.head.renderer.reads_graph(node)
    }
}

/// Whether a template that cannot be rendered here may read this part of its node's description.
fn reads_own(node: &Node, reach: &Reach, word: &str) -> bool {
    let uses = match word {
        "meta" | "tags" => vec![
            format!(".{word}"),
            format!("'{word}'"),
            format!("\"{word}\""),
        ],
        "config" => return false,
        _ => vec![
            format!("model.{word}"),
            format!("model['{word}']"),
            format!("model.get('{word}'"),
        ],
    };
    reach
        .macros
        .values()
        .chain([&node.code])
        .any(|text| uses.iter().any(|used| text.contains(used)))
}

pub fn freshness_of(node: &Node) -> Option<&Freshness> {
    node.source()?.freshness.as_ref()
}
