//! The course of a native run.

use super::server::Endpoint;
use crate::engine::{Job, Options};
use crate::error::Result;
use crate::outcome::Outcome;

pub struct Pool {}

impl Pool {
    pub fn open(_endpoint: &Endpoint, _options: &Options) -> Self {
        todo!()
    }
}

pub fn run(_job: &Job, _pool: Pool) -> Result<Outcome> {
    todo!()
}
