//! Python's `%` and `str.format`. This finds each field's value, and minijinja lays it out.

use minijinja::formatting::{FormatStyle, format};

use super::filters::truncate_to_integer;
use super::modules::strftime;
use crate::data::print;
use crate::error::{Error, Result};
use crate::jinja::{Args, Value, limits};

/// The largest width or precision.
const WIDEST: usize = 10_000;

/// `template % values`.
pub fn percent(template: &str, values: &Value) -> Result<String> {
    let mut positional =
        if let Value::Tuple(items) = values { items.to_vec() } else { vec![values.clone()] }.into_iter();
    let mut next = || positional.next().ok_or_else(|| Error::new("not enough values for the format string"));
    let mut out = String::new();
    let mut rest = template;
    while let Some((before, mut field)) = rest.split_once('%') {
        out.push_str(before);
        if let Some(after) = field.strip_prefix('%') {
            out.push('%');
            rest = after;
            continue;
        }
        let mut named = None;
        if let Some((key, after)) = field.strip_prefix('(').and_then(|field| field.split_once(')')) {
            named = Some(values.item(&key.into()).ok_or_else(|| no_value(key))?);
            field = after;
        }
        let (layout, after) =
            field.split_at(field.find(|letter| !"#0- +123456789.*".contains(letter)).unwrap_or(field.len()));
        let mut after = after.strip_prefix(['h', 'l', 'L']).unwrap_or(after).chars();
        let conversion = after.next().ok_or_else(|| Error::new("the format string ends in the middle of a field"))?;
        let mut layout = layout.to_owned();
        for _ in 0..layout.matches('*').count().min(2) {
            layout = layout.replacen('*', &next()?.integer()?.to_string(), 1);
        }
        out.push_str(&percent_field(&named.map_or_else(&mut next, Ok)?, &layout, conversion)?);
        limits::spend(1).and_then(|()| limits::text_fits(out.len()))?;
        rest = after.as_str();
    }
    // Python lets anything with items go unused, since it might be the mapping for named fields.
    if next().is_ok() && !matches!(values, Value::Dict(_) | Value::List(_) | Value::Undefined { .. }) {
        return Err(Error::new("too many values for the format string"));
    }
    Ok(out + rest)
}

fn percent_field(value: &Value, layout: &str, conversion: char) -> Result<String> {
    let (value, conversion) = match conversion {
        's' | 'r' | 'a' => (converted(value, conversion)?, 's'),
        'd' | 'i' | 'u' => (truncate_to_integer(value)?.into(), 'd'),
        'o' | 'x' | 'X' => (value.integer()?.into(), conversion),
        'e' | 'E' | 'f' | 'F' | 'g' | 'G' => (value.float()?.into(), conversion),
        'c' => (value.clone(), conversion),
        other => return Err(Error::new(format!("`%{other}` is not a format")).help("write `%%` for a percent sign")),
    };
    if layout.is_empty() && conversion == 's' {
        return Ok(value.to_string());
    }
    lay_out(FormatStyle::Printf, &format!("%{layout}{conversion}"), &value)
}

/// `template.format(*args)`.
pub fn braces(template: &str, args: &Args) -> Result<String> {
    fill(template, args, &mut 0)
}

/// `unnamed` counts the `{}` fields so far.
fn fill(template: &str, args: &Args, unnamed: &mut usize) -> Result<String> {
    let mut out = String::new();
    let mut rest = template;
    while let Some(start) = rest.find(['{', '}']) {
        out.push_str(&rest[..start]);
        rest = &rest[start..];
        if rest.starts_with("{{") || rest.starts_with("}}") {
            out.push_str(&rest[..1]);
            rest = &rest[2..];
            continue;
        }
        let end = end_of_field(rest).ok_or_else(|| {
            Error::new("the format string has a brace without a partner").help("double a brace to keep it")
        })?;
        let (field, layout) = rest[1..end].split_once(':').unwrap_or((&rest[1..end], ""));
        let (path, conversion) = field.split_once('!').map_or((field, None), |(path, letter)| (path, Some(letter)));
        let mut value = look_up(path, args, unnamed)?;
        if let Some(conversion) = conversion {
            value = converted(&value, conversion.parse().unwrap_or('?'))?;
        }
        out.push_str(&braces_field(&value, &limits::descend(|| fill(layout, args, unnamed))?)?);
        limits::text_fits(out.len())?;
        rest = &rest[end + 1..];
    }
    Ok(out + rest)
}

/// A field's layout may hold fields, but theirs may not.
fn end_of_field(text: &str) -> Option<usize> {
    let mut depth = 0;
    for (index, brace) in text.match_indices(['{', '}']) {
        depth += if brace == "{" { 1 } else { -1 };
        match depth {
            0 => return Some(index),
            1 | 2 => {}
            _ => break,
        }
    }
    None
}

/// The value of a field such as `0`, `name.attribute` or `name[key]`.
fn look_up(path: &str, args: &Args, unnamed: &mut usize) -> Result<Value> {
    let mut steps = path.split(['.', '[']);
    let value = match steps.next().unwrap_or_default() {
        "" => args.positional.get(std::mem::replace(unnamed, *unnamed + 1)),
        name if let Ok(index) = name.parse::<usize>() => args.positional.get(index),
        name => args.keyword.iter().find(|(key, _)| **key == *name).map(|(_, value)| value),
    };
    steps.try_fold(value.cloned().ok_or_else(|| no_value(path))?, |owner, step| {
        let found = match step.strip_suffix(']') {
            _ if owner.is_undefined() => return Err(owner.expected("a value")),
            Some(key) => owner.item(&key.parse::<usize>().map_or_else(|_| key.into(), Value::from)),
            None => owner.attribute(step),
        };
        Ok(found.unwrap_or_else(|| Value::undefined(path)))
    })
}

fn braces_field(value: &Value, layout: &str) -> Result<String> {
    let field = || format!("{{:{layout}}}");
    match value {
        _ if layout.is_empty() => Ok(value.to_string()),
        Value::Str(_) | Value::Int(_) | Value::Float(_) => lay_out(FormatStyle::StrFormat, &field(), value),
        Value::Bool(flag) => braces_field(&i64::from(*flag).into(), layout),
        _ if let Some(text) = strftime(value, layout) => text,
        _ => braces_field(&value.as_float().ok_or_else(|| value.expected("a string or a number"))?.into(), layout),
    }
}

fn converted(value: &Value, conversion: char) -> Result<Value> {
    let ascii = |letter: char| if letter.is_ascii() { letter.to_string() } else { print::escaped(letter) };
    match conversion {
        's' => Ok(value.text().into()),
        'r' => Ok(value.repr().into()),
        'a' => Ok(value.repr().chars().map(ascii).collect::<String>().into()),
        _ => Err(Error::new("a format's conversion must be `!s`, `!r` or `!a`")),
    }
}

fn lay_out(style: FormatStyle, field: &str, value: &Value) -> Result<String> {
    let mut numbers = field.split(|letter: char| !letter.is_ascii_digit()).filter(|digits| !digits.is_empty());
    if numbers.any(|digits| !digits.parse().is_ok_and(|number: usize| number <= WIDEST)) {
        return Err(Error::new(format!("a format's width and precision may be at most {WIDEST}")));
    }
    let argument = match value {
        Value::Int(number) => minijinja::Value::from(*number),
        Value::Float(number) => minijinja::Value::from(*number),
        other => minijinja::Value::from(other.string()?),
    };
    format(style, field, &[argument])
        .map_err(|_| Error::new(format!("`{field}` cannot format a value of type `{}`", value.type_name())))
}

fn no_value(field: &str) -> Error {
    Error::new(format!("the format string's field `{field}` has no value"))
}
