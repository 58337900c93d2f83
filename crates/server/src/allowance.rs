//! The memory that all clients' large messages may hold together.
//!
//! Each message has a limit, but many connections could each send one. A message is charged while it
//! grows, and until its last use. One that finds no room is refused, since two that waited for each
//! other's room would wait for ever.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bennu_types::{Result, SqlError, SqlState};

pub(crate) struct Allowance {
    total_bytes: usize,
    free_bytes: AtomicUsize,
}

impl Allowance {
    pub fn new(total_bytes: usize) -> Arc<Allowance> {
        Arc::new(Allowance { total_bytes, free_bytes: total_bytes.into() })
    }

    fn take(&self, bytes: usize) -> bool {
        self.free_bytes.try_update(Relaxed, Relaxed, |free| free.checked_sub(bytes)).is_ok()
    }
}

/// The bytes of one message so far. It holds at most twice what has arrived.
pub(crate) struct Hoard {
    bytes: Vec<u8>,
    final_bytes: usize,
    charged_bytes: usize,
    allowance: Arc<Allowance>,
}

impl Hoard {
    pub fn new(allowance: Arc<Allowance>, final_bytes: usize) -> Hoard {
        Hoard { bytes: Vec::new(), final_bytes, charged_bytes: 0, allowance }
    }

    pub fn extend(&mut self, more: &[u8]) -> Result<()> {
        let needed = self.bytes.len() + more.len();
        if needed > self.charged_bytes {
            let room = needed.next_power_of_two().min(self.final_bytes);
            if !self.allowance.take(room - self.charged_bytes) {
                return Err(self.refusal().with_detail(format!(
                    "The large messages of all connections may have up to {} bytes together.",
                    self.allowance.total_bytes
                )));
            }
            self.charged_bytes = room;
            self.bytes.try_reserve_exact(room - self.bytes.len()).map_err(|_| self.refusal())?;
        }
        self.bytes.extend_from_slice(more);
        Ok(())
    }

    fn refusal(&self) -> SqlError {
        let message = format!("out of memory for a message of {} bytes", self.final_bytes);
        SqlError::new(SqlState::OUT_OF_MEMORY, message)
            .with_hint("Try again, send less at a time, or give the server more --memory.")
    }
}

impl AsRef<[u8]> for Hoard {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Hoard {
    fn drop(&mut self) {
        self.allowance.free_bytes.fetch_add(self.charged_bytes, Relaxed);
    }
}
