//! The spellings that dbt reads as a null, a number, a date, a time or a boolean in a seed.

use std::fmt;

use jiff::civil::{Date, DateTime, ISOWeekDate, Time, Weekday};
use jiff::{SignedDuration, ToSpan};

/// Stripped from both ends of a number, one after the other in this order.
const CURRENCIES: [char; 19] = [
    '؋', '$', 'ƒ', '៛', '¥', '₡', '₱', '£', '€', '¢', '﷼', '₪', '₩', '₭', '₮', '₦', '฿', '₤', '₫',
];

/// The zeros of the other scripts whose digits turn up in spreadsheets: full-width, Arabic, Persian, Devanagari, Bengali, Thai.
const ZEROS: [char; 6] = ['０', '٠', '۰', '०', '০', '๐'];

pub fn is_null(cell: &str) -> bool {
    let cell = cell.trim();
    cell.is_empty() || cell.eq_ignore_ascii_case("null")
}

pub fn boolean(cell: &str) -> Option<bool> {
    cell.parse()
        .or_else(|_| cell.replace(',', "").trim().to_ascii_lowercase().parse())
        .ok()
}

#[derive(Debug, PartialEq)]
pub enum Number {
    /// `digits` times ten to the `exponent`. The digits have no zero at either end, so zero has none.
    Finite {
        negative: bool,
        digits: String,
        exponent: i64,
    },
    /// Infinities too, which dbt's driver sends as `NaN`.
    NotANumber,
}

impl Number {
    /// Takes `1e3`, and also `-$1,200.50` and `15%`, which is 15.
    pub fn parse(cell: &str) -> Option<Self> {
        let text = cell.trim().trim_matches('%');
        let (mut negative, mut text) = text
            .strip_prefix('-')
            .map_or((false, text), |rest| (true, rest));
        if !text.is_ascii() || text.contains('$') {
            text = CURRENCIES
                .iter()
                .fold(text, |text, symbol| text.trim_matches(*symbol));
        }
        let plain: String;
        if !text.is_ascii() || text.contains([',', '_']) {
            plain = text
                .chars()
                .filter(|c| !matches!(c, ',' | '_'))
                .map(ascii_digit)
                .collect();
            text = &plain;
        }
        let text = text.trim();
        negative ^= text.starts_with('-');
        let text = text.strip_prefix(['-', '+']).unwrap_or(text);
        if ["nan", "inf", "infinity"]
            .iter()
            .any(|word| text.eq_ignore_ascii_case(word))
        {
            return Some(Self::NotANumber);
        }

        let (mantissa, power) = match text.split_once(['e', 'E']) {
            Some((mantissa, power)) => (mantissa, power.parse::<i32>().ok()?),
            None => (text, 0),
        };
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        if whole.len() + fraction.len() == 0
            || !whole
                .bytes()
                .chain(fraction.bytes())
                .all(|b| b.is_ascii_digit())
        {
            return None;
        }
        let mut digits = [whole, fraction].concat();
        let significant = digits.trim_end_matches('0').len();
        let exponent = i64::from(power) + whole.len() as i64 - significant as i64;
        digits.truncate(significant);
        digits.drain(..significant - digits.trim_start_matches('0').len());
        Some(Self::Finite {
            negative,
            exponent: if digits.is_empty() { 0 } else { exponent },
            digits,
        })
    }

    /// The digits that it needs before and after the decimal point.
    pub fn places(&self) -> (i64, i64) {
        match self {
            Self::Finite {
                digits, exponent, ..
            } => (digits.len() as i64 + exponent, -exponent),
            Self::NotANumber => (0, 0),
        }
    }
}

fn ascii_digit(character: char) -> char {
    let digit = |zero: &char| char::from_digit((character as u32).checked_sub(*zero as u32)?, 10);
    ZEROS.iter().find_map(digit).unwrap_or(character)
}

/// As PostgreSQL reads it. Whole numbers are written out, since `integer` takes no exponent.
impl fmt::Display for Number {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Finite {
            negative,
            digits,
            exponent,
        } = self
        else {
            return out.write_str("NaN");
        };
        let sign = if *negative { "-" } else { "" };
        match exponent {
            _ if digits.is_empty() => out.write_str("0"),
            0..=30 => write!(
                out,
                "{sign}{digits}{:0<zeros$}",
                "",
                zeros = *exponent as usize
            ),
            _ => write!(out, "{sign}{digits}e{exponent}"),
        }
    }
}

/// `2024-01-31`, where month and day may have one digit.
pub fn date(cell: &str) -> Option<Date> {
    let (year, rest) = cell.trim().split_once('-')?;
    let (month, day) = rest.split_once('-')?;
    if year.len() != 4 || year == "0000" || !year.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    Date::new(year.parse().ok()?, short_field(month)?, short_field(day)?).ok()
}

/// `2024-01-31 09:30:00`, with neither a fraction nor a zone.
pub fn spaced_time(cell: &str) -> Option<DateTime> {
    let (day, clock) = cell.trim().split_once(char::is_whitespace)?;
    let mut fields = clock.trim_start().splitn(3, ':').map(short_field);
    let time = Time::new(fields.next()??, fields.next()??, fields.next()??, 0).ok()?;
    Some(date(day)?.to_datetime(time))
}

fn short_field(text: &str) -> Option<i8> {
    (text.len() <= 2 && text.bytes().all(|byte| byte.is_ascii_digit()))
        .then(|| text.parse().ok())?
}

/// Any of ISO 8601's forms with a `T`. Gives the zone as written, which is empty if there is none.
pub fn iso_time(cell: &str) -> Option<(DateTime, &str)> {
    let (day, rest) = cell.trim().split_once('T')?;
    let (clock, zone) = rest.split_at(rest.find(['Z', '+', '-']).unwrap_or(rest.len()));
    let (clock, fraction) = clock.split_once(['.', ',']).unwrap_or((clock, "0"));
    let is_zone = matches!(zone, "" | "Z")
        || !zone.starts_with('Z') && has_shape(&zone[1..], &["99", "9999", "99:99"]);
    let is_fraction = !fraction.is_empty() && fraction.bytes().all(|byte| byte.is_ascii_digit());
    if !(is_zone && is_fraction && has_shape(clock, &["99:99:99", "99:99", "99", "9999", "999999"]))
    {
        return None;
    }
    let step = if clock.contains(':') { 3 } else { 2 };
    let field = |index: usize| {
        clock
            .get(index * step..index * step + 2)
            .map_or(Some(0), short_field)
    };
    let time = Time::new(field(0)?, field(1)?, field(2)?, 0).ok()?;

    // The fraction is of the last field given, and is cut to microseconds.
    let unit_seconds = 60_i64.pow(3 - clock.len().div_ceil(step) as u32);
    let fraction = &fraction[..fraction.len().min(9)];
    let billionths = fraction.parse::<i64>().ok()? * 10_i64.pow(9 - fraction.len() as u32);
    let fraction = SignedDuration::from_micros(billionths * unit_seconds / 1000);
    Some((
        iso_date(day)?
            .to_datetime(time)
            .checked_add(fraction)
            .ok()?,
        zone,
    ))
}

/// In a shape, `9` stands for any digit.
fn has_shape(text: &str, shapes: &[&str]) -> bool {
    let shape = || {
        text.bytes()
            .map(|byte| if byte.is_ascii_digit() { b'9' } else { byte })
    };
    shapes.iter().any(|wanted| shape().eq(wanted.bytes()))
}

fn iso_date(text: &str) -> Option<Date> {
    if has_shape(text, &["9999-99-99"]) {
        return date(text);
    }
    let shape: String = text
        .chars()
        .map(|c| if c.is_ascii_digit() { '9' } else { c })
        .collect();
    let digits: String = text.chars().filter(char::is_ascii_digit).collect();
    let field = |at: usize| {
        digits
            .get(at..digits.len().min(at + 2))
            .and_then(short_field)
            .unwrap_or(1)
    };
    if shape == "99" {
        // A century stands for its first year.
        return Date::new(i16::from(field(0)) * 100 + 1, 1, 1).ok();
    }
    let year = digits.get(..4)?.parse().ok().filter(|year| *year > 0)?;
    match shape.as_str() {
        "99999999" | "9999-99" | "999999" | "9999" => Date::new(year, field(4), field(6)).ok(),
        "9999-999" | "9999999" => Date::new(year, 1, 1)
            .ok()?
            .checked_add((digits[4..].parse::<i32>().ok()? - 1).days())
            .ok(),
        "9999-W99-9" | "9999W999" | "9999-W99" | "9999W99" => Some(
            ISOWeekDate::new(
                year,
                field(4),
                Weekday::from_monday_one_offset(field(6)).ok()?,
            )
            .ok()?
            .date(),
        ),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_lose_their_decoration() {
        let cases = [
            ("007", "7"),
            (" -$1,200.50 ", "-12005e-1"),
            ("15%", "15"),
            ("1e3", "1000"),
            ("10.00", "10"),
            ("1_000€", "1000"),
            ("-0.0", "0"),
            (".05", "5e-2"),
            ("--4", "4"),
            ("１２", "12"),
            ("-Infinity", "NaN"),
        ];
        for (cell, loaded) in cases {
            assert_eq!(
                Number::parse(cell)
                    .map(|number| number.to_string())
                    .as_deref(),
                Some(loaded),
                "{cell}"
            );
        }
        for text in [
            "",
            ".",
            "-",
            "$",
            "1 000",
            "1.2.3",
            "1e",
            "0x1f",
            "(5)",
            "2024-01-31",
            "true",
        ] {
            assert_eq!(Number::parse(text), None, "{text}");
        }
    }

    #[test]
    fn only_year_first_dates_are_dates() {
        assert_eq!(date(" 2024-1-5"), Some(jiff::civil::date(2024, 1, 5)));
        for text in [
            "2023-02-29",
            "01/02/2024",
            "24-01-05",
            "2024-01-05 00:00:00",
            "0000-01-01",
            "2024-+1-05",
        ] {
            assert_eq!(date(text), None, "{text}");
        }
    }

    #[test]
    fn a_time_after_a_space_has_exactly_three_fields() {
        assert_eq!(
            spaced_time("2024-01-05  9:30:00"),
            Some(jiff::civil::datetime(2024, 1, 5, 9, 30, 0, 0))
        );
        for text in [
            "2024-01-05",
            "2024-01-05 09:30",
            "2024-01-05 09:30:00.5",
            "2024-01-05 09:30:00+01",
        ] {
            assert_eq!(spaced_time(text), None, "{text}");
        }
    }

    #[test]
    fn iso_times_come_in_many_forms() {
        let cases = [
            (
                "2024-01-05T09:30:00.1234569Z",
                "2024-01-05T09:30:00.123456Z",
            ),
            ("20240105T0930+0530", "2024-01-05T09:30:00+0530"),
            ("2024-01-05T09,5", "2024-01-05T09:30:00"),
            ("2024-W01-5T09", "2024-01-05T09:00:00"),
            ("20T12", "2001-01-01T12:00:00"),
            ("2024-036T09:30", "2024-02-05T09:30:00"),
        ];
        for (cell, loaded) in cases {
            assert_eq!(
                iso_time(cell)
                    .map(|(time, zone)| format!("{time}{zone}"))
                    .as_deref(),
                Some(loaded),
                "{cell}"
            );
        }
        for text in [
            "2024-01-05T24:00:00",
            "2024-1-5T09:30:00",
            "TEXT",
            "2024-01-05T09Z1",
            "2024-01-05T09:30+1",
            "2024-01-05T",
        ] {
            assert_eq!(iso_time(text), None, "{text}");
        }
    }
}
