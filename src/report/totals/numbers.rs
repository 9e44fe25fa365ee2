//! Totals and their movements, with no more digits than a reader needs.

use crate::words::number;

const MOST_DECIMALS: usize = 8;
/// Beyond this, a float no longer holds every whole number.
const LARGEST_IN_FULL: f64 = 1e15;

/// The share by which a number moved, unless it did not, or was 0.
pub fn relative(before: f64, after: f64) -> Option<f64> {
    let share = (after - before) / before.abs();
    (share.is_finite() && share != 0.0).then_some(share)
}

/// Such as "−3.0%". It is never rounded to nothing.
pub fn percent(share: f64) -> String {
    let sign = if share < 0.0 { '−' } else { '+' };
    match share.abs() * 100.0 {
        ..0.005 if share < 0.0 => "down under 0.01%".to_owned(),
        ..0.005 => "up under 0.01%".to_owned(),
        size @ ..0.1 => format!("{sign}{size:.2}%"),
        size @ ..99.95 => format!("{sign}{size:.1}%"),
        size => format!("{sign}{}%", amount(size, 0)),
    }
}

/// Two totals with the same decimals: the fewest that show their size and tell them apart.
pub fn amounts(before: f64, after: f64) -> [String; 2] {
    let both = [before, after];
    let fewest = match before.abs().max(after.abs()) {
        _ if both.iter().all(|it| it.fract() == 0.0) => 0,
        10_000.0.. => 0,
        1.0.. => 2,
        _ => 4,
    };
    let mut shown = (fewest..=MOST_DECIMALS).map(|decimals| both.map(|it| amount(it, decimals)));
    let apart = shown.find(|[from, to]| from != to);
    apart.unwrap_or_else(|| both.map(|it| format!("{it:.3e}")))
}

fn amount(value: f64, decimals: usize) -> String {
    let sign = if value < 0.0 { "−" } else { "" };
    if value.abs() >= LARGEST_IN_FULL {
        return format!("{sign}{:.4e}", value.abs());
    }
    let digits = format!("{:.decimals$}", value.abs());
    let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
    format!("{sign}{}{fraction}", number(whole.parse().unwrap_or(0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn totals_are_short_and_still_differ() {
        for (before, after, expected) in [
            (19.0, 20.0, "19 20"),
            (1_321_934.25, 1_282_276.0, "1,321,934 1,282,276"),
            (1_321_934.27, 1_321_934.28, "1,321,934.27 1,321,934.28"),
            (-12.5, 1.0 / 3.0, "−12.50 0.33"),
            (0.012_34, 0.5, "0.0123 0.5000"),
            (2e20, 3e20, "2.0000e20 3.0000e20"),
        ] {
            assert_eq!(amounts(before, after).join(" "), expected);
        }
    }

    #[test]
    fn a_movement_keeps_its_sign_and_is_never_nothing() {
        let moved = |before, after| relative(before, after).map(percent);
        for (before, after, expected) in [
            (700.0, 679.0, "−3.0%"),
            (-100.0, -50.0, "+50.0%"),
            (10_000.0, 10_004.0, "+0.04%"),
            (1e9, 1e9 - 1.0, "down under 0.01%"),
            (1.0, 101.0, "+10,000%"),
            (5.0, 0.0, "−100%"),
        ] {
            assert_eq!(moved(before, after).as_deref(), Some(expected));
        }
        assert_eq!([moved(0.0, 1.0), moved(2.0, 2.0)], [None, None]);
    }
}
