//! dbt's node selection.

mod method;
mod pattern;
mod syntax;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use super::Reason;
use crate::error::{Error, Result};
use crate::project::{Kind, NodeId, Project};
use method::Method;
use syntax::{Criterion, Expression, Indirect, Parser};

type Nodes = BTreeSet<NodeId>;

/// dbt's selection options, as typed.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub select: Vec<String>,
    pub exclude: Vec<String>,
    pub selector: Option<String>,
    /// `eager` (the default), `cautious`, `buildable` or `empty`.
    pub indirect: Option<String>,
}

pub struct Selected {
    pub nodes: Nodes,
    /// What the selection rules out, as against what it only does not ask for.
    pub excluded: Nodes,
}

impl Selection {
    pub fn is_empty(&self) -> bool {
        self.select.is_empty() && self.exclude.is_empty() && self.selector.is_none()
    }

    /// What the selection matches, or `None` if nothing narrows the run. `changes` gives `state:` its meaning.
    pub(super) fn apply(
        &self,
        project: &Project,
        changes: Option<&BTreeMap<NodeId, Reason>>,
    ) -> Result<Option<Selected>> {
        let indirect = self
            .indirect
            .as_deref()
            .map(Indirect::parse)
            .transpose()?
            .unwrap_or_default();
        let parser = Parser::new(&project.selectors, indirect);
        let is_typed = !self.select.is_empty() || !self.exclude.is_empty();
        let name = match self.selector.as_deref() {
            Some(_) if is_typed => {
                return Err(
                    Error::new("--selector cannot be combined with --select or --exclude")
                        .help("write --select selector:NAME to build on a named selector"),
                );
            }
            None if !is_typed => parser.default_name()?,
            name => name,
        };
        let expression = match name {
            Some(name) => parser.named(name, 0)?,
            None if is_typed => {
                let kept = if self.select.is_empty() {
                    Expression::Everything
                } else {
                    parser.typed(&self.select)?
                };
                Expression::Difference(Box::new([kept, parser.typed(&self.exclude)?]))
            }
            None => return Ok(None),
        };

        let mut search = Search {
            project,
            changes,
            excluded: Nodes::new(),
            uses_state: false,
        };
        let mut nodes = search.evaluate(&expression)?.direct;
        nodes.retain(|id| super::takes_part(&project[*id]));
        if nodes.is_empty() && !search.uses_state {
            let what = name.map_or("the selection".to_owned(), |name| {
                format!("the selector `{name}`")
            });
            return Err(
                Error::new(format!("{what} leaves nothing to build or test"))
                    .help("widen it; a `+` before a name adds what that node reads"),
            );
        }
        Ok(Some(Selected {
            nodes,
            excluded: search.excluded,
        }))
    }
}

#[derive(Default)]
struct Matches {
    direct: Nodes,
    /// Those, and the tests that read some of them and would join them if their other parents did.
    possible: Nodes,
}

struct Search<'a> {
    project: &'a Project,
    changes: Option<&'a BTreeMap<NodeId, Reason>>,
    excluded: Nodes,
    /// What `state:` matches depends on the change, so it is no mistake if that is nothing.
    uses_state: bool,
}

impl Search<'_> {
    fn evaluate(&mut self, expression: &Expression) -> Result<Matches> {
        match expression {
            Expression::Everything => {
                let all: Nodes = self.project.nodes().map(|(id, _)| id).collect();
                Ok(Matches {
                    direct: all.clone(),
                    possible: all,
                })
            }
            Expression::Criterion(criterion) => self.criterion(criterion),
            Expression::Union(parts, indirect) => {
                self.combine(parts, *indirect, |one, other| one | other)
            }
            Expression::Intersection(parts, indirect) => {
                self.combine(parts, *indirect, |one, other| one & other)
            }
            Expression::Difference(parts) => {
                let (kept, removed) = (self.evaluate(&parts[0])?, self.evaluate(&parts[1])?);
                self.excluded.extend(&removed.direct);
                Ok(Matches {
                    direct: &kept.direct - &removed.direct,
                    possible: &kept.possible - &removed.possible,
                })
            }
            Expression::Typed(word, inner) => {
                let used_state = std::mem::take(&mut self.uses_state);
                let matches = self.evaluate(inner)?;
                if matches.direct.is_empty() && !self.uses_state {
                    return Err(self.no_match(word));
                }
                self.uses_state |= used_state;
                Ok(matches)
            }
        }
    }

    fn criterion(&mut self, criterion: &Criterion) -> Result<Matches> {
        let project = self.project;
        self.uses_state |= matches!(criterion.method, Method::State(_));
        let found = criterion.method.search(project, self.changes)?;
        let mut direct = generations(&found, criterion.parents, |id| &project[id].parents);
        direct.extend(generations(&found, criterion.children, |id| {
            project.children(id)
        }));
        if criterion.childrens_parents {
            direct.extend(project.ancestors(project.descendants(found)));
        }
        let mut matches = Matches {
            possible: direct.clone(),
            direct,
        };
        if criterion.indirect == Indirect::Empty {
            return Ok(matches);
        }
        let children = matches.direct.iter().flat_map(|id| project.children(*id));
        matches
            .possible
            .extend(children.filter(|id| project[**id].is_test()));
        if criterion.indirect == Indirect::Eager {
            matches.direct.clone_from(&matches.possible);
        }
        self.admit_tests(&mut matches, criterion.indirect);
        Ok(matches)
    }

    fn combine(
        &mut self,
        parts: &[Expression],
        indirect: Indirect,
        by: fn(&Nodes, &Nodes) -> Nodes,
    ) -> Result<Matches> {
        let parts = parts
            .iter()
            .map(|part| self.evaluate(part))
            .collect::<Result<Vec<_>>>()?;
        let combined = parts.into_iter().reduce(|one, other| Matches {
            direct: by(&one.direct, &other.direct),
            possible: by(&one.possible, &other.possible),
        });
        let mut matches = combined.unwrap_or_default();
        self.admit_tests(&mut matches, indirect);
        Ok(matches)
    }

    /// Takes in the possible tests that have all the parents which a cautious or buildable selection asks for.
    fn admit_tests(&self, matches: &mut Matches, indirect: Indirect) {
        let project = self.project;
        let present = match indirect {
            Indirect::Eager | Indirect::Empty => return,
            Indirect::Cautious => matches.direct.clone(),
            Indirect::Buildable => {
                let sources = project
                    .nodes()
                    .filter(|(_, node)| matches!(node.kind, Kind::Source(_)))
                    .map(|(id, _)| id);
                project
                    .ancestors(matches.direct.iter().copied())
                    .into_iter()
                    .chain(sources)
                    .collect()
            }
        };
        let is_ready = |id: &&NodeId| {
            project[**id]
                .parents
                .iter()
                .all(|parent| present.contains(parent))
        };
        matches
            .direct
            .extend(matches.possible.iter().filter(is_ready));
    }

    fn no_match(&self, word: &str) -> Error {
        let value = word
            .rsplit(':')
            .next()
            .unwrap_or(word)
            .trim_matches(['+', '@']);
        let problem = Error::new(format!("the selector `{word}` matches nothing"));
        if self.project.disabled.iter().any(|node| node.name == value) {
            return problem.help(format!("`{value}` is disabled"));
        }
        let nodes = self.project.nodes().map(|(_, node)| node);
        let known = nodes
            .flat_map(|node| node.tags.iter().chain(&node.fqn))
            .map(String::as_str);
        problem.suggest(
            value,
            known.filter(|name| *name != value),
            "`rowcall plan --all` lists what there is",
        )
    }
}

/// `start` and its relatives up to `count` steps away.
fn generations<'a>(start: &Nodes, count: usize, next: impl Fn(NodeId) -> &'a [NodeId]) -> Nodes {
    let mut all = start.clone();
    let mut latest: Vec<NodeId> = start.iter().copied().collect();
    for _ in 0..count {
        latest = latest
            .into_iter()
            .flat_map(&next)
            .copied()
            .filter(|id| all.insert(*id))
            .collect();
        if latest.is_empty() {
            break;
        }
    }
    all
}
