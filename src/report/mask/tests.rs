//! Seeded properties of masking.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::columns::Origin;
use super::message::{KnownWords, without_values};
use super::trace::trace;

/// Each makes a query with the columns `id` and NEW from one, IN, with `id` and OLD.
const STEPS: [&str; 10] = [
    "select id, OLD as NEW from (IN) t",
    "select t.id, upper(t.OLD) || 'x' NEW from (IN) as t join other o on o.code = t.OLD",
    "with s as (IN) select id, case when id > 0 then s.OLD end as NEW from s",
    "select * from (IN) t (id, NEW)",
    "select id, 'none' as NEW from other union all select id, OLD from (IN) t",
    "select id, max(OLD) as NEW from (IN) t group by id",
    "select id, (select t.OLD) as NEW from (IN) t",
    "select t.id, v as NEW from (IN) t, unnest(array[t.OLD]) v",
    "select id, first_value(OLD) over (order by id) as NEW from (select * from (IN) a) b",
    "select id, OLD::text as \"NEW\" from (IN) t where OLD is not null order by OLD",
];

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
    fn a_column_is_followed_through_any_chain_and_its_neighbour_is_not(steps in prop::collection::vec(select(&STEPS[..]), 1..6)) {
        let mut sql = "select id, c0 from people".to_owned();
        for (at, step) in steps.iter().enumerate() {
            sql = step.replace("OLD", &format!("c{at}")).replace("NEW", &format!("c{}", at + 1)).replace("IN", &sql);
        }
        let columns = trace(&sql, "postgres").unwrap();
        let source = Origin::Column("people".into(), "c0".into());
        prop_assert!(columns.read(&format!("c{}", steps.len())).contains(&source), "{sql}");
        prop_assert!(!columns.read("id").contains(&source), "{sql}");
    }

    #[test]
    fn no_value_survives_in_an_error(complaint in select(&COMPLAINTS[..]), around in "[ \"'():=\n,é]{0,4}", value in "Zq[a-z]{4}|9[0-9]{4}") {
        let message = complaint.replace("VALUE", &format!("{around}{value}{around}"));
        let written = ["orders_pkey".to_owned(), "id".to_owned()].into_iter().collect();
        let masked = without_values(&message, KnownWords { written: &written, names_may_be_values: false });
        prop_assert!(!masked.contains(&value), "{masked}");
    }
}
