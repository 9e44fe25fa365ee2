//! Which servers rowcall can work with, by what `version()` says.

use crate::error::{Error, Result};

const OLDEST: u32 = 13;

/// The major version of a PostgreSQL that is new enough.
pub fn supported(version: &str) -> Result<u32> {
    if version.contains("Redshift") {
        return Err(
            Error::new("the server is Amazon Redshift, and not PostgreSQL").help(
                "set `type: redshift` in the profile and install dbt-redshift, through which rowcall reaches it",
            ),
        );
    }
    let number = version.strip_prefix("PostgreSQL ").unwrap_or_default();
    let digits = number.split(|it: char| !it.is_ascii_digit()).next();
    match digits.and_then(|major| major.parse().ok()) {
        Some(major) if major >= OLDEST => Ok(major),
        Some(major) => Err(Error::new(format!(
            "the server is PostgreSQL {major}, and rowcall needs {OLDEST} or later"
        ))
        .help("upgrade the server")),
        None => {
            let name = version.split(" (").next().unwrap_or(version);
            Err(
                Error::new(format!("the server is {name}, and not PostgreSQL"))
                    .help("use that database's own dbt adapter as the profile's `type`"),
            )
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_what_the_server_is() {
        assert_eq!(supported("PostgreSQL 13.2 on x86_64-pc-linux-gnu"), Ok(13));
        assert_eq!(supported("PostgreSQL 18beta1 (Debian)"), Ok(18));
        for (version, words) in [
            (
                "PostgreSQL 12.22 on x86_64",
                "PostgreSQL 12, and rowcall needs 13",
            ),
            ("PostgreSQL 9.6.24", "PostgreSQL 9,"),
            (
                "PostgreSQL 8.0.2 on i686-pc-linux-gnu, Redshift 1.0.77467",
                "Amazon Redshift",
            ),
            (
                "CockroachDB CCL v24.1.0 (x86_64-pc-linux-gnu)",
                "CockroachDB CCL v24.1.0, and",
            ),
        ] {
            assert!(supported(version).unwrap_err().message.contains(words));
        }
    }
}
