//! One revision of a project, loaded and ready to render.

use std::sync::Arc;

use crate::files::Files;
use crate::jinja::Renderer;
use crate::project::Project;

#[derive(Clone)]
pub struct Revision {
    pub project: Arc<Project>,
    pub renderer: Arc<Renderer>,
    pub files: Files,
}
