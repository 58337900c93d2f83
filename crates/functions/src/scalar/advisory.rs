//! The functions that take and release advisory locks.

use crate::declare::overloads;

/// What an advisory lock function asks of its session.
#[derive(Clone, Copy, Debug)]
pub enum Advisory {
    Lock { key: AdvisoryKey, is_shared: bool, waits: bool, ends_with_transaction: bool },
    Unlock { key: AdvisoryKey, is_shared: bool },
    UnlockAll,
}

#[derive(Clone, Copy, Debug)]
pub enum AdvisoryKey {
    Whole(i64),
    Pair(i32, i32),
}

overloads! { call;
    "pg_advisory_lock" | "pg_advisory_lock_shared" | "pg_advisory_xact_lock"
        | "pg_advisory_xact_lock_shared"(key: i64) -> () [volatile] =
        call.session.advise(request(call.function.kind.name(), AdvisoryKey::Whole(key))).map(drop)?;
    "pg_advisory_lock" | "pg_advisory_lock_shared" | "pg_advisory_xact_lock"
        | "pg_advisory_xact_lock_shared"(high: i32, low: i32) -> () [volatile] =
        call.session.advise(request(call.function.kind.name(), AdvisoryKey::Pair(high, low))).map(drop)?;
    "pg_try_advisory_lock" | "pg_try_advisory_lock_shared" | "pg_try_advisory_xact_lock"
        | "pg_try_advisory_xact_lock_shared" | "pg_advisory_unlock"
        | "pg_advisory_unlock_shared"(key: i64) -> bool [volatile] =
        call.session.advise(request(call.function.kind.name(), AdvisoryKey::Whole(key)))?;
    "pg_try_advisory_lock" | "pg_try_advisory_lock_shared" | "pg_try_advisory_xact_lock"
        | "pg_try_advisory_xact_lock_shared" | "pg_advisory_unlock"
        | "pg_advisory_unlock_shared"(high: i32, low: i32) -> bool [volatile] =
        call.session.advise(request(call.function.kind.name(), AdvisoryKey::Pair(high, low)))?;
    "pg_advisory_unlock_all"() -> () [volatile] =
        call.session.advise(Advisory::UnlockAll).map(drop)?;
}

/// Each word of a function's name makes one choice.
fn request(name: &str, key: AdvisoryKey) -> Advisory {
    let has = |word| name.split('_').any(|own| own == word);
    let is_shared = has("shared");
    if has("unlock") {
        return Advisory::Unlock { key, is_shared };
    }
    Advisory::Lock { key, is_shared, waits: !has("try"), ends_with_transaction: has("xact") }
}
