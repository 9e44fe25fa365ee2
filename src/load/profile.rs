//! profiles.yml: the targets of a project, and their credentials.

use std::path::Path;

use crate::data::Map;
use crate::error::Result;
use crate::files::Files;
use crate::project::Target;

pub struct Request<'a> {
    pub profiles_dir: Option<&'a Path>,
    pub profile: Option<&'a str>,
    pub target: Option<&'a str>,
    pub production_target: Option<&'a str>,
    pub vars: &'a Map,
    /// False when the run opens no connection through the profile, so that unset credentials are no error.
    pub connects: bool,
}

pub struct Profile {
    /// The folder that holds profiles.yml.
    pub folder: std::path::PathBuf,
    pub target: Target,
    /// The target's whole output, rendered, password included.
    pub credentials: Map,
    /// Variables that the output reads and that are set but empty, as a fork's secrets are.
    pub empty_variables: Vec<String>,
    /// Read without its credentials.
    pub production: Option<Target>,
}

/// The project's profile, or `None` if there is none and none was asked for.
pub fn find(_files: &Files, _request: &Request) -> Result<Option<Profile>> {
    todo!()
}
