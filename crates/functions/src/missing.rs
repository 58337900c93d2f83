//! Well-known functions of PostgreSQL that bennu lacks, wholly or for some argument types.
//!
//! Calling one is refused as unsupported, which is truer than saying that it does not exist.

use bennu_types::Type;

const NAMES: &str = "\
    acosd asind atan2d atand cosd cotd sind tand erf erfc gamma lgamma random_normal setseed \
    convert crc32 crc32c normalize is_normalized parse_ident sha224 sha256 sha384 sha512 \
    to_ascii unistr unicode_assigned unicode_version string_to_array string_to_table \
    regexp_match regexp_matches regexp_split_to_array regexp_split_to_table \
    to_char to_date to_number overlaps timeofday current_time uuid_extract_timestamp \
    cardinality generate_subscripts trim_array unnest row_to_json to_json to_jsonb \
    int4range int8range numrange daterange tsrange tstzrange point box circle \
    to_tsvector to_tsquery plainto_tsquery phraseto_tsquery websearch_to_tsquery setweight \
    corr covar_pop covar_samp mode percentile_cont percentile_disc grouping range_agg \
    col_description obj_description shobj_description format_type acldefault aclexplode \
    current_schemas current_query system_user xpath";

const PREFIXES: [&str; 14] = [
    "array_", "enum_", "has_", "inet_", "json_", "jsonb_", "lo_", "pg_", "regr_", "to_reg", "ts_",
    "txid_", "xml", "range_",
];

pub(crate) fn is_missing(name: &str, given: &[Type]) -> bool {
    let lacks_overload = matches!(
        (name, given),
        ("to_timestamp", [_, _])
            | ("date_add" | "date_subtract", [_, _, _])
            | ("timezone", [_] | [_, Type::Time(_)])
            | ("random", [Type::Numeric(_), _] | [_, Type::Numeric(_)])
            | ("uuidv7", [_])
    );
    lacks_overload
        || NAMES.split(' ').any(|missing| missing == name)
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}
