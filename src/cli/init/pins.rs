//! Finds the file in which a project pins its dbt.

use std::fs;
use std::path::Path;

use regex::Regex;

use crate::ci::Installer;

pub struct Pin<'a> {
    pub installer: Installer,
    /// From the repository's root. It is empty or ends in `/`.
    pub folder: &'a str,
    /// Whether it holds dbt below 1.8, the oldest that rowcall can drive.
    pub is_too_old: bool,
}

/// The lock or requirements file that names the adapter, in the project's folder or else in the repository's root.
pub fn find<'a>(root: &Path, project_folder: &'a str, adapter: &str) -> Option<Pin<'a>> {
    for folder in [project_folder, ""] {
        for installer in Installer::ALL {
            // Most of these files are not there.
            let bytes = fs::read(root.join(folder).join(installer.file())).unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes)
                .to_lowercase()
                .replace('_', "-");
            let adapter = adapter.replace('_', "-");
            if text.contains(&format!("dbt-{adapter}")) {
                return Some(Pin {
                    installer,
                    folder,
                    is_too_old: is_too_old(&text, &adapter),
                });
            }
        }
    }
    None
}

fn is_too_old(text: &str, adapter: &str) -> bool {
    let adapter = regex::escape(adapter);
    let old = r"(0\.\d+|1\.[0-7])\b";
    let locked = format!(r#"name = "dbt-core"\s+version = "{old}"#);
    let required = format!(
        r"dbt-(core|{adapter})\b[^#\n]*?(== *{old}|~= *{old}\.|< *({old}|1\.8(\.0)?\s*([,;#]|$)))"
    );
    let pattern = Regex::new(&format!("(?m)^({locked}|{required})"));
    pattern.expect("the pattern is valid").is_match(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_pin_below_what_rowcall_drives_is_too_old() {
        for (text, expected) in [
            ("dbt-core==1.4.5\ndbt-trino", true),
            ("dbt-trino>=1.7,<1.8\r\nother", true),
            ("dbt-trino ~= 1.7.0", true),
            ("name = \"dbt-core\"\nversion = \"1.7.19\"", true),
            ("name = \"dbt-core\"\nversion = \"1.10.1\"", false),
            ("dbt-trino~=1.7", false),
            ("dbt-trino>=1.7,<1.8.4", false),
            ("dbt-core==1.11.2 # was ==1.4\ndbt-common==1.2", false),
            ("dbt-core>=1.5,<2", false),
        ] {
            assert_eq!(is_too_old(text, "trino"), expected, "{text}");
        }
    }
}
