//! Seeded properties of masking.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::message::{KnownWords, without_values};

/// How databases put a value into an error.
const COMPLAINTS: [&str; 6] = [
    "invalid input syntax for type integer: \"VALUE\"",
    "Could not convert string 'VALUE' to INT32",
    "Bad int64 value: VALUE",
    "duplicate key value violates unique constraint \"orders_pkey\"\nKey (id)=(VALUE) already exists.",
    "invalid input syntax for type json\nToken \"VALUE\" is invalid.",
    "column \"VALUE\" is not allowed",
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_value_survives_in_an_error(complaint in select(&COMPLAINTS[..]), around in "[ \"'():=\n,é]{0,4}", value in "Zq[a-z]{4}|9[0-9]{4}") {
        let message = complaint.replace("VALUE", &format!("{around}{value}{around}"));
        let is_written = &|word: &str| ["orders_pkey", "id"].contains(&word);
        let masked = without_values(&message, KnownWords { is_written, names_may_be_values: false });
        prop_assert!(!masked.contains(&value), "{masked}");
    }
}
