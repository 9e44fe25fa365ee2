//! The HTTP client behind the comment, the webhook and package downloads.

use std::time::Duration;

use reqwest::redirect::Policy;

use crate::error::{Context, Error, Result};

/// Runs `work` with a client that honours the proxy variables and never waits long.
pub fn with_client<T>(work: impl AsyncFnOnce(reqwest::Client) -> Result<T>) -> Result<T> {
    run(Policy::default(), work)
}

/// The same with a client that follows no redirect, which could take a request's body to another host.
pub fn without_redirects<T>(work: impl AsyncFnOnce(reqwest::Client) -> Result<T>) -> Result<T> {
    run(Policy::none(), work)
}

#[expect(
    deprecated,
    reason = "ring is the provider that builds everywhere with only a C compiler"
)]
fn run<T>(redirects: Policy, work: impl AsyncFnOnce(reqwest::Client) -> Result<T>) -> Result<T> {
    // This fails only if a provider is installed already.
    rustls::crypto::ring::default_provider()
        .install_default()
        .ok();
    let client = reqwest::Client::builder()
        .user_agent(concat!("rowcall/", env!("CARGO_PKG_VERSION")))
        .redirect(redirects)
        .connect_timeout(Duration::from_secs(10))
        .timeout(Duration::from_secs(20))
        .build()
        .map_err(|error| root_cause(&error))?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .context("cannot start")?;
    runtime.block_on(work(client))
}

/// The innermost error says what happened, such as "connection refused". The outer ones quote the URL, which may
/// be a secret.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> Error {
    error
        .source()
        .map_or_else(|| Error::new(error.to_string()), root_cause)
}
