//! Carries out what the advisory lock functions ask for.

use bennu_functions::{Advisory, AdvisoryKey};
use bennu_table::{AdvisoryLock, Tenure};
use bennu_types::{Notice, Result, SqlState};

use crate::context::Context;

/// False if the lock to take was busy, or that to release was not held.
pub(crate) fn advise(request: Advisory, context: &Context) -> Result<bool> {
    let locks = &context.session.advisory_locks;
    let lock = |key, is_shared| {
        let (key, is_pair) = match key {
            AdvisoryKey::Whole(key) => (key.cast_unsigned(), false),
            AdvisoryKey::Pair(high, low) => {
                (u64::from(high.cast_unsigned()) << 32 | u64::from(low.cast_unsigned()), true)
            }
        };
        AdvisoryLock { database: context.session.database, key, is_pair, is_shared }
    };
    match request {
        Advisory::Lock { key, is_shared, waits, ends_with_transaction } => {
            let tenure = if ends_with_transaction { Tenure::Transaction } else { Tenure::Session };
            if !waits {
                return context.wait(locks.try_lock(lock(key, is_shared), tenure))?;
            }
            let locking = locks.lock(lock(key, is_shared), tenure, context.settings.lock_timeout);
            let runtime = context.session.instance.workers.runtime();
            context.session.interrupt.block_on(locking, runtime)?.map(|()| true)
        }
        Advisory::Unlock { key, is_shared } => {
            let was_held = locks.unlock(lock(key, is_shared));
            if !was_held {
                let kind = if is_shared { "ShareLock" } else { "ExclusiveLock" };
                let message = format!("you don't own a lock of type {kind}");
                context.session.notify(Notice::warning(SqlState::WARNING, message));
            }
            Ok(was_held)
        }
        Advisory::UnlockAll => {
            locks.unlock_all();
            Ok(true)
        }
    }
}
