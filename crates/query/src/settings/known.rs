//! The table of settings.

use std::num::NonZeroU32;
use std::time::Duration;

use bennu_table::Isolation;

use super::Values;
use super::forms;
use super::numbers::Unit;
use super::setting::Kind::{self, Bool, Choice, Cost, Fixed, Integer, Names, Only, Text, Words};
use super::setting::Setting;

/// The settings whose values the protocol reports to the client.
const REPORTED: [&str; 14] = [
    "application_name",
    "client_encoding",
    "DateStyle",
    "default_transaction_read_only",
    "in_hot_standby",
    "integer_datetimes",
    "IntervalStyle",
    "is_superuser",
    "search_path",
    "server_encoding",
    "server_version",
    "session_authorization",
    "standard_conforming_strings",
    "TimeZone",
];

pub(super) const FOR_SUPERUSERS: [&str; 2] =
    ["log_min_duration_statement", "session_replication_role"];

pub(super) fn find(name: &str) -> Option<&'static Setting> {
    SETTINGS.iter().find(|setting| setting.name.eq_ignore_ascii_case(name))
}

pub(super) fn reported() -> impl Iterator<Item = &'static Setting> {
    SETTINGS.iter().filter(|setting| REPORTED.contains(&setting.name))
}

const ANY_BOOL: Kind = Bool(|_, _| ());
const ANY_TEXT: Kind = Text(|_, text| Ok(text.to_owned()));
const ON: Kind = Only(&["on"], &ANY_BOOL);
const OFF: Kind = Only(&["off"], &ANY_BOOL);
const NO_TIMEOUT: Kind = Only(&["0"], &timeout(|_, _| ()));
const C_LOCALE: Kind = Only(&["C", "POSIX", "C.UTF-8", "C.utf8"], &ANY_TEXT);
const MEMORY: Kind = Integer(Unit::Kilobytes, 64..=i32::MAX, |_, _| ());
const WORKERS: Kind = Integer(Unit::None, 0..=1024, |_, _| ());
const ISOLATION: Kind = Only(
    &["repeatable read", "read committed", "read uncommitted"],
    &Choice(&["serializable", "repeatable read", "read committed", "read uncommitted"], isolation),
);
const MESSAGE_LEVELS: &[&str] = &[
    "debug5", "debug4", "debug3", "debug2", "debug1", "log", "info", "notice", "warning", "error",
];
const INTERVAL_STYLES: &[&str] = &["postgres", "postgres_verbose", "sql_standard", "iso_8601"];

const NO_EFFECT: &str = "Accepted for PostgreSQL's clients; has no effect.";

#[rustfmt::skip]
pub(super) static SETTINGS: &[Setting] = &[
    setting("application_name", "", Text(forms::application_name), "The client's name for itself."),
    setting("bytea_output", "hex", Choice(&["escape", "hex"], forms::bytea_output),
        "How bytea is written."),
    setting("client_encoding", "UTF8", Text(forms::client_encoding), "The client's encoding."),
    setting("client_min_messages", "notice", Choice(MESSAGE_LEVELS, forms::client_min_messages),
        "The least severe message that is sent to the client."),
    setting("DateStyle", "ISO, MDY", Words(forms::date_style),
        "How dates are written, and in which order day and month are read."),
    setting("default_transaction_isolation", "read committed", ISOLATION,
        "The isolation level of new transactions."),
    setting("default_transaction_read_only", "off", Bool(|v, on| v.default_read_only = on),
        "Whether new transactions refuse to write."),
    setting("enable_bitmapscan", "on", Bool(|v, on| v.enable_bitmapscan = on),
        "When off, a union of index scans is the last resort."),
    setting("enable_indexonlyscan", "on", Bool(|v, on| v.enable_indexonlyscan = on),
        "When off, a covering scan is the last resort."),
    setting("enable_indexscan", "on", Bool(|v, on| v.enable_indexscan = on),
        "When off, spans of a key or index are the last resort."),
    setting("enable_seqscan", "on", Bool(|v, on| v.enable_seqscan = on),
        "When off, a full scan is the last resort."),
    setting("extra_float_digits", "1",
        Integer(Unit::None, -15..=3, |v, digits| v.style.extra_float_digits = digits as _),
        "Above zero, floats are written exactly; otherwise with this many digits more than usual."),
    setting("idle_in_transaction_session_timeout", "0",
        timeout(|v, ms| v.idle_in_transaction_session_timeout = duration(ms)),
        "How long a session may be idle inside a transaction before it is ended."),
    setting("index_build_rate", "0",
        Integer(Unit::None, 0..=i32::MAX,
            |v, rows| v.index_build_rate = NonZeroU32::new(rows.unsigned_abs())),
        "The most rows a second that an index build reads; 0 sets no limit."),
    setting("IntervalStyle", "postgres", Choice(INTERVAL_STYLES, forms::interval_style),
        "How intervals are written."),
    setting("lock_timeout", "0", timeout(|v, ms| v.lock_timeout = duration(ms)),
        "How long a statement may wait for a lock."),
    setting("log_min_duration_statement", "-1",
        Integer(Unit::Milliseconds, -1..=i32::MAX,
            |v, ms| v.log_min_duration = u64::try_from(ms).ok().map(Duration::from_millis)),
        "A statement that takes this long is logged with its plan; -1 logs none."),
    setting("role", "none", ANY_TEXT, "The current role."),
    setting("search_path", "\"$user\", public", Names(forms::search_path),
        "The schemas in which unqualified names are looked up."),
    setting("session_authorization", "", ANY_TEXT, "The session's user."),
    setting("short_route", "on", Bool(|v, on| v.short_route = on),
        "Whether short statements run row by row, without the vectorised executor."),
    setting("statement_timeout", "0", timeout(|v, ms| v.statement_timeout = duration(ms)),
        "How long a statement may run."),
    setting("TimeZone", "UTC", Text(forms::time_zone), "The time zone in which instants are read, written and given their dates."),

    // Any other value of these would change results in a way that is not implemented.
    setting("array_nulls", "on", ON, "Whether NULL in an array's text is a null."),
    setting("backslash_quote", "safe_encoding",
        Only(&["safe_encoding", "on"], &choice(&["safe_encoding", "on", "off"])),
        "Whether a backslash may escape a quote in E'...'."),
    setting("default_table_access_method", "heap", Text(forms::default_table_access_method),
        "The name under which PostgreSQL's clients know ordinary tables."),
    setting("default_tablespace", "", Text(forms::default_tablespace), "Where tables are kept."),
    setting("default_with_oids", "off", OFF, "Whether new tables have an oid column."),
    setting("idle_session_timeout", "0", NO_TIMEOUT, "How long a session may be idle."),
    setting("lc_messages", "C", C_LOCALE, "The language of messages."),
    setting("lc_monetary", "C", C_LOCALE, "The locale of amounts of money."),
    setting("lc_numeric", "C", C_LOCALE, "The locale of formatted numbers."),
    setting("lc_time", "C", C_LOCALE, "The locale of formatted dates."),
    setting("password_encryption", "scram-sha-256",
        Only(&["scram-sha-256"], &choice(&["md5", "scram-sha-256"])), "How passwords are kept."),
    setting("quote_all_identifiers", "off", OFF, "Whether generated SQL quotes every name."),
    setting("session_replication_role", "origin",
        Only(&["origin", "local"], &choice(&["origin", "replica", "local"])),
        "Whether foreign keys are enforced."),
    setting("standard_conforming_strings", "on", ON,
        "Whether a backslash in '...' stands for itself."),
    setting("transaction_timeout", "0", NO_TIMEOUT, "How long a transaction may last."),
    setting("transform_null_equals", "off", OFF, "Whether = NULL means IS NULL."),

    // These tune what bennu does not have, and cannot change a result.
    inert("check_function_bodies", "on", ANY_BOOL),
    inert("default_statistics_target", "100", Integer(Unit::None, 1..=10_000, |_, _| ())),
    inert("default_toast_compression", "pglz", choice(&["pglz", "lz4"])),
    inert("default_transaction_deferrable", "off", ANY_BOOL),
    inert("effective_cache_size", "4GB", MEMORY),
    inert("enable_hashagg", "on", ANY_BOOL),
    inert("enable_hashjoin", "on", ANY_BOOL),
    inert("enable_material", "on", ANY_BOOL),
    inert("enable_memoize", "on", ANY_BOOL),
    inert("enable_mergejoin", "on", ANY_BOOL),
    inert("enable_nestloop", "on", ANY_BOOL),
    inert("enable_sort", "on", ANY_BOOL),
    inert("enable_tidscan", "on", ANY_BOOL),
    inert("escape_string_warning", "on", ANY_BOOL),
    inert("jit", "off", ANY_BOOL),
    inert("maintenance_work_mem", "64MB", MEMORY),
    inert("max_parallel_maintenance_workers", "2", WORKERS),
    inert("max_parallel_workers_per_gather", "2", WORKERS),
    inert("plan_cache_mode", "auto", choice(&["auto", "force_generic_plan", "force_custom_plan"])),
    inert("random_page_cost", "4", Cost),
    inert("row_security", "on", ANY_BOOL),
    inert("seq_page_cost", "1", Cost),
    inert("synchronize_seqscans", "on", ANY_BOOL),
    inert("synchronous_commit", "on",
        choice(&["local", "remote_write", "remote_apply", "on", "off"])),
    inert("vacuum_cost_delay", "0", timeout(|_, _| ())),
    inert("work_mem", "4MB", MEMORY),
    inert("xmlbinary", "base64", choice(&["base64", "hex"])),
    inert("xmloption", "content", choice(&["content", "document"])),

    setting("fsync", "on", Fixed, "Whether a commit is on disk before it is acknowledged."),
    setting("in_hot_standby", "off", Fixed, "Whether this server only follows another."),
    setting("integer_datetimes", "on", Fixed, "Whether times are kept as integers."),
    setting("is_superuser", "on", Fixed, "Whether the current role may do anything."),
    setting("max_connections", "0", Fixed, "The most sessions of a server; 0 where there is no server."),
    setting("max_identifier_length", "63", Fixed, "The length of the longest name, in bytes."),
    setting("max_index_keys", "32", Fixed, "The most columns that an index may have."),
    setting("scram_iterations", "4096", Fixed, "How often a new password is hashed."),
    setting("server_encoding", "UTF8", Fixed, "The encoding of stored text."),
    setting("server_version", concat!("18.0 (bennu ", env!("CARGO_PKG_VERSION"), ")"), Fixed,
        "The version of PostgreSQL whose dialect is spoken."),
    setting("server_version_num", "180000", Fixed, "server_version as a number."),
];

const fn setting(
    name: &'static str,
    default: &'static str,
    kind: Kind,
    about: &'static str,
) -> Setting {
    Setting { name, default, kind, about }
}

const fn inert(name: &'static str, default: &'static str, kind: Kind) -> Setting {
    setting(name, default, kind, NO_EFFECT)
}

const fn choice(choices: &'static [&'static str]) -> Kind {
    Choice(choices, |_, _| ())
}

const fn timeout(store: fn(&mut Values, i32)) -> Kind {
    Integer(Unit::Milliseconds, 0..=i32::MAX, store)
}

/// Zero turns a timeout off.
fn duration(milliseconds: i32) -> Option<Duration> {
    (milliseconds > 0).then(|| Duration::from_millis(milliseconds.unsigned_abs().into()))
}

fn isolation(values: &mut Values, level: &str) {
    values.default_isolation = match level {
        "repeatable read" => Isolation::RepeatableRead,
        _ => Isolation::ReadCommitted,
    };
}
