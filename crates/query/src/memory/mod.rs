//! The memory that all running queries share, and what they do when it is used up.
//!
//! | holder | when the [`Pool`] refuses it |
//! |---|---|
//! | the long route's sorts, groups and joins | writes to the spill folder |
//! | a [`Spool`]: the rows of a WITH item, of RETURNING, of a cursor | the same |
//! | a [`Charge`]: whatever must be in memory as a whole | fails with 53200 |

mod pool;
mod spool;

use bennu_functions::from_datafusion;
use bennu_types::{Jsonb, Result, Value};
use datafusion_execution::memory_pool::MemoryReservation;

pub(crate) use self::pool::Pool;
pub(crate) use self::spool::{PAGE_BYTES, Spool, SpoolReader};
use crate::execution::Execution;

/// Memory that cannot be spilled. A little costs nothing, so short statements never meet the pool.
#[derive(Default)]
pub(crate) struct Charge {
    unreported: usize,
    reservation: Option<MemoryReservation>,
}

impl Charge {
    #[inline]
    pub fn add(&mut self, bytes: usize, execution: &Execution) -> Result<()> {
        self.unreported += bytes;
        if self.unreported < PAGE_BYTES { Ok(()) } else { self.report(execution) }
    }

    #[cold]
    fn report(&mut self, execution: &Execution) -> Result<()> {
        let reservation = self.reservation.get_or_insert_with(|| execution.pool().unspillable());
        reservation.try_grow(std::mem::take(&mut self.unreported)).or_else(|refusal| {
            // The long route may be able to spill it.
            execution.refuse_if_budgeted()?;
            Err(from_datafusion(refusal))
        })
    }

    pub fn is_negligible(&self) -> bool {
        self.reservation.is_none()
    }
}

/// About how much memory a value takes.
#[inline]
pub(crate) fn weight(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::Text(text) | Value::Json(text) => text.len(),
            Value::Bytes(bytes) => bytes.len(),
            Value::Jsonb(tree) => tree_weight(tree),
            Value::Array(array) => row_weight(array.items()),
            Value::Record(record) => row_weight(record.values()),
            _ => 0,
        }
}

/// Never zero, since rows without columns must add up too.
pub(crate) fn row_weight(row: &[Value]) -> usize {
    1 + row.iter().map(weight).sum::<usize>()
}

fn tree_weight(tree: &Jsonb) -> usize {
    size_of::<Jsonb>()
        + match tree {
            Jsonb::String(text) => text.len(),
            Jsonb::Array(items) => items.iter().map(tree_weight).sum(),
            Jsonb::Object(members) => {
                members.iter().map(|(key, value)| size_of_val(key) + tree_weight(value)).sum()
            }
            _ => 0,
        }
}
