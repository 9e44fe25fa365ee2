//! The outcome of a dbt job that has already run, from the artifacts in its target folder.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value as Json;

use super::artifacts;
use crate::error::{Error, Result};
use crate::load::manifest::read_json;
use crate::outcome::Outcome;
use crate::project::{NodeId, Project};

pub struct Saved {
    pub manifest: Json,
    /// run_results.json and sources.json, whichever there are.
    artifacts: Vec<Json>,
}

const RESULT_FILES: [&str; 2] = ["run_results.json", "sources.json"];

impl Saved {
    pub fn is_in(folder: &Path) -> bool {
        ["manifest.json"]
            .iter()
            .chain(&RESULT_FILES)
            .any(|name| folder.join(name).is_file())
    }

    pub fn read(folder: &Path) -> Result<Self> {
        let present = RESULT_FILES
            .iter()
            .map(|name| folder.join(name))
            .filter(|path| path.is_file());
        let mut artifacts = present
            .map(|path| read_json(&path))
            .collect::<Result<Vec<_>>>()?;
        // These commands leave a "success" for each test that they merely compiled.
        artifacts.retain(|artifact| {
            !["compile", "generate", "show"]
                .iter()
                .any(|command| artifact["args"]["which"] == *command)
        });
        if artifacts.is_empty() {
            return Err(Error::new(format!(
                "{} holds no results of dbt build, test or source freshness",
                folder.display()
            ))
            .help(
                "run `rowcall report` straight after that command, since each call of dbt replaces run_results.json",
            ));
        }
        Ok(Self {
            manifest: read_json(&folder.join("manifest.json"))?,
            artifacts,
        })
    }

    /// The target that the job named, if it named one.
    pub fn target(&self) -> Option<&str> {
        self.artifacts[0]["args"]["target"].as_str()
    }

    /// The job's verdicts, and the SQL that dbt compiled for each node.
    pub fn outcome(&self, project: &Project) -> Result<(Outcome, BTreeMap<NodeId, String>)> {
        let mut outcome = Outcome::default();
        let mut compiled = BTreeMap::new();
        for artifact in &self.artifacts {
            let (results, stray) = artifacts::results(artifact, project)?;
            outcome.aborted = outcome.aborted.or(stray);
            for ran in results {
                let id = ran.result.node;
                let in_manifest =
                    self.manifest["nodes"][&*project[id].unique_id]["compiled_code"].as_str();
                compiled.extend(
                    ran.sql
                        .or(in_manifest.map(str::to_owned))
                        .map(|sql| (id, sql)),
                );
                outcome.results.push(ran.result);
            }
        }
        Ok((outcome, compiled))
    }
}
