//! Reading the clock, and waiting.

use std::time::Duration;

use bennu_types::{Date, Interval, Result, Time, Timestamp};

use super::template;
use crate::declare::{Instant, overloads};
use crate::function::Call;

overloads! { call;
    "now" | "current_timestamp" | "transaction_timestamp"() -> Instant [stable, total] =
        Instant(call.session.transaction_time());
    "statement_timestamp"() -> Instant [stable, total] = Instant(call.session.statement_time());
    "clock_timestamp"() -> Instant [volatile, total] = Instant(Timestamp::now());
    "timeofday"() -> Option<String> [volatile] =
        template::write_instant(Timestamp::now(), "Dy Mon DD HH24:MI:SS.US YYYY TZ", call.zone())?;
    "current_date"() -> Date [stable, total] = local_now(call)?.date();
    "localtimestamp"() -> Timestamp [stable, total] = local_now(call)?;
    "localtime"() -> Option<Time> [stable, total] = local_now(call)?.time();

    "pg_sleep"(seconds: f64) -> () [volatile] = sleep(seconds, call)?;
    "pg_sleep_for"(time: Interval) -> () [volatile] = sleep(time.span() as f64 / 1e6, call)?;
    "pg_sleep_until"(end: Instant) -> () [volatile] =
        sleep((end.0.micros() as f64 - Timestamp::now().micros() as f64) / 1e6, call)?;
}

/// What the session's clocks showed when the transaction began.
pub(super) fn local_now(call: &Call) -> Result<Timestamp> {
    call.zone().to_local(call.session.transaction_time())
}

fn sleep(seconds: f64, call: &Call) -> Result<()> {
    // Far beyond any server's life, yet safe to add to a clock.
    const LONGEST: f64 = u32::MAX as f64;
    if seconds > 0.0 {
        call.session.sleep(Duration::from_secs_f64(seconds.min(LONGEST)))
    } else {
        Ok(())
    }
}
