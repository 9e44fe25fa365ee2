//! Downloads one package: from the hub, as a tarball or with git.

use std::collections::BTreeMap;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use reqwest::StatusCode;
use semver::Version;
use serde::Deserialize;
use tempfile::{SpooledTempFile, TempDir};

use super::version::{self, Bound};
use crate::error::{Context, Error, Result};
use crate::files::PROJECT_FILE;
use crate::git::Git;
use crate::http::{root_cause, with_client};

const PUBLIC_HUB: &str = "https://hub.getdbt.com";
/// The version of dbt that rowcall agrees with, for packages that require one.
const DBT_VERSION: Version = Version::new(1, 11, 0);
const LARGEST_MEGABYTES: u64 = 512;
const LONGEST_DOWNLOAD: Duration = Duration::from_secs(120);
const ATTEMPTS: u32 = 3;
const PAUSE: Duration = Duration::from_millis(200);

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
        let bounds = self.require_dbt_version.as_array().map_or(
            std::slice::from_ref(&self.require_dbt_version),
            Vec::as_slice,
        );
        let bounds = bounds
            .iter()
            .filter_map(|bound| bound.as_str())
            .flat_map(|bounds| bounds.split(','));
        bounds
            .filter_map(Bound::parse)
            .all(|bound| bound.admits(&DBT_VERSION))
    }
}

/// The newest release within the bounds.
pub fn from_hub(
    name: &str,
    bounds: &[Bound],
    prerelease: bool,
    staging: &Path,
) -> Result<(Version, Download), Failure> {
    let hub = env::var("DBT_PACKAGE_HUB_URL")
        .ok()
        .filter(|url| !url.is_empty())
        .unwrap_or_else(|| PUBLIC_HUB.to_owned());
    let reply = get(
        &format!("{}/api/v1/{name}.json", hub.trim_end_matches('/')),
        "the package hub",
    )?;
    let package: HubPackage = serde_json::from_reader(io::BufReader::new(reply))
        .context("cannot read the hub's reply")?;
    let mut releases: Vec<_> = package
        .versions
        .iter()
        .filter_map(|(text, release)| Some((version::parse(text)?, release)))
        .collect();
    releases.sort_by(|(one, _), (other, _)| other.cmp(one));
    let admitted = releases.iter().filter(|(version, _)| {
        (prerelease || version.pre.is_empty()) && bounds.iter().all(|bound| bound.admits(version))
    });
    let Some((version, release)) = admitted.min_by_key(|(_, release)| !release.suits_dbt()) else {
        let newest: Vec<_> = releases
            .iter()
            .take(5)
            .map(|(version, _)| version.to_string())
            .collect();
        let problem = Error::new("the hub has no version that meets every requirement on it");
        return Err(problem
            .help(format!("its newest versions are {}", newest.join(", ")))
            .into());
    };
    Ok((
        version.clone(),
        from_tarball(&release.downloads.tarball, staging)?,
    ))
}

pub fn from_tarball(url: &str, staging: &Path) -> Result<Download, Failure> {
    let holder = holder(staging)?;
    let folder = holder.path().join("files");
    unpack(get(url, "the archive's server")?, &folder).context("cannot unpack its archive")?;
    // An archive has the project at its top, or in its only folder.
    let below = fs::read_dir(&folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let project = [folder.clone()]
        .into_iter()
        .chain(below)
        .find(|folder| folder.join(PROJECT_FILE).is_file());
    Ok(Download {
        project: project.ok_or_else(not_a_project)?,
        _holder: holder,
    })
}

pub fn from_git(
    url: &str,
    revision: Option<&str>,
    subdirectory: Option<&str>,
    staging: &Path,
) -> Result<Download> {
    let holder = holder(staging)?;
    let clone = holder.path().join("files");
    fs::create_dir(&clone).context("cannot write a temporary folder")?;
    let (git, revision) = (Git::new(&clone), revision.unwrap_or("HEAD"));
    git.line(["init", "--quiet"])?;
    // A server gives out branches, tags and whole commit ids. Only a full clone can spell out a short id.
    let commit = match git.line([
        "fetch",
        "--quiet",
        "--depth=1",
        "--end-of-options",
        url,
        revision,
    ]) {
        Ok(_) => "FETCH_HEAD",
        Err(_) if revision.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
            git.line([
                "fetch",
                "--quiet",
                "--end-of-options",
                url,
                "+refs/heads/*:refs/remotes/origin/*",
            ])?;
            revision
        }
        Err(problem) => return Err(problem),
    };
    git.line([
        "-c",
        "core.symlinks=false",
        "checkout",
        "--quiet",
        "--detach",
        commit,
    ])?;
    fs::remove_dir_all(clone.join(".git")).context("cannot write a temporary folder")?;
    let project = clone
        .join(subdirectory.unwrap_or_default())
        .canonicalize()
        .ok();
    let is_within = |folder: &PathBuf| {
        clone
            .canonicalize()
            .is_ok_and(|clone| folder.starts_with(clone))
    };
    let project = project
        .filter(is_within)
        .filter(|folder| folder.join(PROJECT_FILE).is_file());
    Ok(Download {
        project: project.ok_or_else(not_a_project)?,
        _holder: holder,
    })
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
fn get(url: &str, server: &str) -> Result<SpooledTempFile, Failure> {
    let unreachable = |fault: String| {
        Failure::Unreachable(
            Error::new(format!("{server} {fault}"))
                .help("run `dbt deps` where there is a network, and keep its folder"),
        )
    };
    let cut_off = |fault: reqwest::Error| {
        unreachable(format!(
            "cannot be reached: {}",
            root_cause(&fault.without_url())
        ))
    };
    let url = url::Url::parse(url).context(format_args!("the address of {server} is not a URL"))?;
    let download = async |client: reqwest::Client| {
        let mut attempt = 1;
        let mut reply = loop {
            let reply = client
                .get(url.clone())
                .timeout(LONGEST_DOWNLOAD)
                .send()
                .await
                .map_err(cut_off)?;
            match reply.status() {
                status if status.is_success() => break reply,
                StatusCode::NOT_FOUND => {
                    return Err(Error::new(format!("{server} does not have it"))
                        .help("check its spelling")
                        .into());
                }
                status if status.is_server_error() && attempt < ATTEMPTS => {
                    tokio::time::sleep(PAUSE * attempt).await
                }
                status => return Err(unreachable(format!("answers {status}"))),
            }
            attempt += 1;
        };
        let (mut body, mut size) = (SpooledTempFile::new(8 << 20), 0);
        while let Some(chunk) = reply.chunk().await.map_err(cut_off)? {
            size += chunk.len() as u64;
            within_limit(size)
                .and_then(|()| body.write_all(&chunk))
                .context("cannot download it")?;
        }
        body.rewind().context("cannot download it")?;
        Ok(body)
    };
    with_client(async |client| Ok(download(client).await))?
}

fn within_limit(size: u64) -> io::Result<()> {
    match size > LARGEST_MEGABYTES << 20 {
        true => Err(io::Error::other(format!(
            "it holds more than {LARGEST_MEGABYTES} MB"
        ))),
        false => Ok(()),
    }
}

/// Links and devices are left out: a link could lead anywhere on the machine.
fn unpack(gzipped: impl Read, folder: &Path) -> io::Result<()> {
    fs::create_dir(folder)?;
    let mut size = 0u64;
    for entry in tar::Archive::new(flate2::read::GzDecoder::new(gzipped)).entries()? {
        let mut entry = entry?;
        // Each entry counts for something, so that endless empty files run into the limit too.
        size = size.saturating_add(entry.size().max(4096));
        within_limit(size)?;
        if entry.header().entry_type().is_file() && !entry.unpack_in(folder)? {
            return Err(io::Error::other(format!(
                "{} lies outside its folder",
                entry.path()?.display()
            )));
        }
    }
    Ok(())
}
