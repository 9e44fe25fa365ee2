//! Which nodes name the schema that they are built in, and so may read its other relations without `ref`.

use super::Renderer;
use crate::project::Node;

const SPELLINGS: [&str; 5] = [
    "target.schema",
    "this.schema",
    "target['schema']",
    "{{ schema ",
    "{{schema}}",
];

fn names_schema(text: &str) -> bool {
    SPELLINGS.iter().any(|spelling| text.contains(spelling))
}

impl Renderer {
    /// Whether the node's templates, or a macro of the root project that they could call, name `target.schema` or
    /// `this.schema`. A package's macros are told by their callers where to look.
    pub fn names_own_schema(&self, node: &Node) -> bool {
        let mut arguments = node
            .generic_test()
            .into_iter()
            .flat_map(|test| test.arguments.values());
        if names_schema(&node.code)
            || node.all_hooks().any(|hook| names_schema(&hook.sql))
            || arguments.any(|argument| names_schema(&argument.to_string()))
        {
            return true;
        }
        let naming = self
            .schema_macros
            .get_or_init(|| self.macros_that_name_schema());
        !naming.is_empty()
            && self
                .reach_by_name(node)
                .macros
                .keys()
                .any(|name| naming.contains(name))
    }

    /// Each as `package.macro`. Nearly every project has a `generate_schema_name`, which reads no relation.
    fn macros_that_name_schema(&self) -> Vec<String> {
        let own = self
            .macros
            .namespace(&self.root().name)
            .into_iter()
            .flat_map(|namespace| namespace.written());
        own.filter(|definition| {
            !definition.name.contains("generate_schema_name") && names_schema(&definition.source)
        })
        .map(|definition| format!("{}.{}", definition.package, definition.name))
        .collect()
    }
}
