//! What a node's templates could use, found by reading them rather than by running them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use super::generic_test::as_template;
use super::{Renderer, builtin};
use crate::data::Data;
use crate::jinja::{Call, Macro, Mentions, has_jinja};
use crate::project::{Kind, Node};

/// Everything that a node's templates could use, whichever branches run.
#[derive(Debug, Default, PartialEq)]
pub struct Reach {
    /// `package.macro` to that macro's source.
    pub macros: BTreeMap<String, Arc<str>>,
    /// Each var that it names, with its value; every var if a name is computed.
    pub vars: BTreeMap<String, Option<Data>>,
    /// Context members that it names, of `graph`, `target` and `execute`.
    pub context: BTreeSet<&'static str>,
}

impl Renderer {
    pub fn reach(&self, node: &Node) -> Reach {
        let (reach, seen, pending) = Default::default();
        let mut search = Search {
            renderer: self,
            node,
            reach,
            seen,
            pending,
        };
        each_template(node, &mut |text| search.read_text(text));
        search.pending.extend(
            node.generic_test()
                .and_then(|test| self.test_macro(test, &node.package).ok()),
        );
        search
            .pending
            .extend(self.macros.materialization(node.materialized()));
        while let Some(definition) = search.pending.pop() {
            search.read_macro(definition);
        }
        search.reach
    }

    /// The unique ids of the macros that a node's own templates name, and of a generic test's.
    pub(super) fn macros_named_by(&self, node: &Node) -> Vec<String> {
        let mut found = Vec::from_iter(
            node.generic_test()
                .and_then(|test| self.test_macro(test, &node.package).ok()),
        );
        each_template(node, &mut |text| {
            let Some(Ok(template)) =
                has_jinja(text).then(|| self.templates.parse(text, &node.location))
            else {
                return;
            };
            found.extend(template.mentions().calls.iter().filter_map(|call| {
                match call.name.split_once('.') {
                    Some((package, name)) => self.macros.namespace(package)?.get(name),
                    None => self.macros.find(&call.name, &node.package),
                }
            }));
        });
        let ids = found.iter().map(|found| {
            // A built-in macro is written under its dispatched name, and known to projects by its public one.
            let public = found
                .name
                .split_once("__")
                .filter(|_| builtin::is_built_in(&found.location));
            format!(
                "macro.{}.{}",
                found.package,
                public.map_or(&*found.name, |(_, name)| name)
            )
        });
        ids.collect::<IndexSet<_>>().into_iter().collect()
    }

    /// Whether its `reach` has `graph`. Where the word stands nowhere, that takes no search.
    pub fn reads_graph(&self, node: &Node) -> bool {
        let mut possible = *self.names_graph.get_or_init(|| {
            let mut macros = self
                .macros
                .namespaces()
                .flat_map(|(_, namespace)| namespace.written());
            let mut vars = self
                .packages
                .iter()
                .map(|package| &package.vars)
                .chain([&self.invocation.vars])
                .flatten();
            macros.any(|definition| definition.source.contains("graph"))
                || vars.any(|(_, value)| value.to_string().contains("graph"))
        });
        each_template(node, &mut |text| possible |= text.contains("graph"));
        possible && self.reach(node).context.contains("graph")
    }
}

fn each_template(node: &Node, visit: &mut impl FnMut(&str)) {
    visit(&node.code);
    node.all_hooks().for_each(|hook| visit(&hook.sql));
    match &node.kind {
        Kind::GenericTest(test) => test
            .arguments
            .values()
            .for_each(|argument| each_in_argument(argument, visit)),
        Kind::Source(source) => source
            .freshness
            .iter()
            .flat_map(|rule| &rule.loaded_at_query)
            .for_each(|sql| visit(sql)),
        _ => {}
    }
}

fn each_in_argument(argument: &Data, visit: &mut impl FnMut(&str)) {
    match argument {
        Data::Str(text) => visit(&as_template(text)),
        Data::List(items) => items.iter().for_each(|item| each_in_argument(item, visit)),
        Data::Map(map) => map
            .values()
            .for_each(|value| each_in_argument(value, visit)),
        _ => {}
    }
}

struct Search<'a> {
    renderer: &'a Renderer,
    node: &'a Node,
    reach: Reach,
    seen: FxHashSet<*const Macro>,
    pending: Vec<&'a Arc<Macro>>,
}

impl Search<'_> {
    /// A text that does not parse reaches nothing: rendering it reports the fault.
    fn read_text(&mut self, text: &str) {
        if has_jinja(text)
            && let Ok(template) = self.renderer.templates.parse(text, &self.node.location)
        {
            self.follow(template.mentions());
        }
    }

    fn read_macro(&mut self, definition: &Arc<Macro>) {
        if !self.seen.insert(Arc::as_ptr(definition)) {
            return;
        }
        if !builtin::is_built_in(&definition.location) {
            self.reach.macros.insert(
                format!("{}.{}", definition.package, definition.name),
                definition.source.clone(),
            );
        }
        if let Ok(mentions) = definition.mentions() {
            self.follow(mentions);
        }
    }

    fn follow(&mut self, mentions: &Mentions) {
        for name in &mentions.names {
            self.follow_name(name);
        }
        let mut reads_a_named_var = false;
        for call in &mentions.calls {
            match call.name.strip_prefix("builtins.").unwrap_or(&call.name) {
                "adapter.dispatch" => self.follow_dispatch(call),
                "var" | "var.has_var" => {
                    reads_a_named_var = true;
                    self.follow_var(argument(call, 0, "var_name").flatten());
                }
                _ => {}
            }
        }
        if mentions.names.contains("var") && !reads_a_named_var {
            self.follow_var(None);
        }
    }

    fn follow_name(&mut self, name: &str) {
        let (macros, package) = (&self.renderer.macros, &self.node.package);
        let mut parts = name.split('.');
        let (first, second) = (parts.next().unwrap_or_default(), parts.next());
        self.reach.context.extend(
            ["graph", "target", "execute"]
                .into_iter()
                .find(|member| *member == first),
        );
        self.pending.extend(macros.find(first, package));
        match (first, macros.namespace(first)) {
            // Some of the adapter's methods run the macro of the same name.
            ("adapter", _) => self
                .pending
                .extend(second.and_then(|method| macros.find(method, package))),
            // These find their macros and vars by names that are computed.
            ("context" | "render", _) => {
                self.pending.extend(
                    macros
                        .namespaces()
                        .flat_map(|(_, namespace)| namespace.written()),
                );
                self.follow_var(None);
            }
            (_, Some(namespace)) => match second {
                None | Some("get" | "values" | "items") => self.pending.extend(namespace.written()),
                Some(name) => self.pending.extend(namespace.get(name)),
            },
            _ => {}
        }
    }

    fn follow_dispatch(&mut self, call: &Call) {
        let macros = &self.renderer.macros;
        match (
            argument(call, 0, "macro_name").flatten(),
            argument(call, 1, "macro_namespace"),
        ) {
            (Some(name), namespace @ (None | Some(Some(_)))) => {
                self.pending.extend(
                    macros
                        .dispatch(name, namespace.flatten(), &self.node.package)
                        .ok(),
                );
            }
            (name, _) => {
                let could_be = |found: &&Arc<Macro>| {
                    found
                        .name
                        .split_once("__")
                        .is_some_and(|(_, own)| name.is_none_or(|name| name == own))
                };
                self.pending.extend(
                    macros
                        .namespaces()
                        .flat_map(|(_, namespace)| namespace.written())
                        .filter(could_be),
                );
            }
        }
    }

    /// One var, or every var.
    fn follow_var(&mut self, name: Option<&str>) {
        let (renderer, package) = (self.renderer, &*self.node.package);
        for name in name.map_or_else(|| renderer.var_names(package), |name| [name].into()) {
            if !self.reach.vars.contains_key(name) {
                let value = renderer.var(name, package);
                self.reach.vars.insert(name.to_owned(), value.cloned());
                self.read_text(value.and_then(Data::as_str).unwrap_or_default());
            }
        }
    }
}

/// An argument if it is given, with its text if it is a literal.
fn argument<'a>(call: &'a Call, position: usize, keyword: &str) -> Option<Option<&'a str>> {
    let by_keyword = || {
        call.keyword
            .iter()
            .find(|(name, _)| name == keyword)
            .map(|(_, text)| text)
    };
    call.positional
        .get(position)
        .or_else(by_keyword)
        .map(Option::as_deref)
}
