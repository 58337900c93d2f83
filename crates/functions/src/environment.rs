//! What functions may ask of the session that runs them.

use std::fmt::Debug;
use std::time::Duration;

use bennu_types::{Result, Style, Timestamp};

/// The session, as functions see it.
///
/// A `sequence` is a name as SQL spells it, or all digits for the sequence's id.
pub trait Environment: Send + Sync + Debug {
    /// The settings that text forms depend on.
    fn style(&self) -> &Style;
    /// When the current transaction began.
    fn transaction_time(&self) -> Timestamp;
    /// When the current statement arrived.
    fn statement_time(&self) -> Timestamp;

    fn database(&self) -> &str;
    fn user(&self) -> &str;
    /// Those schemas of the search path that exist, each once.
    fn search_path(&self) -> Vec<String>;
    fn backend_pid(&self) -> i32;

    /// A setting as SHOW prints it. An unknown name fails with `UNDEFINED_OBJECT`.
    fn setting(&self, name: &str) -> Result<String>;
    /// Changes a setting, until the transaction ends if `local`, and returns it as SHOW prints it.
    fn set_setting(&self, name: &str, value: &str, local: bool) -> Result<String>;

    fn next_value(&self, sequence: &str) -> Result<i64>;
    fn current_value(&self, sequence: &str) -> Result<i64>;
    fn last_value(&self) -> Result<i64>;
    fn set_value(&self, sequence: &str, value: i64, called: bool) -> Result<()>;
    /// The qualified name of the sequence behind a serial or identity column.
    fn serial_sequence(&self, table: &str, column: &str) -> Result<Option<String>>;

    /// Takes or releases advisory locks. False if the lock was busy, or was not held.
    fn advise(&self, request: crate::Advisory) -> Result<bool>;

    /// Blocks, but fails early if the statement is cancelled or times out.
    fn sleep(&self, duration: Duration) -> Result<()>;
    /// Fails if the statement has been cancelled or has timed out.
    fn check_interrupt(&self) -> Result<()>;
}
