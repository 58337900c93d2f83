//! Functions whose results come from the session, the clock or chance.

use std::time::Duration;

use bennu_types::{Date, Interval, Result, SqlError, SqlState, Time, Timestamp, Type, Uuid};

use crate::Environment;
use crate::declare::{Any, Instant, overloads};
use crate::function::Function;
use crate::signature::type_name;

overloads! { call;
    "now" | "current_timestamp" | "transaction_timestamp"() -> Instant [stable, total] =
        Instant(call.session.transaction_time());
    "statement_timestamp"() -> Instant [stable, total] = Instant(call.session.statement_time());
    "clock_timestamp"() -> Instant [volatile, total] = Instant(Timestamp::now());
    "current_date"() -> Date [stable, total] = call.session.transaction_time().date();
    "localtimestamp"() -> Timestamp [stable, total] = call.session.transaction_time();
    "localtime"() -> Option<Time> [stable, total] = call.session.transaction_time().time();

    "version"() -> String [stable] =
        format!("PostgreSQL {}", call.session.setting("server_version")?);
    "current_database" | "current_catalog"() -> &str [stable, total] = call.session.database();
    "current_user" | "current_role" | "session_user" | "user"() -> &str [stable, total] =
        call.session.user();
    "current_schema"() -> Option<String> [stable, total] = call.session.current_schema();
    "pg_backend_pid"() -> i32 [stable, total] = call.session.backend_pid();
    "pg_client_encoding" | "getdatabaseencoding"() -> &str [stable, total] = "UTF8";
    "pg_is_in_recovery"() -> bool [volatile, total] = false;
    "pg_typeof"(_value: Option<Any>) -> String [stable, total, refine(keep_unknown)] =
        type_name(call.function.arguments[0]);

    "current_setting"(name: &str) -> String [stable] = call.session.setting(name)?;
    "current_setting"(name: &str, missing_ok: bool) -> Option<String> [stable] =
        match call.session.setting(name) {
            Err(error) if missing_ok && error.state == SqlState::UNDEFINED_OBJECT => None,
            setting => Some(setting?),
        };
    "set_config"(name: Option<&str>, value: Option<&str>, local: Option<bool>) -> String
        [volatile] = set_config(name, value, local == Some(true), call.session)?;

    "nextval"(sequence: &str) -> i64 [volatile] = call.session.next_value(sequence)?;
    "currval"(sequence: &str) -> i64 [volatile] = call.session.current_value(sequence)?;
    "lastval"() -> i64 [volatile] = call.session.last_value()?;
    "setval"(sequence: &str, value: i64) -> i64 [volatile] =
        call.session.set_value(sequence, value, true).map(|()| value)?;
    "setval"(sequence: &str, value: i64, called: bool) -> i64 [volatile] =
        call.session.set_value(sequence, value, called).map(|()| value)?;
    "pg_get_serial_sequence"(table: &str, column: &str) -> Option<String> [stable] =
        call.session.serial_sequence(table, column)?;

    "pg_sleep"(seconds: f64) -> () [volatile] = sleep(seconds, call.session)?;
    "pg_sleep_for"(time: Interval) -> () [volatile] =
        sleep(time.span() as f64 / 1e6, call.session)?;

    "gen_random_uuid" | "uuidv4"() -> Uuid [volatile, total] = Uuid::new_v4();
    "uuidv7"() -> Uuid [volatile, total] = time_ordered_uuid();
    "uuid_extract_version"(uuid: Uuid) -> Option<i16> [total] =
        (uuid.get_variant() == uuid::Variant::RFC4122).then(|| uuid.get_version_num() as i16);
}

fn keep_unknown(function: &mut Function, given: &[Type]) {
    function.arguments = given.to_vec();
}

fn set_config(
    name: Option<&str>,
    value: Option<&str>,
    local: bool,
    session: &dyn Environment,
) -> Result<String> {
    match (name, value) {
        (Some(name), Some(value)) => session.set_setting(name, value, local),
        (Some(_), None) => Err(SqlError::unsupported("resetting a setting with set_config")),
        (None, _) => {
            Err(SqlError::new(SqlState::NULL_VALUE_NOT_ALLOWED, "SET requires parameter name"))
        }
    }
}

fn sleep(seconds: f64, session: &dyn Environment) -> Result<()> {
    // Far beyond any server's life, yet safe to add to a clock.
    const LONGEST: f64 = u32::MAX as f64;
    if seconds > 0.0 {
        session.sleep(Duration::from_secs_f64(seconds.min(LONGEST)))
    } else {
        Ok(())
    }
}

/// The twelve bits after the milliseconds hold their fraction, and never repeat or run backwards.
fn time_ordered_uuid() -> Uuid {
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
    static LAST_TICK: AtomicU64 = AtomicU64::new(0);
    let micros = (Timestamp::now().micros() - Timestamp::UNIX_EPOCH.micros()) as u64;
    LAST_TICK.fetch_max(micros * 4096 / 1000, Relaxed);
    let tick = LAST_TICK.fetch_add(1, Relaxed);
    let (_, variant_and_chance) = Uuid::new_v4().as_u64_pair();
    Uuid::from_u64_pair(tick >> 12 << 16 | 0x7000 | tick & 0xfff, variant_and_chance)
}
