//! Lays one value out by Python's format specification: `[[fill]align][sign][#][0][width][,][.precision][kind]`.

use super::decimal::Decimal;
use crate::data::print;
use crate::error::{Error, Result};
use crate::jinja::Value;

/// The largest width or precision.
const WIDEST: usize = 10_000;
const ALIGNMENTS: [char; 4] = ['<', '>', '^', '='];

#[derive(Default)]
pub struct Layout {
    pub fill: Option<char>,
    pub align: Option<char>,
    /// What goes before a number that is not negative.
    pub sign: Option<char>,
    pub alternate: bool,
    pub zeros: bool,
    pub width: usize,
    pub separator: Option<char>,
    /// For an integer, the least number of digits.
    pub precision: Option<usize>,
    pub kind: Option<char>,
}

/// Takes the first character off a text, if it is one of these.
pub fn take(text: &mut &str, options: &[char]) -> Option<char> {
    let letter = text
        .chars()
        .next()
        .filter(|letter| options.contains(letter))?;
    *text = &text[letter.len_utf8()..];
    Some(letter)
}

/// Takes a width or a precision off a text. None at all is zero.
pub fn take_size(text: &mut &str) -> Result<usize> {
    let rest = text.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let digits = std::mem::replace(text, rest);
    size(
        format!("0{}", &digits[..digits.len() - rest.len()])
            .parse()
            .unwrap_or(u64::MAX),
    )
}

pub fn size(size: u64) -> Result<usize> {
    let size = usize::try_from(size).ok().filter(|size| *size <= WIDEST);
    size.ok_or_else(|| {
        Error::new(format!(
            "a format's width and precision may be at most {WIDEST}"
        ))
    })
}

impl Layout {
    pub fn parse(specification: &str) -> Result<Self> {
        let mut letters = specification.chars();
        let fill = letters
            .next()
            .filter(|_| letters.as_str().starts_with(ALIGNMENTS));
        let rest = &mut if fill.is_some() {
            letters.as_str()
        } else {
            specification
        };
        let layout = Self {
            fill,
            align: take(rest, &ALIGNMENTS),
            sign: take(rest, &['+', '-', ' ']).filter(|sign| *sign != '-'),
            alternate: take(rest, &['#']).is_some(),
            zeros: take(rest, &['0']).is_some(),
            width: take_size(rest)?,
            separator: take(rest, &[',', '_']),
            precision: take(rest, &['.']).map(|_| take_size(rest)).transpose()?,
            kind: take(
                rest,
                &[
                    's', 'd', 'n', 'b', 'o', 'x', 'X', 'c', 'e', 'E', 'f', 'F', 'g', 'G', '%',
                ],
            ),
        };
        if rest.is_empty() {
            Ok(layout)
        } else {
            Err(Error::new(format!("`{specification}` is not a format")))
        }
    }

    pub fn apply(&self, value: &Value) -> Result<String> {
        let text = match (value, value.as_int(), self.kind) {
            (Value::Str(text), _, None | Some('s')) => {
                let text: String = text
                    .chars()
                    .take(self.precision.unwrap_or(usize::MAX))
                    .collect();
                return Ok(self.padded("", &text, '<'));
            }
            (_, Some(code), Some('c')) => {
                let letter = code
                    .try_into()
                    .ok()
                    .and_then(char::from_u32)
                    .ok_or_else(|| value.expected("a character's code"))?;
                return Ok(self.padded("", &letter.to_string(), '>'));
            }
            (_, Some(number), None | Some('d' | 'n' | 'b' | 'o' | 'x' | 'X')) => {
                self.integer(number)
            }
            (_, _, Some('s')) => return Err(value.expected("a string")),
            (_, _, Some('d' | 'b' | 'o' | 'x' | 'X' | 'c')) => {
                return Err(value.expected("an integer"));
            }
            (_, _, Some('f' | 'F')) if let Some(decimal) = value.downcast::<Decimal>() => {
                self.decimal(&decimal.fixed(self.precision)?)
            }
            (_, _, None) if self.precision.is_none() => {
                self.decimal(&value.float().map(|_| value.to_string())?)
            }
            _ => self.decimal(&self.float(value.float()?)),
        };
        Ok(if self.kind.is_some_and(char::is_uppercase) {
            text.to_uppercase()
        } else {
            text
        })
    }

    fn integer(&self, number: i64) -> String {
        let (size, least) = (number.unsigned_abs(), self.precision.unwrap_or(0));
        let (prefix, digits, group) = match self.kind {
            Some('b') => ("0b", format!("{size:0least$b}"), 4),
            Some('o') => ("0o", format!("{size:0least$o}"), 4),
            Some('x' | 'X') => ("0x", format!("{size:0least$x}"), 4),
            _ => ("", format!("{size:0least$}"), 3),
        };
        self.number(
            number < 0,
            if self.alternate { prefix } else { "" },
            &digits,
            group,
            "",
        )
    }

    fn float(&self, number: f64) -> String {
        let places = self.precision.unwrap_or(6);
        let text = match self.kind {
            Some('%') => format!("{:.places$}%", number * 100.0),
            _ if !number.is_finite() => return print::float(number),
            Some('f' | 'F') => format!("{number:.places$}"),
            Some('e' | 'E') => print::python_exponent(&format!("{number:.places$e}")),
            _ => self.general(number, places.max(1)),
        };
        let mut text = text.to_lowercase();
        if self.alternate && !text.contains('.') {
            text.insert(text.find(['e', '%']).unwrap_or(text.len()), '.');
        }
        text
    }

    /// So many significant digits, with an exponent only if they are far from the point.
    fn general(&self, number: f64, digits: usize) -> String {
        let scientific = format!("{number:.*e}", digits - 1);
        let power: i64 = scientific
            .split_once('e')
            .and_then(|(_, power)| power.parse().ok())
            .unwrap_or(0);
        // Without a kind, a fixed number keeps a digit after its point.
        let least_places = i64::from(self.kind.is_none());
        let places = digits as i64 - 1 - power;
        let is_fixed = power >= -4 && places >= least_places;
        let text = if is_fixed {
            format!("{number:.*}", places as usize)
        } else {
            print::python_exponent(&scientific)
        };
        let (mantissa, exponent) = text.split_at(text.find('e').unwrap_or(text.len()));
        if self.alternate || !mantissa.contains('.') {
            return text;
        }
        match mantissa.trim_end_matches('0') {
            whole if whole.ends_with('.') && is_fixed && least_places == 1 => format!("{whole}0"),
            trimmed => format!("{}{exponent}", trimmed.trim_end_matches('.')),
        }
    }

    /// Lays out a number that is already in decimal digits.
    fn decimal(&self, text: &str) -> String {
        let unsigned = text.trim_start_matches('-');
        let (digits, rest) = unsigned.split_at(
            unsigned
                .find(|letter: char| !letter.is_ascii_digit())
                .unwrap_or(unsigned.len()),
        );
        self.number(text.starts_with('-'), "", digits, 3, rest)
    }

    fn number(
        &self,
        is_negative: bool,
        prefix: &str,
        digits: &str,
        group: usize,
        rest: &str,
    ) -> String {
        let lead: String = if is_negative { Some('-') } else { self.sign }
            .into_iter()
            .chain(prefix.chars())
            .collect();
        let align = self.align.unwrap_or(if self.zeros { '=' } else { '>' });
        // Zeros that fill the width are digits too, and so are grouped.
        let least = if align == '=' && self.fill() == '0' {
            self.width.saturating_sub(lead.len() + rest.len())
        } else {
            0
        };
        let mut backwards = String::new();
        for (index, digit) in digits
            .chars()
            .rev()
            .chain(std::iter::repeat('0'))
            .enumerate()
        {
            if index >= digits.len() && backwards.len() >= least {
                break;
            }
            backwards.extend(self.separator.filter(|_| index > 0 && index % group == 0));
            backwards.push(digit);
        }
        self.padded(
            &lead,
            &backwards
                .chars()
                .rev()
                .chain(rest.chars())
                .collect::<String>(),
            align,
        )
    }

    fn fill(&self) -> char {
        self.fill.unwrap_or(if self.zeros { '0' } else { ' ' })
    }

    fn padded(&self, lead: &str, text: &str, usual: char) -> String {
        let missing = self.width.saturating_sub(lead.len() + text.chars().count());
        let counts = match self.align.unwrap_or(usual) {
            '<' => [0, 0, missing],
            '^' => [missing / 2, 0, missing.div_ceil(2)],
            '=' => [0, missing, 0],
            _ => [missing, 0, 0],
        };
        let [before, between, after] = counts.map(|count| self.fill().to_string().repeat(count));
        format!("{before}{lead}{between}{text}{after}")
    }
}
