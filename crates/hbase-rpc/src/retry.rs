//! How long a call waits for each try, how long between tries, and when it gives up.

use std::time::{Duration, Instant};

use crate::{
    Client, Error, Result,
    failure::{Failure, Remedy},
};

const FIRST_PAUSE: Duration = Duration::from_millis(4);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// Even a try at the deadline gets a fair chance.
const SHORTEST_TRY: Duration = Duration::from_millis(200);

/// The patience of one call.
pub struct Budget<'a> {
    client: &'a Client,
    began: Instant,
    pause: Duration,
    try_timeout: Duration,
}

impl<'a> Budget<'a> {
    pub fn new(client: &'a Client) -> Self {
        let try_timeout = client.shared.try_timeout;
        Self { client, began: Instant::now(), pause: FIRST_PAUSE, try_timeout }
    }

    /// Starts the deadline anew, for a call that has done a part of its work for good.
    pub fn renew(&mut self) {
        self.began = Instant::now();
    }

    fn remaining(&self) -> Duration {
        self.client.deadline.saturating_sub(self.began.elapsed())
    }

    /// How long to wait for the next reply.
    pub fn timeout(&self) -> Duration {
        self.try_timeout.min(self.remaining().max(SHORTEST_TRY))
    }

    /// The same for a server that is making progress, which the deadline does not hurry.
    pub fn full_timeout(&self) -> Duration {
        self.try_timeout
    }

    /// Fails if the deadline has passed.
    pub fn check(&self, why: impl FnOnce() -> String) -> Result<()> {
        if self.remaining().is_zero() {
            return Err(Error::Unavailable(format!("HBase is unavailable: {}", why())));
        }
        Ok(())
    }

    /// Returns when it is time for another try, or with the error that ends the call.
    pub async fn recover(&mut self, failure: Failure) -> Result<()> {
        if failure.remedy() == Remedy::GiveUp {
            return Err(match failure {
                Failure::Final(error) => error,
                other => Error::Refused(other.to_string()),
            });
        }
        self.check(|| failure.to_string())?;
        tracing::debug!(%failure, "retrying a call to HBase");
        if matches!(failure, Failure::TimedOut(_)) {
            // The request may just be slow, and would then never fit the same timeout.
            self.try_timeout = self.try_timeout.saturating_add(self.try_timeout / 2);
        }
        let pause = self.pause.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.pause = LONGEST_PAUSE.min(self.pause * 2);
        self.client.shared.transport.sleep(pause.min(self.remaining())).await;
        Ok(())
    }
}
