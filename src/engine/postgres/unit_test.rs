//! Runs a model on fixed rows, and compares what it gives with what is expected.

use super::build::Site;
use crate::outcome::NodeResult;
use crate::project::NodeId;

/// The test's model and its inputs must exist at the site: their columns give the fixtures their types.
pub fn run(_site: &Site, _test: NodeId) -> NodeResult {
    todo!()
}
