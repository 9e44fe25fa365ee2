//! Card, account and telephone numbers, alone or inside free text.
//!
//! A run of digits is not enough. It needs a checksum, the grouping of a telephone number, or a word before it that
//! says what it is.

use super::names::lists;

/// No such number has fewer digits.
const FEWEST_DIGITS: usize = 7;
const SEPARATORS: [char; 4] = [' ', '-', '.', '/'];

const CUES: &str = "account acct call called card cell compte conta conto cuenta fax handy iban konto kontonummer \
    mobile phone routing sms ssn tel telefon telefone telefono telephone whatsapp";
const AFTER_A_CUE: &str = "at back her him is me no nr num number on them us";

/// Each country's code, and the length of its IBANs.
const IBAN_LENGTHS: &str = "AD24 AE23 AL28 AT20 AZ28 BA20 BE16 BG22 BH22 BR29 BY28 CH21 CR22 CY28 CZ24 DE22 DK18 DO28 \
    EE20 EG29 ES24 FI18 FO18 FR27 GB22 GE22 GI23 GL18 GR27 GT28 HR21 HU28 IE22 IL23 IQ23 IS26 IT27 JO30 KW30 KZ20 LB28 \
    LC32 LI21 LT20 LU20 LV21 MC27 MD24 ME22 MK19 MR27 MT31 MU30 NL18 NO15 PK24 PL28 PS29 PT25 QA29 RO24 RS22 RU33 SA24 \
    SC31 SE24 SI19 SK24 SM27 TN24 TR26 UA29 VA22 VG24 XK20";

/// `is_key` says that the column holds identifiers, one in ten of which passes a card's checksum by chance.
pub fn occur_in(text: &str, is_key: bool) -> bool {
    if text.bytes().filter(u8::is_ascii_digit).count() < FEWEST_DIGITS {
        return false;
    }
    let is_bare_key = is_key && !text.contains(char::is_alphabetic);
    has_iban(text)
        || digit_runs(text).into_iter().any(|(before, run)| {
            let groups: Vec<&str> = run.split(SEPARATORS).collect();
            let may_be_card = !is_bare_key && !run.contains('.');
            (may_be_card && has_card(&groups))
                || (!starts_with_date(&groups) && is_telephone_or_account(before, run, &groups))
        })
}

/// Digits with single separators between them that are no part of a longer word, each with the text before it.
fn digit_runs(text: &str) -> Vec<(&str, &str)> {
    let bytes = text.as_bytes();
    let is_digit = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_digit);
    let mut runs = Vec::new();
    let mut start = 0;
    while start < bytes.len() {
        if !is_digit(start) {
            start += 1;
            continue;
        }
        let mut end = start;
        while is_digit(end) || (is_digit(end + 1) && SEPARATORS.contains(&bytes[end].into())) {
            end += 1;
        }
        let (before, mut run) = (&text[..start], &text[start..end]);
        // In `4111 1111 1111 1111 3x`, the last group belongs to the next word.
        if text[end..].starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
            run = run.rsplit_once(' ').map_or("", |(run, _)| run);
        }
        if !before.ends_with(|c: char| c.is_ascii_alphabetic() || c == '_' || c == '-') {
            runs.push((before, run));
        }
        start = end;
    }
    runs
}

/// An expiry date or an amount may stand right beside the number, so each stretch of groups is tried.
fn has_card(groups: &[&str]) -> bool {
    let mut stretches = (1..=4).flat_map(|length| groups.windows(length));
    stretches.any(|stretch| stretch.iter().all(|it| it.len() >= 4) && is_card(&stretch.concat()))
}

fn is_card(number: &str) -> bool {
    let digits: Vec<u32> = number.chars().filter_map(|c| c.to_digit(10)).collect();
    let is_issued = matches!(
        (digits.len(), digits.as_slice()),
        (15, [3, 4 | 7, ..]) | (16, [4..=6, ..] | [3, 5, ..] | [2, 2..=7, ..])
    );
    let doubled = (digits.iter().rev().enumerate()).map(|(at, digit)| digit << (at % 2));
    is_issued && doubled.map(|n| n / 10 + n % 10).sum::<u32>() % 10 == 0
}

fn starts_with_date(groups: &[&str]) -> bool {
    let is_year = |group: &str| group.len() == 4 && matches!(&group[..2], "19" | "20");
    match groups {
        [first, month, last, ..] if month.len() <= 2 => {
            (is_year(first) && last.len() <= 2) || (first.len() <= 2 && is_year(last))
        }
        _ => false,
    }
}

fn is_telephone_or_account(before: &str, run: &str, groups: &[&str]) -> bool {
    let lengths: Vec<usize> = groups.iter().map(|group| group.len()).collect();
    let digits: usize = lengths.iter().sum();
    // Outside North America a number starts with 0, as in `020 7946 0958` and `06.12.34.56.78`.
    let is_national = run.starts_with('0')
        && (10..=12).contains(&digits)
        && (2..=5).contains(&lengths[0])
        && !groups[0].bytes().all(|digit| digit == b'0')
        && !before.ends_with(':')
        && match lengths[..] {
            [_, _] => !run.contains('.'),
            [_, _, _] | [_, _, _, _] => run.contains(' ') || lengths.last() == Some(&4),
            _ => lengths == [2; 5],
        };
    let is_north_american = lengths == [3, 3, 4] && !run.starts_with(['0', '1']);
    is_national || is_north_american || (digits >= FEWEST_DIGITS && ends_in_a_cue(before))
}

/// As `call me on ` and `Account no.: ` do.
fn ends_in_a_cue(text: &str) -> bool {
    let near = &text[text.ceil_char_boundary(text.len().saturating_sub(40))..];
    let mut words = near.rsplit([' ', ':', '.', '#', '(', '+']);
    words
        .find(|word| !word.is_empty() && !lists(AFTER_A_CUE, word))
        .is_some_and(|word| lists(CUES, word))
}

fn has_iban(text: &str) -> bool {
    let bytes = text.as_bytes();
    bytes.windows(4).enumerate().any(|(start, opening)| {
        let starts_word = start == 0 || !bytes[start - 1].is_ascii_alphanumeric();
        starts_word
            && opening[..2].iter().all(u8::is_ascii_alphabetic)
            && opening[2..].iter().all(u8::is_ascii_digit)
            && starts_with_iban(&text[start..])
    })
}

fn starts_with_iban(text: &str) -> bool {
    let country = IBAN_LENGTHS
        .split(' ')
        .find(|entry| entry[..2].eq_ignore_ascii_case(&text[..2]));
    let Some(Ok(length)) = country.map(|entry| entry[2..].parse::<usize>()) else {
        return false;
    };
    let characters = text.char_indices().filter(|(_, c)| *c != ' ');
    let (places, mut compact): (Vec<usize>, Vec<char>) = characters.take(length).unzip();
    if compact.len() < length || !compact.iter().all(char::is_ascii_alphanumeric) {
        return false;
    }
    let ends_word =
        !text[places[length - 1] + 1..].starts_with(|c: char| c.is_ascii_alphanumeric());
    compact.rotate_left(4);
    let values = compact.iter().filter_map(|c| c.to_digit(36));
    let remainder = values.fold(0, |rest, n| (rest * if n < 10 { 10 } else { 100 } + n) % 97);
    ends_word && remainder == 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_found_inside_text() {
        for text in [
            "paid with 4111 1111 1111 1111 today",
            "order 12 4111-1111-1111-1111 12/28",
            "卡4111111111111111。",
            "amex 3782 822463 10005.",
            r#"{"n":"5555555555554444"}"#,
            "refund to DE89370400440532013000 please",
            "to gb82 west 1234 5698 7654 32 by friday",
            "ring 020 7946 0958 after six",
            "06.12.34.56.78",
            "unter 030/12345678 erreichbar",
            "090-1234-5678",
            "try 415 555 0132",
            "call me on 4155550132",
            "Account no.: 31926819",
        ] {
            assert!(occur_in(text, false), "{text}");
        }
    }

    #[test]
    fn other_numbers_are_not() {
        for text in [
            "order 4111111111111112 shipped",
            "0.4111111111111111",
            "-4111111111111111",
            "ORD-4111111111111111",
            "DE89370400440532013001",
            "de89370400440532013000aabbccddee",
            "call 2026-03-14 10:20",
            "01-02-2026 10:20:30",
            "10:20:05.12345678",
            "05.12345678",
            "1 234 567 890",
            "account_31926819",
            "invoice 31926819",
            "tracking 0123456789",
            "0000-000123",
            "account 4200",
        ] {
            assert!(!occur_in(text, false), "{text}");
        }
    }
}
