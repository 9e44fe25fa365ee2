//! Downloads one package: from the hub, as a tarball or with git.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use semver::Version;
use serde::Deserialize;
use tempfile::TempDir;

use super::version::{self, Bound};
use crate::error::{Context, Error, Result};
use crate::files::PROJECT_FILE;
use crate::git::Git;

const PUBLIC_HUB: &str = "https://hub.getdbt.com";
/// The version of dbt that rowcall agrees with, for packages that require one.
const DBT_VERSION: Version = Version::new(1, 11, 0);
const LARGEST_MEGABYTES: u64 = 512;
const ATTEMPTS: u32 = 3;

/// A package's files, in a temporary folder.
pub struct Download {
    /// The folder that holds its dbt_project.yml.
    pub project: PathBuf,
    _holder: TempDir,
}

pub enum Failure {
    /// No server answered, or none with anything but a fault of its own.
    Unreachable(Error),
    Other(Error),
}

impl From<Error> for Failure {
    fn from(problem: Error) -> Self {
        Self::Other(problem)
    }
}

#[derive(Deserialize)]
struct HubPackage {
    versions: BTreeMap<String, Release>,
}

#[derive(Deserialize)]
struct Release {
    downloads: Downloads,
    /// One bound or a list of them.
    #[serde(default)]
    require_dbt_version: serde_json::Value,
}

#[derive(Deserialize)]
struct Downloads {
    tarball: String,
}

impl Release {
    fn suits_dbt(&self) -> bool {
        let bounds =
            self.require_dbt_version.as_array().map_or(std::slice::from_ref(&self.require_dbt_version), Vec::as_slice);
        let bounds = bounds.iter().filter_map(|bound| bound.as_str()).flat_map(|bounds| bounds.split(','));
        bounds.filter_map(Bound::parse).all(|bound| bound.admits(&DBT_VERSION))
    }
}

/// The newest release within the bounds.
pub fn from_hub(
    name: &str,
    bounds: &[Bound],
    prerelease: bool,
    staging: &Path,
) -> Result<(Version, Download), Failure> {
    let hub =
        env::var("DBT_PACKAGE_HUB_URL").ok().filter(|url| !url.is_empty()).unwrap_or_else(|| PUBLIC_HUB.to_owned());
    let reply = get(&format!("{}/api/v1/{name}.json", hub.trim_end_matches('/')), "the package hub")?;
    let package: HubPackage =
        serde_json::from_reader(std::io::BufReader::new(reply)).context("cannot read the hub's reply")?;
    let mut releases: Vec<_> =
        package.versions.iter().filter_map(|(text, release)| Some((version::parse(text)?, release))).collect();
    releases.sort_by(|(one, _), (other, _)| other.cmp(one));
    let admitted = releases.iter().filter(|(version, _)| {
        (prerelease || version.pre.is_empty()) && bounds.iter().all(|bound| bound.admits(version))
    });
    let Some((version, release)) = admitted.min_by_key(|(_, release)| !release.suits_dbt()) else {
        let newest: Vec<_> = releases.iter().take(5).map(|(version, _)| version.to_string()).collect();
        let problem = Error::new("the hub has no version that meets every requirement on it");
        return Err(problem.help(format!("its newest versions are {}", newest.join(", "))).into());
    };
    Ok((version.clone(), from_tarball(&release.downloads.tarball, staging)?))
}

pub fn from_tarball(url: &str, staging: &Path) -> Result<Download, Failure> {
    let holder = holder(staging)?;
    let folder = holder.path().join("files");
    unpack(get(url, "the archive's server")?, &folder).context("cannot unpack its archive")?;
    // An archive has the project at its top, or in its only folder.
    let below = fs::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let project = [folder.clone()].into_iter().chain(below).find(|folder| folder.join(PROJECT_FILE).is_file());
    Ok(Download { project: project.ok_or_else(not_a_project)?, _holder: holder })
}

pub fn from_git(url: &str, revision: Option<&str>, subdirectory: Option<&str>, staging: &Path) -> Result<Download> {
    let holder = holder(staging)?;
    let clone = holder.path().join("files");
    fs::create_dir(&clone).context("cannot write a temporary folder")?;
    let (git, revision) = (Git::new(&clone), revision.unwrap_or("HEAD"));
    git.line(["init", "--quiet"])?;
    // A server gives out branches, tags and whole commit ids. Only a full clone can spell out a short id.
    let commit = match git.line(["fetch", "--quiet", "--depth=1", "--end-of-options", url, revision]) {
        Ok(_) => "FETCH_HEAD",
        Err(_) if revision.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
            git.line(["fetch", "--quiet", "--end-of-options", url, "+refs/heads/*:refs/remotes/origin/*"])?;
            revision
        }
        Err(problem) => return Err(problem),
    };
    git.line(["-c", "core.symlinks=false", "checkout", "--quiet", "--detach", commit])?;
    fs::remove_dir_all(clone.join(".git")).context("cannot write a temporary folder")?;
    let project = clone.join(subdirectory.unwrap_or_default()).canonicalize().ok();
    let is_within = |folder: &PathBuf| clone.canonicalize().is_ok_and(|clone| folder.starts_with(clone));
    let project = project.filter(is_within).filter(|folder| folder.join(PROJECT_FILE).is_file());
    Ok(Download { project: project.ok_or_else(not_a_project)?, _holder: holder })
}

fn holder(staging: &Path) -> Result<TempDir> {
    fs::create_dir_all(staging)
        .and_then(|()| TempDir::with_prefix_in(".download-", staging))
        .context(format_args!("cannot write in {}", staging.display()))
}

fn not_a_project() -> Error {
    Error::new(format!("it holds no {PROJECT_FILE}"))
}

/// `server` names the other end in errors, which must not quote an address that can hold a token.
fn get(url: &str, server: &str) -> Result<impl Read + use<>, Failure> {
    rustls::crypto::ring::default_provider().install_default().ok();
    let client = reqwest::blocking::Client::builder()
        .user_agent(concat!("rowcall/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(10))
        .timeout(Duration::from_secs(60))
        .build()
        .context("cannot set up an HTTP client")?;
    let mut attempt = 1;
    loop {
        let fault = match client.get(url).send() {
            Ok(reply) if reply.status().is_success() => return Ok(reply),
            Ok(reply) if reply.status() == 404 => {
                return Err(Error::new(format!("{server} does not have it")).help("check its spelling").into());
            }
            Ok(reply) if reply.status().is_server_error() && attempt < ATTEMPTS => {
                std::thread::sleep(Duration::from_millis(200) * attempt);
                attempt += 1;
                continue;
            }
            Ok(reply) => format!("{server} answers {}", reply.status()),
            Err(fault) if fault.is_builder() => return Err(Error::new("its address is not a URL").into()),
            Err(fault) if fault.is_timeout() => format!("{server} does not answer in time"),
            Err(fault) => {
                let fault = fault.without_url();
                let causes = std::iter::successors(Some(&fault as &dyn std::error::Error), |cause| cause.source());
                format!("{server} cannot be reached: {}", causes.last().unwrap_or(&fault))
            }
        };
        return Err(Failure::Unreachable(
            Error::new(fault).help("run `dbt deps` where there is a network, and keep its folder"),
        ));
    }
}

/// Links and devices are left out: a link could lead anywhere on the machine.
fn unpack(gzipped: impl Read, folder: &Path) -> std::io::Result<()> {
    fs::create_dir(folder)?;
    let mut size = 0u64;
    for entry in tar::Archive::new(flate2::read::GzDecoder::new(gzipped)).entries()? {
        let mut entry = entry?;
        // Each entry counts for something, so that endless empty files run into the limit too.
        size = size.saturating_add(entry.size().max(4096));
        if size > LARGEST_MEGABYTES << 20 {
            return Err(std::io::Error::other(format!("it holds more than {LARGEST_MEGABYTES} MB")));
        }
        if entry.header().entry_type().is_file() && !entry.unpack_in(folder)? {
            return Err(std::io::Error::other(format!("{} lies outside its folder", entry.path()?.display())));
        }
    }
    Ok(())
}
