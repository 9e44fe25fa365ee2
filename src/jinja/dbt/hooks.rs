//! Hooks that `config()` puts together while parsing, as in `'analyze ' ~ target.schema ~ '.orders'`.
//!
//! Their text has the loaded target's names in it, but they must run wherever their node is built. So those names are
//! turned back into Jinja.

use crate::data::{Data, Map};

/// What `target.schema` is during a second parse, which shows where in a hook the schema's name came from it.
pub const SCHEMA_MARK: &str = "rowcall_target_schema";

pub fn is_hook(key: &str) -> bool {
    matches!(key, "pre_hook" | "post_hook" | "pre-hook" | "post-hook")
}

/// Whether any hook has the schema's name in it, in any letter case.
pub fn mention(configs: &[Map], schema: &str) -> bool {
    let mut hooks = configs.iter().flatten().filter(|(key, _)| is_hook(key));
    hooks.any(|(_, hook)| {
        hook.to_string()
            .to_lowercase()
            .contains(&schema.to_lowercase())
    })
}

/// Takes over each hook from `marked`, the configs of the second parse, unless more than the schema differs there.
pub fn restore_schema(configs: &mut [Map], marked: &[Map], schema: &str) {
    let forms = [
        (SCHEMA_MARK.to_owned(), schema.to_owned(), "target.schema"),
        (
            SCHEMA_MARK.to_uppercase(),
            schema.to_uppercase(),
            "target.schema | upper",
        ),
    ];
    for (config, marked) in configs.iter_mut().zip(marked) {
        for (key, hook) in config.iter_mut().filter(|(key, _)| is_hook(key)) {
            let Some(marked) = marked.get(key) else {
                continue;
            };
            let (mut as_parsed, mut restored) = (marked.to_string(), marked.clone());
            for (mark, name, expression) in &forms {
                as_parsed = as_parsed.replace(mark, name);
                restore(&mut restored, mark, expression);
            }
            if as_parsed.eq_ignore_ascii_case(&hook.to_string()) {
                *hook = restored;
            }
        }
    }
}

/// Writes `expression` wherever a hook, in any of its forms, has `text`.
pub fn restore(hook: &mut Data, text: &str, expression: &str) {
    match hook {
        // `after_commit` and its kin give JSON.
        Data::Str(json)
            if let Ok(parsed @ serde_json::Value::Object(_)) = serde_json::from_str(json) =>
        {
            let mut parsed = Data::from(&parsed);
            restore(&mut parsed, text, expression);
            *json = serde_json::Value::from(&parsed).to_string();
        }
        Data::Str(sql) => *sql = with_expression(sql, text, expression),
        Data::List(hooks) => hooks
            .iter_mut()
            .for_each(|hook| restore(hook, text, expression)),
        Data::Map(hook) => hook
            .values_mut()
            .for_each(|part| restore(part, text, expression)),
        _ => {}
    }
}

fn with_expression(template: &str, text: &str, expression: &str) -> String {
    let mut pieces = template.split(text);
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match open_string(&result) {
            Some(quote) => result += &format!("{quote} ~ ({expression}) ~ {quote}"),
            None => result += &format!("{{{{ {expression} }}}}"),
        }
        result += piece;
    }
    result
}

/// The quote mark, if `template` ends inside a string inside a Jinja tag.
fn open_string(template: &str) -> Option<char> {
    let (mut in_tag, mut quote, mut previous) = (false, None, ' ');
    for letter in template.chars() {
        match (quote, previous, letter) {
            (Some(_), '\\', _) => {}
            (Some(open), _, _) if open == letter => quote = None,
            (None, '{', '{' | '%') => in_tag = true,
            (None, '}' | '%', '}') => in_tag = false,
            (None, _, '\'' | '"') if in_tag => quote = Some(letter),
            _ => {}
        }
        previous = letter;
    }
    quote
}
