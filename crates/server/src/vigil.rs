//! Keeping a lane awake between statements that follow each other closely.
//!
//! Going to sleep and being woken costs more than a short statement does, and leaves the processor's
//! caches cold. So while replies go out in quick succession, one task keeps the thread polling its
//! sockets. It gives way to any other thread, and stops at the first pause; a server under light
//! load never spins.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

/// The longest gap between replies that still counts as quick succession.
const PAUSE: Duration = Duration::from_micros(100);

pub(crate) struct Vigil {
    origin: Instant,
    /// In microseconds after `origin`.
    last_reply: AtomicU64,
    is_kept: AtomicBool,
}

impl Vigil {
    pub fn new() -> Self {
        Self { origin: Instant::now(), last_reply: 0.into(), is_kept: false.into() }
    }

    /// Must be called on the lane.
    pub fn note_reply(self: &Arc<Self>) {
        let now = self.origin.elapsed();
        let before = Duration::from_micros(self.last_reply.swap(now.as_micros() as u64, Relaxed));
        if now < before + PAUSE && !self.is_kept.swap(true, Relaxed) {
            tokio::spawn(self.clone().keep());
        }
    }

    async fn keep(self: Arc<Self>) {
        loop {
            let last_reply = self.last_reply.load(Relaxed);
            if self.origin.elapsed() > Duration::from_micros(last_reply) + PAUSE {
                return self.is_kept.store(false, Relaxed);
            }
            // The runtime polls the sockets before it resumes a task that has yielded.
            tokio::task::yield_now().await;
            if self.last_reply.load(Relaxed) == last_reply {
                std::thread::yield_now();
            }
        }
    }
}
