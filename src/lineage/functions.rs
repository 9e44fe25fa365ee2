//! What lineage must know of particular functions and keywords. All names are in lower case.
//!
//! Any other function is taken to make its result from all of its arguments.

use super::Contents;

fn lists(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == name)
}

/// Those that read columns or relations which their arguments name only as text or as a pattern.
pub fn reads_by_text(name: &str) -> bool {
    const NAMES: &str = "columns connectby crosstab crosstab2 crosstab3 crosstab4 cursor_to_xml
        database_to_xml dblink external_query identifier openquery openrowset query query_table
        query_to_xml result_scan schema_to_xml table table_to_xml to_query ts_stat";
    lists(NAMES, name)
}

/// Those that tell how many values there are, and nothing else of them.
pub fn counts(name: &str) -> bool {
    lists(
        "approx_count_distinct approx_distinct count count_big",
        name,
    )
}

/// Those that give another result in another build.
pub fn is_volatile(name: &str) -> bool {
    const NAMES: &str = "clock_timestamp curdate current_database current_date current_datetime
        current_role current_schema current_time current_timestamp current_user currval curtime
        gen_random_bytes gen_random_uuid generate_uuid get_current_timestamp getdate getutcdate
        localtime localtimestamp monotonically_increasing_id newid nextval now rand randn random
        random_normal randstr session_user shuffle statement_timestamp sysdate sysdatetime
        systimestamp sysutcdatetime timeofday today transaction_timestamp txid_current user
        utc_timestamp uuid uuid_generate_v1 uuid_generate_v4 uuid_string uuidv4 uuidv7";
    lists(NAMES, name)
}

/// Words that parse as a column's name but need not be one, such as `day` in `dateadd(day, 1, x)`.
pub fn is_keyword(word: &str) -> bool {
    const DATE_PARTS: &str = "century d date day dayofmonth dayofweek dayofweekiso dayofyear dd
        decade dow doy epoch epoch_microsecond epoch_millisecond epoch_nanosecond epoch_second h hh
        hour hr isoweek isoyear m mi microsecond millisecond min minute mm mon month ms nanosecond
        ns q qtr quarter s sec second ss us w week weekday weekiso wk y year yearofweek yr yy yyyy";
    const OTHERS: &str =
        "friday monday nfc nfd nfkc nfkd saturday sunday thursday tuesday wednesday";
    let singular = word.strip_suffix('s').unwrap_or(word);
    lists(DATE_PARTS, word) || lists(DATE_PARTS, singular) || lists(OTHERS, word)
}

/// Those whose later arguments are keys or paths into the first.
pub fn takes_keys(name: &str) -> bool {
    const NAMES: &str =
        "element_at fetchval get get_ignore_case get_json_object get_path json_query
        json_query_array json_tuple json_value json_value_array map_extract struct_extract
        try_element_at try_variant_get variant_get";
    const PARTS: [&str; 3] = ["extract", "path_query", "object_field"];
    lists(NAMES, name) || (name.contains("json") && PARTS.iter().any(|part| name.contains(part)))
}

/// What is left of the names in a document once the function has taken it apart.
pub fn contents(name: &str) -> Contents {
    const EVERY_FIELD: &str = "avals each hstore_to_array hstore_to_matrix json_each json_each_text
        json_tree jsonb_each jsonb_each_text map_entries map_values openjson svals";
    if lists(EVERY_FIELD, name) {
        Contents::EveryField
    } else if name == "flatten" {
        Contents::AnyPart
    } else {
        Contents::Named
    }
}

/// Those that make a plain list from their arguments, whose items need no names.
pub fn makes_a_list(name: &str) -> bool {
    lists(
        "array_construct array_generate_range regexp_substr_all split strtok_to_array",
        name,
    )
}

/// Whether a word of SQL is a sign that values are parted from their names, for SQL that cannot be
/// traced.
pub fn drops_names(word: &str) -> bool {
    const NAMES: &str = "hstore row_to_json to_json to_json_string to_jsonb unpivot";
    contents(word) != Contents::Named || lists(NAMES, word) || word.starts_with("crosstab")
}

/// Those that make several rows of one, even in a select list.
pub fn returns_rows(name: &str) -> bool {
    const NAMES: &str = "arrayjoin each explode explode_outer generate_series generate_subscripts
        inline inline_outer json_object_keys jsonb_object_keys jsonb_path_query posexplode
        posexplode_outer regexp_matches regexp_split_to_table skeys stack string_to_table svals
        unnest";
    const PARTS: [&str; 3] = ["_each", "_array_elements", "_recordset"];
    lists(NAMES, name) || (name.starts_with("json") && PARTS.iter().any(|it| name.contains(it)))
}

/// The columns of a function in `from`, where they are always the same.
pub fn fixed_columns(name: &str) -> Option<&'static [&'static str]> {
    Some(match name {
        "each" | "json_each_text" | "jsonb_each" | "jsonb_each_text" => &["key", "value"],
        "json_array_elements"
        | "json_array_elements_text"
        | "jsonb_array_elements"
        | "jsonb_array_elements_text" => &["value"],
        "flatten" => &["seq", "key", "path", "index", "value", "this"],
        "split_to_table" | "strtok_split_to_table" => &["seq", "index", "value"],
        "generator" => &[],
        _ => return None,
    })
}
