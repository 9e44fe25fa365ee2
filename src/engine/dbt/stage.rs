//! Has dbt build and test one plan in one copy.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use serde_json::{Value as Json, json};

use super::artifacts::{self, Ran, read_json};
use super::errands::{self, Schema};
use super::hooks;
use super::layout::{Layout, Place};
use super::program::{self, Dbt};
use super::replica::Replica;
use crate::data::Data;
use crate::error::{Error, Result};
use crate::job::Options;
use crate::outcome::{NodeResult, Status};
use crate::plan::verdict::Verdict;
use crate::plan::{self, Plan};
use crate::project::{Node, NodeId, Project, Relation};

pub struct Stage<'a, 'l> {
    pub dbt: &'l Dbt,
    pub copy: &'l Replica,
    pub options: &'l Options,
    pub layout: &'l mut Layout<'a>,
}

impl<'a> Stage<'a, '_> {
    fn project(&self) -> &'a Project {
        &self.layout.revision.project
    }

    /// Places the plan's relations, refuses any that dbt would write outside scratch, and gives the schemas to drop.
    pub fn place(
        &mut self,
        plan: &Plan,
        standing: impl Fn(NodeId) -> Option<Place>,
    ) -> Result<BTreeSet<Schema>> {
        let mut schemas = BTreeSet::new();
        for &id in plan.builds.keys().chain(&plan.tests) {
            let node = &self.project()[id];
            let entry = self.copy.entry(&node.unique_id);
            // A data test has a relation only if it stores its failures, and a unit test works beside its model.
            if node.is_test() && !entry["relation_name"].is_string() {
                continue;
            }
            let schema = entry["schema"].as_str().unwrap_or_default().to_owned();
            if !schema.starts_with(&self.copy.prefix) {
                return Err(Error::new(format!(
                    "dbt would write `{}` to the schema `{schema}`, outside scratch",
                    node.label()
                ))
                .at(&node.location)
                .help(
                    "set its `schema` in place of `target_schema`, or leave it out with --exclude",
                ));
            }
            if let Some(setting) = past_the_schema(&entry["config"]) {
                let label = node.label();
                return Err(Error::new(format!(
                    "`{setting}` would make dbt write outside scratch to build `{label}`"
                ))
                .at(&node.location)
                .help("leave that setting out for this target, or the node with --exclude"));
            }
            schemas.insert((
                entry["database"].as_str().map(str::to_owned),
                schema.clone(),
            ));
            if let Some(relation) = node.relation.clone() {
                self.layout
                    .places
                    .insert(id, Place::Scratch(Relation { schema, ..relation }, None));
            }
        }
        self.layout.places.extend(
            plan.reads
                .iter()
                .filter_map(|id| Some((*id, standing(*id)?))),
        );

        // dbt's own deferral reads whatever a call does not build from where this manifest has it.
        let mut state = self.copy.manifest.clone();
        for (&id, place) in self
            .layout
            .places
            .iter()
            .filter(|(id, _)| !self.project()[**id].is_function())
        {
            let (entry, relation) = (
                &mut state["nodes"][&*self.project()[id].unique_id],
                place.relation(),
            );
            entry["database"] = json!(relation.database);
            entry["schema"] = json!(relation.schema);
            entry["alias"] = json!(relation.identifier);
            entry["relation_name"] = json!(self.layout.name(id));
        }
        program::write(
            &self.copy.folder.join("state/manifest.json"),
            state.to_string(),
        )?;
        Ok(schemas)
    }

    /// Builds and tests the plan. The models in `twice` are built before the rest as well, so that their incremental
    /// branch runs on top of a full build.
    pub fn run(&mut self, plan: &Plan, twice: &[NodeId]) -> Result<()> {
        let project = self.project();
        let planned = |ids: BTreeSet<NodeId>| {
            ids.into_iter()
                .filter(|id| plan.builds.contains_key(id))
                .collect()
        };
        // dbt does not know that a source needs the seed whose table it names.
        let seeds = planned(
            project
                .nodes()
                .filter_map(|(_, node)| plan::seed_of(node))
                .collect(),
        );
        let mut pending: BTreeSet<NodeId> =
            plan.builds.keys().chain(&plan.tests).copied().collect();
        for early in [seeds, planned(project.ancestors(twice.iter().copied()))] {
            self.build(&(&early & &pending))?;
            pending.retain(|id| {
                self.layout
                    .status(*id)
                    .is_none_or(|status| status == Status::Pass && twice.contains(id))
            });
        }

        // A test that cannot run, or a unit test that fails, still makes dbt skip what follows it.
        loop {
            let failed = plan
                .builds
                .keys()
                .copied()
                .filter(|id| self.layout.status(*id) == Some(Status::Error));
            for culprit in failed.collect::<Vec<_>>() {
                for id in project
                    .descendants([culprit])
                    .into_iter()
                    .filter(|id| pending.remove(id))
                {
                    let result = NodeResult::skipped(
                        id,
                        format!("`{}` was not built", project[culprit].label()),
                    );
                    self.layout.results.insert(id, Ran { result, sql: None });
                }
            }
            let asked = pending.len();
            self.build(&pending)?;
            pending.retain(|id| self.layout.status(*id) == Some(Status::Skipped));
            if pending.is_empty() || pending.len() == asked || self.options.fail_fast {
                return Ok(());
            }
        }
    }

    fn build(&mut self, nodes: &BTreeSet<NodeId>) -> Result<()> {
        if nodes.is_empty() {
            return Ok(());
        }
        let project = self.project();
        let builds = !self.copy.prefix.is_empty();
        let mut command = self.command(&[if builds { "build" } else { "test" }], nodes)?;
        if builds {
            command
                .args(["--defer", "--favor-state", "--state"])
                .arg(self.copy.folder.join("state"));
        }
        match self.options.fail_fast {
            true => command.arg("--fail-fast"),
            false => command.env("ROWCALL_VERDICTS", if builds { "1" } else { "" }),
        };
        command.args(
            self.layout
                .revision
                .renderer
                .invocation()
                .store_failures
                .then_some("--store-failures"),
        );
        let allowed = nodes
            .iter()
            .flat_map(|id| hooks::allowed(&project[*id], self.options.run_hooks));
        command.env(
            "ROWCALL_ANY_QUERY",
            if self.options.run_hooks { "1" } else { "" },
        );
        command.env(
            "ROWCALL_HOOKS",
            json!(allowed.collect::<BTreeSet<_>>()).to_string(),
        );
        self.collect(command, "run_results.json", nodes)
    }

    pub fn check_freshness(&mut self, sources: &BTreeSet<NodeId>) -> Result<()> {
        if sources.is_empty() {
            return Ok(());
        }
        let command = self.command(&["source", "freshness"], sources)?;
        self.collect(command, "sources.json", sources)
    }

    fn command(&self, words: &[&str], nodes: &BTreeSet<NodeId>) -> Result<Command> {
        let project = self.project();
        let selectors = json!({"selectors": [{"name": "rowcall", "definition": {"union": criteria(project, nodes)}}]});
        program::write(
            &self.copy.folder.join("selectors.yml"),
            selectors.to_string(),
        )?;
        let mut command = self.dbt.command(&self.copy.folder, words);
        command.args([
            "--selector",
            "rowcall",
            "--threads",
            &self.options.threads.to_string(),
        ]);
        let seeded = project.nodes().filter(|(_, node)| {
            plan::seed_of(node).is_some_and(|seed| self.layout.places.contains_key(&seed))
        });
        let seeded: BTreeMap<String, Json> = seeded
            .map(|(id, node)| (node.label(), errands::path(&self.layout.relation(id))))
            .collect();
        command.env("ROWCALL_SEEDS", json!(seeded).to_string());
        Ok(command)
    }

    /// Runs a call, and takes a result for each of `nodes` from its artifact.
    fn collect(
        &mut self,
        command: Command,
        artifact: &str,
        nodes: &BTreeSet<NodeId>,
    ) -> Result<()> {
        let (project, path) = (
            self.project(),
            self.copy.folder.join("target").join(artifact),
        );
        std::fs::remove_file(&path).ok();
        let output = self.dbt.call(command, true)?;
        let (results, stray) = artifacts::results(
            &read_json(&path).map_err(|_| output.failure("run"))?,
            project,
        )?;
        let mut results: BTreeMap<NodeId, Ran> = results
            .into_iter()
            .map(|ran| (ran.result.node, ran))
            .collect();

        for &id in nodes {
            let node = &project[id];
            let mut ran = results.remove(&id).unwrap_or_else(|| {
                let result = match self.options.fail_fast && !output.succeeded {
                    true => NodeResult::skipped(id, "--fail-fast stopped the run"),
                    false => NodeResult::error(
                        id,
                        Error::new("dbt gave no result for it").at(&node.location),
                    ),
                };
                Ran { result, sql: None }
            });
            if let Some(rows) = output.answers.get(&*node.unique_id) {
                ran.result = NodeResult {
                    elapsed: ran.result.elapsed,
                    ..judged(id, node, rows)
                };
            }
            ran.result
                .notes
                .extend(hooks::note(node, self.options.run_hooks));
            if let Some(Place::Scratch(_, select @ None)) = self.layout.places.get_mut(&id)
                && !node.is_function()
            {
                select.clone_from(&ran.sql);
            }
            self.layout.results.insert(id, ran);
        }
        stray.map_or(Ok(()), Err)
    }
}

/// The setting, if any, by which an adapter writes to a place that no schema's name moves: the files under a table, or
/// the access list of another dataset.
fn past_the_schema(config: &Json) -> Option<&'static str> {
    let is_set = |key: &&str| Data::from(&config[*key]).is_true();
    let in_own_folder =
        |key: &&str| *key == "location_root" && is_set(&"include_full_name_in_path");
    let settings = [
        "location_root",
        "external_location",
        "storage_uri",
        "grant_access_to",
    ];
    let external = (config["materialized"] == "external").then_some("materialized: external");
    settings
        .into_iter()
        .find(|key| is_set(key) && !in_own_folder(key))
        .or(external)
}

/// A test's result from the rows that verdicts.sql printed.
fn judged(id: NodeId, test: &Node, rows: &Json) -> NodeResult {
    let rows: Vec<Vec<Option<String>>> = serde_json::from_value(rows.clone()).unwrap_or_default();
    match Verdict::of_rows(&test.config, &rows) {
        Ok(verdict) => verdict.result(id),
        Err(error) => NodeResult::error(id, error.at(&test.location)),
    }
}

/// Selects `nodes`. dbt searches the whole project for each criterion, so a test comes with its model where it can.
fn criteria(project: &Project, nodes: &BTreeSet<NodeId>) -> Vec<Json> {
    let tests_of = |id: NodeId| {
        project
            .children(id)
            .iter()
            .copied()
            .filter(|child| project[*child].is_test())
    };
    let eager = |id: &NodeId| {
        nodes.contains(id)
            && project[*id].is_buildable()
            && tests_of(*id).all(|test| nodes.contains(&test))
    };
    let runnable = project
        .nodes()
        .filter(|(_, node)| node.is_test())
        .all(|(id, _)| nodes.contains(&id));
    let all_tests = runnable.then(|| {
        ["test", "unit_test"].map(|kind| json!({"method": "resource_type", "value": kind}))
    });
    let brought = |id: &NodeId| {
        project[*id].is_test() && (runnable || project[*id].parents.iter().any(eager))
    };
    let unwanted = project.nodes().filter(|(id, _)| !nodes.contains(id));
    let prefixes: BTreeSet<_> = unwanted
        .flat_map(|(_, node)| (1..node.fqn.len()).map(|length| &node.fqn[..length]))
        .collect();
    let criterion = |id: &NodeId| {
        let node = &project[*id];
        let (method, value) = match node.source() {
            Some(_) => ("source", format!("{}.{}", node.package, node.label())),
            // A plain name also selects what lies under it: a model's unit tests, or a folder of the same name.
            None if prefixes.contains(&node.fqn[..]) => ("fqn", exactly(node.fqn.join("."))),
            None => ("fqn", node.fqn.join(".")),
        };
        let indirect = if eager(id) { "eager" } else { "empty" };
        json!({"method": method, "value": value, "indirect_selection": indirect})
    };
    nodes
        .iter()
        .filter(|id| !brought(id))
        .map(criterion)
        .chain(all_tests.into_iter().flatten())
        .collect()
}

/// A name as a pattern, which must match to the end.
fn exactly(mut name: String) -> String {
    let last = name.pop().unwrap_or_default();
    format!("{name}[{last}]")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_that_no_schema_confines_are_found() {
        for (config, setting) in [
            (json!({"location_root": "s3://lake"}), Some("location_root")),
            (
                json!({"location_root": "s3://lake", "include_full_name_in_path": true}),
                None,
            ),
            (json!({"location_root": null, "grant_access_to": []}), None),
            (
                json!({"grant_access_to": [{"project": "p", "dataset": "raw"}]}),
                Some("grant_access_to"),
            ),
            (
                json!({"materialized": "external"}),
                Some("materialized: external"),
            ),
        ] {
            assert_eq!(past_the_schema(&config), setting, "{config}");
        }
    }
}
