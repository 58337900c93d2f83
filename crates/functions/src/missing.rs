//! Well-known functions of PostgreSQL that bennu lacks, wholly or for some argument types.
//!
//! Calling one is refused as unsupported, which is truer than saying that it does not exist.

const NAMES: &str = "\
    acosd asind atan2d atand cosd cotd sind tand erf erfc gamma lgamma random_normal setseed \
    bit_count casefold convert convert_from convert_to crc32 crc32c get_bit set_bit normalize \
    parse_ident sha224 sha256 sha384 sha512 to_ascii unistr string_to_array string_to_table \
    regexp_instr regexp_match regexp_matches regexp_split_to_array regexp_split_to_table \
    to_char to_date to_number to_timestamp overlaps timeofday current_time timezone \
    uuidv7 uuid_extract_timestamp uuid_extract_version \
    cardinality generate_subscripts trim_array unnest row_to_json to_json to_jsonb \
    int4range int8range numrange daterange tsrange tstzrange \
    to_tsvector to_tsquery plainto_tsquery phraseto_tsquery websearch_to_tsquery setweight \
    corr covar_pop covar_samp mode percentile_cont percentile_disc grouping range_agg \
    col_description obj_description shobj_description format_type to_regclass to_regtype \
    current_schemas current_query inet_client_addr inet_client_port inet_server_addr \
    inet_server_port txid_current";

const PREFIXES: [&str; 9] =
    ["array_", "enum_", "has_", "json_", "jsonb_", "pg_", "regr_", "ts_", "xml"];

pub(crate) fn is_missing(name: &str) -> bool {
    NAMES.split(' ').any(|missing| missing == name)
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}
