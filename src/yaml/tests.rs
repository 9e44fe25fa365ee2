//! The expected values are PyYAML's.

use jiff::civil::date;
use jiff::tz::Offset;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn value(text: &str) -> Data {
    parse_data(&format!("key: {text}\n"), "a.yml")
        .unwrap()
        .as_map()
        .unwrap()["key"]
        .clone()
}

fn refusal(text: &str) -> String {
    parse(text, "a.yml").unwrap_err().to_string()
}

#[test]
fn scalars_follow_yaml_1_1() {
    let noon = date(2020, 1, 2).at(12, 0, 0, 500_000_000);
    for (text, expected) in [
        ("", Data::Null),
        ("~", Data::Null),
        ("yes", Data::Bool(true)),
        ("Off", Data::Bool(false)),
        ("01234", Data::Int(668)),
        ("1_000", Data::Int(1000)),
        ("-0x1F", Data::Int(-31)),
        ("0b101", Data::Int(5)),
        ("1:30", Data::Int(90)),
        ("1.50", Data::Float(1.5)),
        (".5", Data::Float(0.5)),
        ("1.0e+3", Data::Float(1000.0)),
        ("1:30.5", Data::Float(90.5)),
        ("-.inf", Data::Float(f64::NEG_INFINITY)),
        ("2020-01-02", Data::Date(noon.date())),
        ("2020-1-2 12:00:00.5", Data::DateTime(noon, None)),
        (
            "2020-01-02T12:00:00.5 -5",
            Data::DateTime(noon, Some(Offset::constant(-5))),
        ),
        ("!!str 12", "12".into()),
        ("'yes'", "yes".into()),
    ] {
        assert_eq!(value(text), expected, "{text}");
    }
    for text in [
        "y", "n", "yEs", "1e3", "1.0e3", "-.5", "089", "0o7", "1:60", "0:30", "2020-1-2", "1.2.3",
        "+",
    ] {
        assert_eq!(value(text), text.into());
    }
}

#[test]
fn merged_keys_come_first_and_yield_to_own_ones() {
    let document = parse(
        "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {w: 0, x: 3, <<: [*a, *b]}",
        "a.yml",
    )
    .unwrap();
    let merged = document.get("c").unwrap();
    let pairs: Vec<_> = merged
        .fields()
        .map(|(key, field)| (key, field.value.to_data().as_int().unwrap()))
        .collect();
    assert_eq!(pairs, [("y", 1), ("z", 2), ("x", 3), ("w", 0)]);
    assert!(merged.as_map().unwrap().discarded.is_empty());
}

#[test]
fn a_repeated_key_wins_and_is_recorded() {
    let document = parse("a: 1\nb: 2\na: 3\n", "a.yml").unwrap();
    assert_eq!(
        document
            .field("a")
            .map(|field| (field.line, field.value.to_data())),
        Some((3, Data::Int(3)))
    );
    let [(key, field)] = &document.as_map().unwrap().discarded[..] else {
        panic!("one field is discarded")
    };
    assert_eq!((key.as_str(), field.line), ("a", 1));
}

#[test]
fn a_comment_may_touch_its_value() {
    assert_eq!(value("['é']#note"), Data::List(vec!["é".into()]));
    assert_eq!(value("\"x\"#note"), "x".into());
}

#[test]
fn refusals_name_line_and_cause() {
    for (text, line, cause) in [
        ("a:\n\t- b\n", 2, "not tabs"),
        ("a: 1\nb: {{ var('x') }}\n", 2, "put quotes"),
        ("a:\u{a0}1\nb: 2\n", 2, "non-breaking"),
        ("```yaml\na: 1\n```", 1, "``` lines"),
        ("a: 2021-02-30", 1, "not a real date"),
        ("a: 1\n---\nb: 2", 2, "second YAML document"),
        ("a: &a [*a]", 1, "its own anchor"),
        ("a: *b", 1, "define the anchor"),
        ("a: !include b", 1, "`!include`"),
    ] {
        let message = refusal(text);
        assert!(
            message.contains(&format!("a.yml:{line}")) && message.contains(cause),
            "{message}"
        );
    }
}

#[test]
fn aliases_and_nesting_are_bounded() {
    let chain = |levels: usize, copies: usize| {
        let level = |n: usize| {
            format!(
                "a{n}: &a{n} [{}]\n",
                format!("*a{}, ", n - 1).repeat(copies)
            )
        };
        format!("a0: &a0 x\n{}", (1..levels).map(level).collect::<String>())
    };
    assert!(refusal(&chain(12, 9)).contains("aliases in this file"));
    assert!(refusal(&chain(200, 1)).contains("levels deep"));
    assert!(refusal(&format!("{}x{}", "[".repeat(200), "]".repeat(200))).contains("levels deep"));
    assert!(parse(&chain(2, 20_000), "a.yml").is_ok());
}

fn any_json() -> impl Strategy<Value = (serde_json::Value, Data)> {
    let leaf = prop_oneof![
        any::<bool>().prop_map(|flag| (flag.into(), Data::Bool(flag))),
        any::<i64>().prop_map(|number| (number.into(), Data::Int(number))),
        "\\PC{0,12}".prop_map(|text| (text.as_str().into(), text.into())),
    ];
    leaf.prop_recursive(4, 32, 4, |inner| {
        prop::collection::vec(inner, 0..4).prop_map(|items| {
            let (json, data): (Vec<_>, Vec<_>) = items.into_iter().unzip();
            (
                serde_json::json!({ "<<": json }),
                Map::from_iter([("<<".to_owned(), Data::List(data))]).into(),
            )
        })
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_is_read_or_refused_with_a_line(text in "([-+.:0-9eExb_TZ é]{1,9}|[\\[\\]{},'\"#|>?!\t\n]|[&*]a|<<: |: |- |2020-01-){0,12}") {
        if let Err(error) = parse(&text, "a.yml") {
            prop_assert!(error.trace[0].line >= 1 && error.help.is_some());
        }
    }

    #[test]
    fn json_reads_as_itself((json, data) in any_json()) {
        prop_assert_eq!(parse_data(&format!("{json:#}"), "a.yml").unwrap(), data);
    }
}
