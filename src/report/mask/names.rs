//! Names that say that a column holds personal data or a secret. The words themselves are in `name_lists`.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

use super::name_lists::{
    self, ABOUT_AFTER, ABOUT_BEFORE, ABOUT_IN_OTHER_SCRIPTS, ENDINGS, IN_OTHER_SCRIPTS,
    KINDS_OF_NAME, LINKS, LOOK_ALIKES, NAME, NEIGHBOURS, PEOPLE,
};

type Phrases = LazyLock<FxHashSet<String>>;

static ALWAYS: Phrases = LazyLock::new(|| phrases(name_lists::ALWAYS));
static TOPICS: Phrases = LazyLock::new(|| phrases(name_lists::TOPICS));

/// The words into which a name such as `patientdob` can be split.
static DICTIONARY: LazyLock<FxHashSet<&str>> = LazyLock::new(|| {
    let all = [
        name_lists::ALWAYS,
        name_lists::TOPICS,
        ABOUT_BEFORE,
        ABOUT_AFTER,
        NAME,
        PEOPLE,
        KINDS_OF_NAME,
        NEIGHBOURS,
        "of to",
    ];
    all.into_iter()
        .flat_map(|list| list.split([' ', '_']))
        .collect()
});

/// No word of the dictionary has more bytes, and no column's name many more.
const LONGEST_WORD: usize = 32;
const LONGEST_NAME: usize = 128;

/// A phrase may also be written as one word, as in `firstname`.
fn phrases(list: &str) -> FxHashSet<String> {
    list.split(' ')
        .map(|phrase| phrase.replace('_', ""))
        .collect()
}

pub fn is_sensitive(column: &str) -> bool {
    if !column.is_ascii() && is_sensitive_in_another_script(column) {
        return true;
    }
    // A warehouse folds `customerEmail` to one word.
    let words: Vec<String> = words(column).into_iter().flat_map(split_up).collect();
    let (Some(first), Some(last)) = (words.first(), words.last()) else {
        return false;
    };
    if holds(&words, &ALWAYS) {
        return true;
    }
    if lists(ABOUT_BEFORE, first) || lists(ABOUT_AFTER, last) {
        return false;
    }
    let ends_so = ENDINGS.split(' ').any(|ending| last.ends_with(ending));
    holds(&words, &TOPICS)
        || names_a_person(&words)
        || (ends_so && !lists(LOOK_ALIKES, last))
        || first.starts_with("password")
}

fn is_sensitive_in_another_script(column: &str) -> bool {
    let column = column.to_lowercase().replace(' ', "_");
    let mut about = ABOUT_IN_OTHER_SCRIPTS.split(' ');
    let mut sensitive = IN_OTHER_SCRIPTS.split(' ');
    sensitive.any(|word| column.contains(word)) && !about.any(|word| column.ends_with(word))
}

/// The fewest words of the dictionary that spell `word`, or else `word` itself.
fn split_up(word: String) -> Vec<String> {
    if word.len() > LONGEST_NAME || DICTIONARY.contains(&*word) {
        return vec![word];
    }
    // For each place, the best way found to spell the word up to there.
    let mut spellings: Vec<Option<Vec<&str>>> = vec![None; word.len() + 1];
    spellings[0] = Some(Vec::new());
    for start in 0..word.len() {
        let Some(so_far) = spellings[start].take() else {
            continue;
        };
        let ends = spellings.iter_mut().enumerate().skip(start + 1);
        for (end, best) in ends.take(LONGEST_WORD) {
            if let Some(part) = word.get(start..end)
                && DICTIONARY.contains(part)
                && best.as_ref().is_none_or(|best| best.len() > so_far.len())
            {
                *best = Some([&so_far[..], &[part]].concat());
            }
        }
    }
    match spellings.pop().flatten() {
        Some(parts) => parts.into_iter().map(str::to_owned).collect(),
        None => vec![word.clone()],
    }
}

/// As `customer_name`, `ship_to_name` and `nom_du_client` do.
fn names_a_person(words: &[String]) -> bool {
    let words: Vec<&String> = words.iter().filter(|word| !lists(LINKS, word)).collect();
    words.windows(2).any(|pair| {
        let (first, second) = (pair[0], pair[1]);
        if lists(NAME, second) {
            return is_person(first) || lists(KINDS_OF_NAME, first);
        }
        // In French, `nombre_clients` counts them.
        lists(NAME, first) && lists(PEOPLE, second) && (first != "nombre" || second != "client")
    })
}

/// A bare `name` is personal in a table of people.
pub fn is_sensitive_in(table: &str, column: &str) -> bool {
    let is_name = lists(NAME, column) || lists("display_name displayname", column);
    is_name && words(table).iter().any(|word| is_person(word))
}

fn is_person(word: &str) -> bool {
    lists(PEOPLE, word) || word.strip_suffix('s').is_some_and(|one| lists(PEOPLE, one))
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

/// The words of `snake_case`, `camelCase` or `Spaced Words`, in lower case and without digits or accents.
pub fn words(name: &str) -> Vec<String> {
    let mut spaced = String::with_capacity(name.len());
    let mut previous = ' ';
    let mut characters = name.chars().peekable();
    while let Some(character) = characters.next() {
        // In `SSNLast`, the last capital starts a word.
        let ends_capitals =
            previous.is_uppercase() && characters.peek().is_some_and(|next| next.is_lowercase());
        if character.is_uppercase() && (previous.is_lowercase() || ends_capitals) {
            spaced.push(' ');
        }
        previous = character;
        for letter in character.to_lowercase() {
            push_without_accent(&mut spaced, letter);
        }
    }
    spaced
        .split(|c: char| !c.is_alphabetic())
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}

fn push_without_accent(text: &mut String, letter: char) {
    let plain = match letter {
        '\u{300}'..='\u{36f}' => return,
        'ß' => return text.push_str("ss"),
        'à'..='å' | 'ą' => 'a',
        'ç' | 'ć' => 'c',
        'è'..='ë' | 'ę' => 'e',
        'ğ' => 'g',
        'ì'..='ï' | 'ı' => 'i',
        'ł' => 'l',
        'ñ' | 'ń' => 'n',
        'ò'..='ö' => 'o',
        'ś' | 'ş' => 's',
        'ù'..='ü' => 'u',
        'ź' | 'ż' => 'z',
        'ё' => 'е',
        other => other,
    };
    text.push(plain);
}

/// The runs of a text that could be names in SQL.
pub fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The names that are not judged as expected, as written or as a warehouse folds them.
    fn misjudged(names: &str, expected: bool) -> Vec<String> {
        let spellings = names
            .split_whitespace()
            .flat_map(|name| [name.to_owned(), name.to_lowercase(), name.to_uppercase()]);
        spellings
            .filter(|name| is_sensitive(name) != expected)
            .collect()
    }

    #[test]
    fn personal_and_secret_names_are_found_however_they_are_written() {
        let names = "email customeremail EMAIL2 e_mail emails firstName date_of_birth dob phone_number \
            customer_name password_hash apiKey ssn_last4 tax_id billing_address_1 ip access_token zip_code \
            customerName passportNumber patientDOB SSNLast4 homePhoneNo billingAddressLine1 userIP dateOfBirth \
            billing_name shippingName ship_to_name cust_nm name_on_card legal_name hashed_pw pwHash user_pass acct_no";
        assert_eq!(misjudged(names, true), [""; 0]);
        assert!(is_sensitive_in("stg_customers", "name") && !is_sensitive_in("products", "name"));
        assert!(is_sensitive_in("clientes", "nombre") && !is_sensitive_in("productos", "nombre"));
    }

    #[test]
    fn so_are_those_of_other_languages() {
        let names = "apellidos contraseña nombre_cliente fecha_de_nacimiento endereço nome_do_cliente prénom \
            nom_du_client motDePasse cognome nachname Geburtsdatum Straße kundenname telefonnummer lieferadresse \
            achternaam personnummer hasło data_urodzenia şifre müşteri_adı tanggal_lahir фамилия дата_рождения \
            имя_клиента 客户姓名 手机号 電話番号 メールアドレス 생년월일 رقم_الهاتف जन्मतिथि pre\u{301}nom";
        assert_eq!(misjudged(names, true), [""; 0]);
    }

    #[test]
    fn ordinary_names_are_not() {
        let names = "id customer_id address_id email_count has_phone email_sent_at product_name name status amount \
            description shipping recipe ordered_at tax hotel user_id country is_mobile \
            emailCount hasPhone addressId productName shipping_method_name billing_period pass_rate secretary \
            automobile smartphone tip zone username_count filename company_name category_name account_id power \
            nombre_producto nombre_clients nom_produit produktname anzahl_emails fettgehalt cantidad fecha genre \
            prix direction название 商品名称 订单号 金額 電話件数 상품명";
        assert_eq!(misjudged(names, false), [""; 0]);
    }
}
