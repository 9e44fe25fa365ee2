//! From arguments and environment to settings; one thin file a command.

use std::process::ExitCode;

pub fn main() -> ExitCode {
    todo!()
}
