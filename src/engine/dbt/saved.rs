//! The outcome of a dbt job that has already run, from the artifacts in its target folder.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value as Json;

use super::Dbt;
use super::artifacts::{self, read_json};
use super::errands::Errands;
use super::explain::Explanation;
use super::layout::Layout;
use crate::error::{Error, Result};
use crate::outcome::Outcome;
use crate::revision::Revision;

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

    /// With failing rows, if there is a `dbt` to ask for them.
    pub fn outcome(
        &self,
        revision: &Revision,
        dbt: Result<Dbt>,
        samples: usize,
    ) -> Result<Outcome> {
        let (mut layout, mut outcome) = (Layout::new(revision, &self.manifest), Outcome::default());
        for artifact in &self.artifacts {
            let (results, stray) = artifacts::results(artifact, &revision.project)?;
            outcome.aborted = outcome.aborted.or(stray);
            for mut ran in results {
                let compiled = &self.manifest["nodes"]
                    [&*revision.project[ran.result.node].unique_id]["compiled_code"];
                ran.sql = ran.sql.or_else(|| compiled.as_str().map(str::to_owned));
                layout.results.insert(ran.result.node, ran);
            }
        }
        outcome.results = layout
            .results
            .values()
            .map(|ran| ran.result.clone())
            .collect();

        let mut errands = Errands::default();
        let explanations: Vec<_> = layout
            .results
            .keys()
            .map(|id| Explanation::ask(&mut errands, &layout, *id, None, samples))
            .collect();
        if errands.is_empty() {
            return Ok(outcome);
        }
        let threads = revision.renderer.invocation().target.threads.max(1);
        match dbt.and_then(|dbt| errands.run(&dbt, &revision.files, threads, &BTreeSet::new())) {
            Ok(answers) => {
                let explained = outcome
                    .results
                    .iter_mut()
                    .zip(explanations)
                    .filter_map(|(result, asked)| Some((result, asked?)));
                explained
                    .for_each(|(result, explanation)| explanation.add_to(result, &answers, None));
            }
            Err(error) => outcome
                .notes
                .push(format!("No failing rows are shown: {}.", error.message)),
        }
        Ok(outcome)
    }
}
