//! Plain values to and from JSON.

use serde_json::Value as Json;

use super::{Data, print};

impl From<&Json> for Data {
    fn from(json: &Json) -> Self {
        match json {
            Json::Null => Self::Null,
            Json::Bool(flag) => Self::Bool(*flag),
            Json::Number(number) => number
                .as_i64()
                .map(Self::Int)
                .or_else(|| number.as_f64().map(Self::Float))
                .unwrap_or_default(),
            Json::String(text) => Self::Str(text.clone()),
            Json::Array(items) => Self::List(items.iter().map(Self::from).collect()),
            Json::Object(map) => Self::Map(Box::new(
                map.iter()
                    .map(|(key, item)| (key.clone(), item.into()))
                    .collect(),
            )),
        }
    }
}

/// Dates become ISO 8601 text, and the floats that JSON lacks become null.
impl From<&Data> for Json {
    fn from(data: &Data) -> Self {
        match data {
            Data::Null => Self::Null,
            Data::Bool(flag) => (*flag).into(),
            Data::Int(number) => (*number).into(),
            Data::Float(number) => (*number).into(),
            Data::Str(text) => text.as_str().into(),
            Data::Date(date) => date.to_string().into(),
            Data::DateTime(moment, offset) => print::datetime(*moment, *offset, "T").into(),
            Data::List(items) => items.iter().map(Self::from).collect(),
            Data::Map(map) => map
                .iter()
                .map(|(key, item)| (key.clone(), Self::from(item)))
                .collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_survives_the_round_trip_in_order() {
        let text = r#"{"b":[1,2.5,null,true],"a":{"c":"é"}}"#;
        let data = Data::from(&serde_json::from_str::<Json>(text).unwrap());
        assert_eq!(data.repr(), "{'b': [1, 2.5, None, True], 'a': {'c': 'é'}}");
        assert_eq!(Json::from(&data).to_string(), text);
    }
}
