//! What the native engine can build.

use crate::data::Data;
use crate::error::{Error, ErrorKind};
use crate::project::{Kind, NodeId};
use crate::revision::Revision;

const MATERIALIZATIONS: [&str; 7] = [
    "view",
    "table",
    "incremental",
    "materialized_view",
    "ephemeral",
    "seed",
    "snapshot",
];

/// Why only dbt can build or judge this node, if that is so. `incremental_pass` is as in [`super::Build`].
pub fn unsupported(revision: &Revision, id: NodeId, incremental_pass: bool) -> Option<Error> {
    let node = &revision.project[id];
    let materialized = node.materialized();
    let custom = |key, built_in: &[&str]| {
        node.config
            .get(key)
            .and_then(Data::as_str)
            .filter(|name| !built_in.contains(name))
    };
    let what = match &node.kind {
        Kind::Function(_) => "is a user-defined function".to_owned(),
        Kind::Model(model) if model.python => "is a Python model".to_owned(),
        Kind::Model(_) | Kind::Seed | Kind::Snapshot
            if !MATERIALIZATIONS.contains(&materialized)
                || revision
                    .renderer
                    .overrides(&format!("materialization_{materialized}")) =>
        {
            format!("has the custom materialization `{materialized}`")
        }
        Kind::Model(_) if materialized == "incremental" && incremental_pass => {
            let built_in = [
                "",
                "default",
                "append",
                "delete+insert",
                "merge",
                "microbatch",
                "insert_overwrite",
            ];
            format!(
                "has the custom incremental strategy `{}`",
                custom("incremental_strategy", &built_in)?
            )
        }
        Kind::Snapshot => {
            format!(
                "has the custom snapshot strategy `{}`",
                custom("strategy", &["timestamp", "check"])?
            )
        }
        Kind::SingularTest | Kind::GenericTest(_)
            if revision.renderer.overrides("materialization_test") =>
        {
            "has the project's own `test` materialization".to_owned()
        }
        Kind::UnitTest(_) if revision.renderer.overrides("materialization_unit") => {
            "has the project's own `unit` materialization".to_owned()
        }
        _ => return None,
    };
    let verb = if node.is_test() { "run" } else { "build" };
    let error = Error::new(format!(
        "`{}` {what}, which only dbt can {verb}",
        node.label()
    ));
    Some(
        error
            .of_kind(ErrorKind::NeedsDbt)
            .at(&node.location)
            .help("run with `--engine dbt`, or leave it out with `--exclude`"),
    )
}
