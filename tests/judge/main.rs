//! A few seeds of the generator in this folder, where real dbt says which edits must fail.

use std::process::Command;

/// The script fails on any disagreement. Its counts show that there were edits on both sides of the line.
fn agrees_with_dbt(arguments: &[&str]) {
    let out = tempfile::tempdir().unwrap();
    let mut judge = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/judge"));
    judge
        .args(["--binary", env!("CARGO_BIN_EXE_rowcall")])
        .args(["--seeds", "2", "--edits", "8", "--out"])
        .arg(out.path())
        .args(arguments);
    let output = judge.output().unwrap();
    let counts = String::from_utf8_lossy(&output.stdout);
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{counts}{errors}");
    assert!(counts.contains("edits: 16\n"), "{counts}");
    assert!(!counts.contains("broke dbt: 0\n"), "{counts}");
    assert!(!counts.contains("broke dbt: 16\n"), "{counts}");
}

#[test]
fn generated_edits_fail_exactly_where_a_deploy_through_dbt_does() {
    agrees_with_dbt(&[]);
}

#[test]
fn so_do_edits_of_what_keeps_state_when_deployed_through_dbt() {
    agrees_with_dbt(&["--state", "--seed", "202"]);
}
