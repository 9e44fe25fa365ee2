//! From arguments and environment to settings; one thin file a command.

mod check;
mod freshness;
mod interrupt;
mod options;
mod plan;
mod run;
mod test;
mod warehouse;
mod workspace;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::error::Result;
use crate::report::inert;

/// Checks a dbt pull request against real data, and shows the failing rows.
#[derive(Parser)]
#[command(name = "rowcall", version, max_term_width = 110, after_help = EXIT_STATUS)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXIT_STATUS: &str = "Exit status: 0 nothing failed; 1 a test or a build failed; 2 rowcall could not do its job.";

#[derive(Subcommand)]
enum Command {
    /// Build what the change affects in a throwaway schema, test it, and report
    Check(check::Check),
    /// Test the relations as they stand in the target, like `dbt test`
    Test(test::Test),
    /// Check how recently sources were loaded, like `dbt source freshness`
    Freshness(freshness::Freshness),
    /// Show what `check` would build and test, and why; needs no database
    Plan(plan::Plan),
}

pub fn main() -> ExitCode {
    let status: Result<u8> = match Cli::parse().command {
        Command::Check(command) => Ok(command.run().exit_status()),
        Command::Test(command) => Ok(command.run().exit_status()),
        Command::Freshness(command) => Ok(command.run().exit_status()),
        Command::Plan(command) => command.run().map(|()| 0),
    };
    ExitCode::from(status.unwrap_or_else(|error| {
        print_error(&error);
        2
    }))
}

fn print_error(error: &crate::error::Error) {
    let secrets = crate::secrets::from_environment();
    let text = secrets.iter().fold(error.to_string(), |text, secret| text.replace(secret, "*****"));
    eprintln!("error: {}", text.lines().map(inert).collect::<Vec<_>>().join("\n"));
}
