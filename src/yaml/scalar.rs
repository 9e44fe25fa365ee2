//! YAML 1.1's scalars, with PyYAML's departures: `y` and `n` are text, and `1e3` is no number.

use std::borrow::Cow;

use jiff::civil::{Date, Time};
use jiff::tz::Offset;
use serde_saphyr::granit_parser::Tag;

use crate::data::Data;
use crate::error::{Error, Result};

/// The value of unquoted text.
pub fn plain(text: Cow<str>) -> Result<Data> {
    let typed = match &*text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Data::Null),
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
            Some(Data::Bool(true))
        }
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            Some(Data::Bool(false))
        }
        ".nan" | ".NaN" | ".NAN" => Some(Data::Float(f64::NAN)),
        other
            if other.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) =>
        {
            match integer(other).or_else(|| float(other)) {
                None => timestamp(other).transpose()?,
                number => number,
            }
        }
        _ => None,
    };
    Ok(typed.unwrap_or_else(|| Data::Str(text.into_owned())))
}

/// The value of text under a tag such as `!!str`.
pub fn tagged(text: Cow<str>, tag: &Tag) -> Result<Data> {
    let refusal = || {
        Error::new(format!(
            "the YAML tag `{}` cannot be read here",
            tag.original()
        ))
    };
    match tag.suffix_in_namespace("tag:yaml.org,2002:").as_deref() {
        Some("str") => Ok(Data::Str(text.into_owned())),
        Some("float") => text
            .replace('_', "")
            .parse()
            .map(Data::Float)
            .or_else(|_| plain(text)),
        Some("int" | "bool" | "null" | "timestamp") => plain(text),
        _ => Err(refusal().help("put quotes around text that starts with `!`")),
    }
}

fn split_sign(text: &str) -> (bool, &str) {
    match text.strip_prefix('-') {
        Some(rest) => (true, rest),
        None => (false, text.strip_prefix('+').unwrap_or(text)),
    }
}

/// Whether the text is digits and underscores alone.
fn is_digits(text: &str, radix: u32) -> bool {
    text.chars()
        .all(|letter| letter == '_' || letter.is_digit(radix))
}

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit())
}

/// Digits, then any number of base-60 places: `1:30` is 90.
fn sexagesimal(text: &str) -> Option<i128> {
    let mut places = text.split(':');
    let first = places
        .next()
        .filter(|first| starts_with_digit(first) && is_digits(first, 10))?;
    places.try_fold(first.replace('_', "").parse().ok()?, |sum: i128, place| {
        sum.checked_mul(60)?
            .checked_add(number(place, 1..=2).filter(|place| *place < 60)?.into())
    })
}

fn integer(text: &str) -> Option<Data> {
    let (negative, body) = split_sign(text);
    let in_radix = |digits: &str, radix| {
        is_digits(digits, radix)
            .then(|| i128::from_str_radix(&digits.replace('_', ""), radix).ok())
            .flatten()
    };
    let size = match body.as_bytes() {
        [b'0', b'b', ..] => in_radix(&body[2..], 2),
        [b'0', b'x', ..] => in_radix(&body[2..], 16),
        [b'0', ..] => in_radix(body, 8),
        _ => sexagesimal(body),
    }?;
    let value = if negative { -size } else { size };
    // Beyond 64 bits the digits stay text, which prints as the number would.
    Some(i64::try_from(value).map_or_else(|_| Data::Str(value.to_string()), Data::Int))
}

fn float(text: &str) -> Option<Data> {
    let (negative, body) = split_sign(text);
    let (whole, rest) = body.split_once('.')?;
    let (fraction, exponent) = rest.split_at(rest.find(['e', 'E']).unwrap_or(rest.len()));
    let size = if matches!(body, ".inf" | ".Inf" | ".INF") {
        f64::INFINITY
    } else if !is_digits(fraction, 10) {
        return None;
    } else if whole.contains(':') && exponent.is_empty() {
        sexagesimal(whole)? as f64
            + format!("0.{}", fraction.replace('_', ""))
                .parse::<f64>()
                .ok()?
    } else {
        let starts_well = if whole.is_empty() {
            body == text && starts_with_digit(fraction)
        } else {
            starts_with_digit(whole)
        };
        let signed_exponent = exponent.is_empty()
            || (exponent[1..].starts_with(['+', '-']) && !exponent.contains('_'));
        (starts_well && signed_exponent).then(|| body.replace('_', "").parse().ok())??
    };
    Some(Data::Float(if negative { -size } else { size }))
}

/// A number written with one of these counts of digits.
fn number(text: &str, digits: std::ops::RangeInclusive<usize>) -> Option<i16> {
    (digits.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit()))
        .then(|| text.parse().ok())?
}

/// `None` if the text is not shaped like a date; an error if it is, but no calendar has it.
fn timestamp(text: &str) -> Option<Result<Data>> {
    let (date, time) = text
        .split_once(['T', 't', ' ', '\t'])
        .map_or((text, None), |(date, time)| (date, Some(time)));
    let (year, rest) = date.split_once('-')?;
    let (month, day) = rest.split_once('-')?;
    let width = if time.is_some() { 1..=2 } else { 2..=2 };
    let date = Date::new(
        number(year, 4..=4)?,
        number(month, width.clone())? as i8,
        number(day, width)? as i8,
    )
    .ok();
    let date = date.filter(|date| date.year() > 0);
    let value = match time {
        None => date.map(Data::Date),
        Some(time) => {
            let time = time_of_day(time.trim_start())?;
            date.zip(time)
                .map(|(date, (time, offset))| Data::DateTime(date.to_datetime(time), offset))
        }
    };
    Some(value.ok_or_else(|| {
        Error::new(format!("`{text}` is not a real date")).help("correct it, or put it in quotes")
    }))
}

/// The outer `None` is text of another shape; the inner one is a time that no clock shows.
fn time_of_day(text: &str) -> Option<Option<(Time, Option<Offset>)>> {
    let (clock, zone) = text.split_at(text.find(['Z', '+', '-']).unwrap_or(text.len()));
    let (clock, fraction) = clock
        .trim_end()
        .split_once('.')
        .unwrap_or((clock.trim_end(), ""));
    let (hour, rest) = clock.split_once(':')?;
    let (minute, second) = rest.split_once(':')?;
    if !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let microseconds: i32 = format!("{fraction:0<6.6}").parse().ok()?;
    let offset = match zone {
        "" => None,
        "Z" => Some(0),
        _ => {
            let (negative, size) = split_sign(zone);
            let (hours, minutes) = size.split_once(':').unwrap_or((size, "00"));
            let seconds = i32::from(number(hours, 1..=2)? * 60 + number(minutes, 2..=2)?) * 60;
            Some(if negative { -seconds } else { seconds })
        }
    };
    let (hour, minute, second) = (
        number(hour, 1..=2)?,
        number(minute, 2..=2)?,
        number(second, 2..=2)?,
    );
    let time = Time::new(hour as i8, minute as i8, second as i8, microseconds * 1000);
    Some(
        time.ok()
            .zip(offset.map(Offset::from_seconds).transpose().ok()),
    )
}
