//! Finds the passwords, tokens and keys among a profile's settings, for any adapter.

use crate::data::{Data, Map};

const SECRET_WORDS: [&str; 10] = [
    "pass",
    "pwd",
    "token",
    "secret",
    "private_key",
    "access_key",
    "account_key",
    "api_key",
    "apikey",
    "authorization",
];

/// A setting such as `token_uri` or `private_key_path` only says where a secret is.
const ENDINGS_OF_PLACES: [&str; 8] = [
    "_path",
    "file",
    "_uri",
    "_url",
    "_endpoint",
    "_type",
    "_name",
    "_arn",
];

/// Whether a setting of this name holds a credential.
pub fn is_secret_setting(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace('-', "_");
    SECRET_WORDS.iter().any(|word| name.contains(word))
        && !ENDINGS_OF_PLACES.iter().any(|end| name.ends_with(end))
}

/// The secrets in one target's rendered settings, however deeply they are nested.
pub fn of_profile(credentials: &Map) -> Vec<String> {
    let mut found = Vec::new();
    for (name, value) in credentials {
        collect(name, value, &mut found);
    }
    // A throwaway database's password is often its name. Starring that would break reproduction SQL, and give it away.
    for key in ["database", "dbname"] {
        if let Some(database) = credentials.get(key).and_then(Data::as_str) {
            found.retain(|secret| secret != database);
        }
    }
    found
}

fn collect(name: &str, value: &Data, found: &mut Vec<String>) {
    match value {
        Data::Map(settings) => {
            for (name, value) in settings.iter() {
                collect(name, value, found);
            }
        }
        Data::List(items) => {
            for item in items {
                collect(name, item, found);
            }
        }
        // A key file's JSON is often pasted whole into one variable.
        Data::Str(text) if let Ok(serde_json::Value::Object(json)) = serde_json::from_str(text) => {
            for (name, value) in json {
                if let serde_json::Value::String(text) = value {
                    collect(&name, &Data::Str(text), found);
                }
            }
        }
        Data::Str(text) if is_secret_setting(name) => {
            found.push(text.clone());
            found.extend(text.strip_prefix("Bearer ").map(str::to_owned));
        }
        Data::Str(text) => found.extend(in_connection_string(text)),
        // Smaller numbers are settings such as `token_retries`.
        Data::Int(number) if *number > 9999 && is_secret_setting(name) => {
            found.push(number.to_string());
        }
        _ => {}
    }
}

/// The secrets in `scheme://user:password@host?token=…` or in `host=… password=…`.
fn in_connection_string(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    if let Some((_, address)) = text.split_once("://")
        && let Some((login, _)) = address.rsplit_once('@')
        && let Some((_, password)) = login.split_once(':')
    {
        let decoded = percent_encoding::percent_decode_str(password).decode_utf8_lossy();
        found.extend([password.to_owned(), decoded.into_owned()]);
    }
    for pair in text.split(['?', '&', ';', ' ']) {
        if let Some((name, value)) = pair.split_once('=')
            && is_secret_setting(name)
        {
            found.push(value.trim_matches(['\'', '"', '{', '}']).to_owned());
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn secrets_are_found_at_any_depth_and_other_settings_are_not() {
        for (settings, expected) in [
            ("{type: postgres, user: app, password: s1}", "s1"),
            ("{dbname: shop, pass: shop}", ""),
            ("{password: 12345678, port: 15432}", "12345678"),
            (
                "{private_key_path: /k.p8, private_key_passphrase: s1}",
                "s1",
            ),
            (
                "{keyfile_json: {private_key: s1, token_uri: 'https://t'}}",
                "s1",
            ),
            (
                r#"{keyfile_json: '{"type": "sa", "private_key": "s1"}'}"#,
                "s1",
            ),
            ("{secrets: [{type: s3, region: eu, secret: s1}]}", "s1"),
            ("{plugins: [{config: {login: {api_key: s1}}}]}", "s1"),
            ("{path: 'md:shop?motherduck_token=s1'}", "s1"),
            ("{attach: [{path: 'postgres://u:s%401@h/d'}]}", "s%401 s@1"),
            ("{attach: [{path: 'host=h password=s1'}]}", "s1"),
            ("{http_headers: {X-Api-Key: s1}}", "s1"),
        ] {
            let settings = crate::yaml::parse_data(settings, "profiles.yml").unwrap();
            let found = BTreeSet::from_iter(of_profile(settings.as_map().unwrap()));
            assert_eq!(Vec::from_iter(found).join(" "), expected);
        }
    }
}
