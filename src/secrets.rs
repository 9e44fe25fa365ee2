//! Which environment variables hold secrets.

/// Whether the variable is a token of the CI system, or of rowcall itself. No template and no child process may read one.
pub fn is_ci_token(_name: &str) -> bool {
    todo!()
}

/// The values that must appear in no output: CI tokens and every `DBT_ENV_SECRET_*`.
pub fn from_environment() -> Vec<String> {
    todo!()
}
