//! Making UUIDs, and reading what they tell.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bennu_types::{Interval, Result, SqlError, SqlState, Timestamp, Uuid};

use crate::declare::{Instant, overloads};
use crate::function::Call;

/// Version 7 counts milliseconds in 48 bits; the next twelve hold their fraction.
const TICKS_PER_MILLISECOND: i64 = 1 << 12;
const MILLISECONDS: i64 = 1 << 48;

/// Version 1 counts tenths of microseconds from the Gregorian reform, so many before 1970.
const GREGORIAN_TICKS: i64 = 0x01b2_1dd2_1381_4000;

overloads! { call;
    "gen_random_uuid" | "uuidv4"() -> Uuid [volatile, total] = Uuid::new_v4();
    "uuidv7"() -> Uuid [volatile, total] = time_ordered(next_tick());
    "uuidv7"(shift: Interval) -> Uuid [volatile] = shifted(shift, call)?;
    "uuid_extract_version"(uuid: Uuid) -> Option<i16> [total] = version(uuid);
    "uuid_extract_timestamp"(uuid: Uuid) -> Option<Instant> [total] = timestamp(uuid).map(Instant);
}

/// The clock, but never the same twice and never running backwards.
fn next_tick() -> u64 {
    static LAST_TICK: AtomicU64 = AtomicU64::new(0);
    let micros = Timestamp::now().micros() - Timestamp::UNIX_EPOCH.micros();
    LAST_TICK.fetch_max((micros * (TICKS_PER_MILLISECOND / 8) / 125) as u64, Relaxed);
    LAST_TICK.fetch_add(1, Relaxed)
}

fn time_ordered(tick: u64) -> Uuid {
    let (_, variant_and_chance) = Uuid::new_v4().as_u64_pair();
    Uuid::from_u64_pair(tick >> 12 << 16 | 0x7000 | tick & 0xfff, variant_and_chance)
}

fn shifted(shift: Interval, call: &Call) -> Result<Uuid> {
    let now = Timestamp::now();
    let micros = i128::from(call.zone().add(now, shift)?.micros()) - i128::from(now.micros());
    let tick = i128::from(next_tick()) + micros * i128::from(TICKS_PER_MILLISECOND) / 1000;
    if !(0..(MILLISECONDS * TICKS_PER_MILLISECOND).into()).contains(&tick) {
        let message = "timestamp out of range for UUID version 7";
        return Err(SqlError::new(SqlState::DATETIME_FIELD_OVERFLOW, message));
    }
    Ok(time_ordered(tick as u64))
}

fn version(uuid: Uuid) -> Option<i16> {
    (uuid.get_variant() == uuid::Variant::RFC4122).then(|| uuid.get_version_num() as i16)
}

fn timestamp(uuid: Uuid) -> Option<Timestamp> {
    let (low, middle, high, _) = uuid.as_fields();
    let (low, middle, high) = (i64::from(low), i64::from(middle), i64::from(high & 0xfff));
    let micros = match version(uuid)? {
        1 => (high << 48 | middle << 32 | low) / 10 - GREGORIAN_TICKS / 10,
        7 => (low << 16 | middle) * 1000,
        _ => return None,
    };
    Timestamp::from_micros(micros + Timestamp::UNIX_EPOCH.micros())
}
