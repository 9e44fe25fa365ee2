//! What a node's templates could use, found by reading them rather than by running them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::generic_test::is_bare_call;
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
        let mut search =
            Search { renderer: self, node, reach: Reach::default(), seen: FxHashSet::default(), pending: Vec::new() };
        search.read_text(&node.code);
        for hook in node.hooks("pre-hook").chain(node.hooks("post-hook")) {
            search.read_text(&hook.sql);
        }
        match &node.kind {
            Kind::GenericTest(test) => {
                test.arguments.values().for_each(|argument| search.read_data(argument));
                search.pending.extend(self.test_macro(test, &node.package).ok());
            }
            Kind::Source(source) => {
                source.freshness.iter().flat_map(|rule| &rule.loaded_at_query).for_each(|sql| search.read_text(sql));
            }
            _ => {}
        }
        while let Some(definition) = search.pending.pop() {
            search.read_macro(definition);
        }
        search.reach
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

    fn read_data(&mut self, data: &Data) {
        match data {
            Data::Str(text) if is_bare_call(text) => self.read_text(&format!("{{{{ {text} }}}}")),
            Data::Str(text) => self.read_text(text),
            Data::List(items) => items.iter().for_each(|item| self.read_data(item)),
            Data::Map(map) => map.values().for_each(|value| self.read_data(value)),
            _ => {}
        }
    }

    fn read_macro(&mut self, definition: &Arc<Macro>) {
        if !self.seen.insert(Arc::as_ptr(definition)) {
            return;
        }
        if !builtin::is_built_in(&definition.location) {
            self.reach.macros.insert(format!("{}.{}", definition.package, definition.name), definition.source.clone());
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
        self.reach.context.extend(["graph", "target", "execute"].into_iter().find(|member| *member == first));
        self.pending.extend(macros.find(first, package));
        match (first, macros.namespace(first)) {
            // Some of the adapter's methods run the macro of the same name.
            ("adapter", _) => self.pending.extend(second.and_then(|method| macros.find(method, package))),
            // These find their macros and vars by names that are computed.
            ("context" | "render", _) => {
                self.pending.extend(macros.namespaces().flat_map(|(_, namespace)| namespace.written()));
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
        match (argument(call, 0, "macro_name").flatten(), argument(call, 1, "macro_namespace")) {
            (Some(name), namespace @ (None | Some(Some(_)))) => {
                self.pending.extend(macros.dispatch(name, namespace.flatten(), &self.node.package).ok());
            }
            (name, _) => {
                let could_be = |found: &&Arc<Macro>| {
                    found.name.split_once("__").is_some_and(|(_, own)| name.is_none_or(|name| name == own))
                };
                self.pending
                    .extend(macros.namespaces().flat_map(|(_, namespace)| namespace.written()).filter(could_be));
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
    let by_keyword = || call.keyword.iter().find(|(name, _)| name == keyword).map(|(_, text)| text);
    call.positional.get(position).or_else(by_keyword).map(Option::as_deref)
}
