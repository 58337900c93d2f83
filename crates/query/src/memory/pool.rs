//! Who may have how much.
//!
//! Those that can spill share what the others leave, and are refused early so that they give way.
//! Nobody is refused a small minimum: spilling itself takes memory, and a query must not fail
//! because another got there first.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use datafusion_common::{DataFusionError, Result};
use datafusion_execution::memory_pool::{
    MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};
use parking_lot::Mutex;

/// Enough to merge a few spilled runs.
const MINIMUM_BYTES: usize = 4 << 20;

#[derive(Debug)]
pub(crate) struct Pool {
    pub bytes: usize,
    pub spill_folder: PathBuf,
    held: Mutex<Held>,
}

#[derive(Debug, Default)]
struct Held {
    spillers: usize,
    spillable: usize,
    unspillable: usize,
}

impl Held {
    fn like(&mut self, reservation: &MemoryReservation) -> &mut usize {
        if reservation.consumer().can_spill() { &mut self.spillable } else { &mut self.unspillable }
    }
}

impl Pool {
    pub fn new(bytes: usize, spill_folder: PathBuf) -> Self {
        Self { bytes, spill_folder, held: Mutex::default() }
    }

    pub fn spillable(self: &Arc<Self>) -> MemoryReservation {
        MemoryConsumer::new("").with_can_spill(true).register(&(self.clone() as _))
    }

    pub fn unspillable(self: &Arc<Self>) -> MemoryReservation {
        MemoryConsumer::new("").register(&(self.clone() as _))
    }
}

impl MemoryPool for Pool {
    fn name(&self) -> &str {
        "queries"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.held.lock().spillers += usize::from(consumer.can_spill());
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.held.lock().spillers -= usize::from(consumer.can_spill());
    }

    fn grow(&self, reservation: &MemoryReservation, additional: usize) {
        *self.held.lock().like(reservation) += additional;
    }

    fn shrink(&self, reservation: &MemoryReservation, shrink: usize) {
        *self.held.lock().like(reservation) -= shrink;
    }

    fn try_grow(&self, reservation: &MemoryReservation, additional: usize) -> Result<()> {
        let mut held = self.held.lock();
        let wanted = reservation.size() + additional;
        let left = self.bytes.saturating_sub(held.unspillable);
        let fits = if reservation.consumer().can_spill() {
            wanted <= left / held.spillers.max(1) && held.spillable + additional <= left
        } else {
            additional <= left
        };
        if !fits && wanted > MINIMUM_BYTES {
            return Err(DataFusionError::ResourcesExhausted(format!(
                "The statement must hold more rows at once than fit in {self}, a third of --memory."
            )));
        }
        *held.like(reservation) += additional;
        Ok(())
    }

    fn reserved(&self) -> usize {
        let held = self.held.lock();
        held.spillable + held.unspillable
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.bytes)
    }
}

impl fmt::Display for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {} MB that queries share", self.bytes >> 20)
    }
}
