//! SELECT FOR UPDATE and its kin: locking the rows behind one result row.

use bennu_table::Locked;
use bennu_types::{Result, SqlError};

use crate::execution::Frame;
use crate::node::Lock;
use crate::scalar::Scalar;
use crate::write::key_in;

/// Puts the newest version of each row in the frame, and says whether they still qualify.
pub(super) fn acquire(lock: &Lock, frame: &mut Frame) -> Result<bool> {
    let execution = frame.execution.clone();
    let mut has_changed = false;
    for (table, row) in &lock.targets {
        let Some(key) = key_in(table, row, frame) else { continue };
        let locker = execution.lockers.lock().iter().find(|(oid, _)| *oid == table.oid).cloned();
        let (_, locker) =
            locker.ok_or_else(|| SqlError::internal("a table's rows cannot be locked"))?;
        match execution.context.wait(locker.lock(&key, lock.lock, lock.wait))?? {
            Locked::Unchanged(_) => {}
            Locked::Changed(newest) => {
                frame.load(row, &newest.values);
                has_changed = true;
            }
            Locked::Gone | Locked::AlreadyWritten => return Ok(false),
        }
    }
    if !has_changed {
        return Ok(true);
    }
    for (on, nullable) in &lock.outer_joins {
        if !Scalar::all_hold([on], frame)? {
            frame.set_null(nullable);
        }
    }
    Scalar::all_hold(&lock.condition, frame)
}
