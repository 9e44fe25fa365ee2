//! `rowcall report`: render and publish the results of an earlier run.

use std::fs;
use std::path::PathBuf;

use clap::Args;

use crate::ci::{Ci, Publishing};
use crate::error::{Context, Result};
use crate::report::{About, Policy, Report};

#[derive(Args)]
pub struct Publish {
    /// A saved results.json, or the folder that holds it
    path: PathBuf,
    /// The folder for junit.xml, summary.md and results.json
    #[arg(long, value_name = "DIR", default_value = "target/rowcall")]
    out: PathBuf,
    /// Show the saved values even where the repository may be public
    #[arg(long)]
    show_values: bool,
    /// A Handlebars template for the summary and the comment
    #[arg(long, value_name = "FILE")]
    template: Option<PathBuf>,
    #[command(flatten)]
    publishing: Publishing,
}

impl Publish {
    pub fn run(self) -> Result<u8> {
        let ci = Ci::detect();
        let read = |path: &PathBuf| fs::read_to_string(path).context(format_args!("cannot read {}", path.display()));
        let template = self.template.as_ref().map(read).transpose()?;
        let mut report = self.read()?;
        ci.describe(&mut report.about);
        if !self.show_values {
            report.hide_values(ci.audience());
        }
        report.write(&self.out, template.as_deref())?;
        report.print();
        ci.publish(&report, &self.publishing, template.as_deref(), &self.out);
        Ok(report.exit_status())
    }

    /// A file that cannot be read gives a report of that, unless that report would take the file's place.
    fn read(&self) -> Result<Report> {
        let file = if self.path.is_dir() { self.path.join("results.json") } else { self.path.clone() };
        Report::read(&file).or_else(|error| {
            let written = self.out.join("results.json").canonicalize();
            if written.is_ok_and(|written| file.canonicalize().is_ok_and(|file| file == written)) {
                return Err(error);
            }
            let policy = Policy { secrets: crate::secrets::from_environment(), ..Policy::default() };
            Ok(Report::fatal(About { command: "report".to_owned(), ..About::default() }, &policy, &error))
        })
    }
}
