//! `rowcall test`: test the target's relations as they stand.

use clap::Args;
use clap::builder::FalseyValueParser;

use super::options::{ChangeOptions, RunOptions};
use super::run::{Run, Task};
use crate::ci::Ci;
use crate::report::Report;

#[derive(Args)]
pub struct Test {
    /// Run only the tests that the change since this branch or commit affects
    #[arg(long, value_name = "REF", help_heading = "Scope")]
    base: Option<String>,
    #[command(flatten)]
    options: RunOptions,
    /// Store every test's failing rows in its audit table
    #[arg(
        long,
        env = "DBT_STORE_FAILURES",
        hide_env_values = true,
        help_heading = "Running"
    )]
    #[arg(value_parser = FalseyValueParser::new())]
    store_failures: bool,
}

impl Test {
    pub fn run(self) -> Report {
        let change = ChangeOptions {
            all: self.base.is_none(),
            base: self.base,
            ..ChangeOptions::default()
        };
        let task = Task::Test {
            store_failures: self.store_failures,
        };
        Run {
            task,
            change,
            options: self.options,
            ci: Ci::detect(),
        }
        .finish()
    }
}
