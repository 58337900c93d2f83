//! Well-known functions of PostgreSQL and Phoenix that bennu lacks, wholly or for some arguments.
//!
//! Calling one is refused as unsupported, which is truer than saying that it does not exist.

use bennu_types::Type;

const NAMES: &str = "\
    crc32c parse_ident erf erfc gamma lgamma setseed convert normalize is_normalized to_ascii unistr \
    unicode_assigned unicode_version current_time \
    int4range int8range numrange daterange tsrange tstzrange point box circle \
    to_tsvector to_tsquery plainto_tsquery phraseto_tsquery websearch_to_tsquery setweight \
    current_query system_user xpath hashtext hashtextextended \
    collation_key decode_view_index_id partition_id phoenix_row_timestamp raw_row_size row_size \
    rowkey_bytes_string scan_end_key scan_start_key total_segments";

const PREFIXES: [&str; 13] = [
    "bson_", "enum_", "has_", "inet_", "json_", "jsonb_", "lo_", "pg_", "to_reg", "ts_", "txid_",
    "xml", "range_",
];

pub(crate) fn is_missing(name: &str, given: &[Type]) -> bool {
    let lacks_overload =
        matches!((name, given), ("timezone", [Type::Time(_)] | [_, Type::Time(_)]));
    let is_listed = NAMES.split(' ').any(|missing| missing == name)
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    lacks_overload || (is_listed && crate::class_of(name).is_none())
}

/// Whether the operator is one of those that take a `jsonpath`, search text, or order patterns.
pub(crate) fn is_missing_operator(symbol: &str, left: Option<Type>) -> bool {
    matches!(symbol, "@@" | "~<~" | "~<=~" | "~>=~" | "~>~")
        || left == Some(Type::Jsonb) && symbol == "@?"
}
