//! The hub's version numbers, and the ranges that packages.yml writes.

use std::cmp::Ordering;

use semver::Version;

/// A version as dbt writes it: `1.2.0`, `1.2`, `1.2.0-b1` or `1.2.0b1`.
pub fn parse(text: &str) -> Option<Version> {
    let text = text.trim().trim_start_matches('v');
    let (numbers, suffix) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit() && c != '.')
            .unwrap_or(text.len()),
    );
    let padding = ".0".repeat(2usize.saturating_sub(numbers.matches('.').count()));
    let dash = if suffix.starts_with(char::is_alphabetic) {
        "-"
    } else {
        ""
    };
    format!("{numbers}{padding}{dash}{suffix}").parse().ok()
}

/// One bound, such as `>=1.0.0`. A bare version is exact, where Cargo would read it as a range.
#[derive(Clone, Debug, PartialEq)]
pub struct Bound {
    allowed: &'static [Ordering],
    pub version: Version,
}

impl Bound {
    pub fn parse(text: &str) -> Option<Self> {
        use Ordering::{Equal, Greater, Less};
        let operators: [(&str, &[Ordering]); 6] = [
            (">=", &[Greater, Equal]),
            ("<=", &[Less, Equal]),
            (">", &[Greater]),
            ("<", &[Less]),
            ("=", &[Equal]),
            ("", &[Equal]),
        ];
        let (allowed, rest) = operators
            .iter()
            .find_map(|(sign, allowed)| Some((*allowed, text.trim().strip_prefix(sign)?)))?;
        Some(Self {
            allowed,
            version: parse(rest)?,
        })
    }

    pub fn admits(&self, version: &Version) -> bool {
        self.allowed
            .contains(&version.cmp_precedence(&self.version))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bounds_admit_what_dbt_admits() {
        for (bound, version, admitted) in [
            ("1.1.0", "1.1.0", true),
            ("1.1.0", "1.1.1", false),
            (">=1.9", "1.10.0", true),
            ("<2.0.0", "2.0.0", false),
            ("> 1.0.0b1", "1.0.0-b2", true),
            ("<=1.0.0-rc1", "1.0.0", false),
        ] {
            assert_eq!(
                Bound::parse(bound)
                    .unwrap()
                    .admits(&parse(version).unwrap()),
                admitted,
                "{bound} {version}"
            );
        }
        assert_eq!(Bound::parse("~1.0"), None);
        assert_eq!(Bound::parse("latest"), None);
    }
}
