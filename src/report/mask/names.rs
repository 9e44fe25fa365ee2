//! Names that say that a column holds personal data or a secret.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

type Phrases = LazyLock<FxHashSet<String>>;

fn phrases(list: &str) -> FxHashSet<String> {
    list.split(' ')
        .map(|phrase| phrase.replace('_', ""))
        .collect()
}

/// Sensitive wherever they stand in a name. Words may also be written together, as in `firstname`.
static ALWAYS: Phrases = LazyLock::new(|| {
    phrases(
        "access_key account_number api_key birth birth_date birthday card_no card_number cc_number \
    cvc cvv date_of_birth dob drivers_license encryption_key family_name first_name fname \
    forename full_name given_name last_name license_number lname maiden_name middle_name \
    national_id national_insurance nick_name passport private_key routing_number secret_key \
    social_security sort_code ssn surname tax_id tax_number",
    )
});

/// Sensitive unless the name is only about them, as `email_count` and `has_phone` are.
static TOPICS: Phrases = LazyLock::new(|| {
    phrases(
        "addr address bank_account cell_phone cookie credential credit_card diagnosis email \
    email_address ethnicity fax gender iban ip ip_address latitude longitude mail mobile msisdn \
    otp passphrase passwd password phone phone_number pii post_code postal_code pwd religion \
    salary secret street tel telephone token user_name zip zip_code",
    )
});

const ENDINGS: &str = "address apikey birthdate email firstname fullname lastname password phone phonenumber salary secret token";

const ABOUT_BEFORE: &str = "count has is n num total";
const ABOUT_AFTER: &str = "at campaign clicks count country date enabled flag id key kind opens orders rate revenue \
    sent sessions sk status time timestamp type users valid verified";

/// Those whose `name` is personal, as a product's is not.
const PEOPLE: &str = "applicant author buyer candidate cardholder client contact customer donor driver employee \
    guest holder lead member passenger patient people person recipient staff student user";

pub fn is_sensitive(column: &str) -> bool {
    let words = words(column);
    let (Some(first), Some(last)) = (words.first(), words.last()) else {
        return false;
    };
    let is_about = lists(ABOUT_BEFORE, first) || lists(ABOUT_AFTER, last);
    let names_a_person = words
        .windows(2)
        .any(|pair| pair[1] == "name" && is_person(&pair[0]));
    // A warehouse folds `customerEmail` to one word.
    let is_run_together =
        ENDINGS.split(' ').any(|ending| last.ends_with(ending)) || first.starts_with("password");
    holds(&words, &ALWAYS)
        || (!is_about && (names_a_person || is_run_together || holds(&words, &TOPICS)))
}

/// A bare `name` is personal in a table of people.
pub fn is_sensitive_in(table: &str, column: &str) -> bool {
    matches!(column, "name" | "display_name") && words(table).iter().any(|word| is_person(word))
}

fn is_person(word: &str) -> bool {
    lists(PEOPLE, word.strip_suffix('s').unwrap_or(word))
}

/// Whether a list of words with spaces between them has this one.
pub fn lists(list: &str, word: &str) -> bool {
    list.split(' ')
        .any(|listed| listed.eq_ignore_ascii_case(word))
}

/// Whether up to three neighbouring words spell one of the phrases, or its plural.
fn holds(words: &[String], phrases: &Phrases) -> bool {
    (1..=3)
        .flat_map(|length| words.windows(length))
        .map(<[String]>::concat)
        .any(|run| {
            let forms = [Some(&*run), run.strip_suffix('s'), run.strip_suffix("es")];
            forms
                .into_iter()
                .flatten()
                .any(|form| phrases.contains(form))
        })
}

/// The lower-case words of `snake_case`, `camelCase` or `Spaced Words`, without digits.
pub fn words(name: &str) -> Vec<String> {
    let mut spaced = String::with_capacity(name.len());
    let mut after_lower = false;
    for character in name.chars() {
        if character.is_uppercase() && after_lower {
            spaced.push(' ');
        }
        after_lower = character.is_lowercase();
        spaced.extend(character.to_lowercase());
    }
    spaced
        .split(|c: char| !c.is_alphabetic())
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}

/// The runs of a text that could be names in SQL.
pub fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn personal_and_secret_names_are_found_however_they_are_written() {
        let names = "email customeremail EMAIL2 e_mail emails firstName FIRSTNAME date_of_birth dob phone_number \
                     customer_name password_hash apiKey ssn_last4 tax_id billing_address_1 ip access_token zip_code";
        assert_eq!(
            names.split_whitespace().find(|name| !is_sensitive(name)),
            None
        );
        assert!(is_sensitive_in("stg_customers", "name") && !is_sensitive_in("products", "name"));
    }

    #[test]
    fn ordinary_names_are_not() {
        let names = "id customer_id address_id email_count has_phone email_sent_at product_name name status amount \
                     description shipping recipe ordered_at tax hotel user_id country is_mobile";
        assert_eq!(
            names.split_whitespace().find(|name| is_sensitive(name)),
            None
        );
    }
}
