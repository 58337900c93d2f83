//! What functions may ask of the session that runs them.

use std::fmt::Debug;
use std::time::Duration;

use bennu_types::{Privileges, RegKind, Result, Style, Timestamp, Type, Value};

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
    /// The current role.
    fn user(&self) -> &str;
    fn session_user(&self) -> &str;
    /// Those schemas of the search path that the role can use, each once.
    fn search_path(&self) -> Vec<String>;
    fn backend_pid(&self) -> i32;

    /// A setting as SHOW prints it. An unknown name fails with `UNDEFINED_OBJECT`.
    fn setting(&self, name: &str) -> Result<String>;
    /// Changes a setting, until the transaction ends if `local`, and returns it as SHOW prints it.
    fn set_setting(&self, name: &str, value: &str, local: bool) -> Result<String>;

    /// Takes so many successive values, at least one, and gives the first.
    fn next_values(&self, sequence: &str, count: i64) -> Result<i64>;
    /// The next value, for a column whose identity the sequence is.
    fn next_identity(&self, sequence: &str) -> Result<i64>;
    fn current_value(&self, sequence: &str) -> Result<i64>;
    fn last_value(&self) -> Result<i64>;
    fn set_value(&self, sequence: &str, value: i64, called: bool) -> Result<()>;
    /// The qualified name of the sequence behind a serial or identity column.
    fn serial_sequence(&self, table: &str, column: &str) -> Result<Option<String>>;

    /// How often the statement has come to one place in its text with this seed in a row, before now.
    fn count_draw(&self, place: usize, seed: i64) -> u64;

    /// Takes or releases advisory locks. False if the lock was busy, or was not held.
    fn advise(&self, request: crate::Advisory) -> Result<bool>;

    fn catalog(&self) -> Result<&dyn CatalogReader>;

    fn monitor(&self) -> Result<&dyn crate::Monitor>;

    /// Blocks, but fails early if the statement is cancelled or times out.
    fn sleep(&self, duration: Duration) -> Result<()>;
    /// Fails if the statement has been cancelled or has timed out.
    fn check_interrupt(&self) -> Result<()>;
}

/// The statement's catalog, as the session's search path names its objects. Where an id is asked
/// about, `None` means that no such object has it.
pub trait CatalogReader {
    /// Casts a name or an id to a `reg` type, or an array of either to an array of one.
    fn to_object(&self, value: &Value, ty: Type) -> Result<Value>;
    /// `name` is spelled as in SQL.
    fn find_object(&self, kind: RegKind, name: &str) -> Result<u32>;
    fn find_database(&self, name: &str) -> Result<u32>;
    fn role_name(&self, role: u32) -> Option<&str>;
    /// What a role may do with an object, and what of that it may grant. Role 0 is PUBLIC.
    fn privileges(&self, role: u32, kind: Secured, oid: u32) -> Option<(Privileges, Privileges)>;
    /// Whether `member` is a member of `role`, has its rights, may become it, and is its admin.
    fn standing(&self, member: u32, role: u32) -> [bool; 4];
    fn has_column(&self, relation: u32, column: &Value) -> bool;
    /// Each with the letter of its category, and whether it can be a label without `AS`.
    fn keywords(&self) -> Vec<(&'static str, u8, bool)>;
    /// Whether a relation's bare name finds it.
    fn is_visible(&self, relation: u32) -> Option<bool>;
    fn is_table(&self, relation: u32) -> bool;
    fn definition(&self, defined: Defined, oid: u32, is_pretty: bool) -> Result<Option<String>>;
    /// The SQL that a `pg_node_tree` stands for.
    fn expression(&self, tree: &str, is_pretty: bool) -> Result<Option<String>>;
    /// `class` names the system table that lists the object. Column 0 is the object itself.
    fn comment(&self, class: Option<&str>, oid: u32, column: i32) -> Option<&str>;
    /// About how many bytes a relation or a database holds.
    fn size(&self, oid: u32, extent: Extent) -> Result<Option<i64>>;
    /// A sequence's value, and whether that has been handed out. `None` also for a role with none of
    /// the privileges.
    fn sequence_position(&self, sequence: u32, any_of: Privileges) -> Result<Option<(i64, bool)>>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Secured {
    Relation,
    Sequence,
    Schema,
    Database,
}

#[derive(Clone, Copy, Debug)]
pub enum Defined {
    Constraint,
    /// One of its columns, or with 0 the whole statement.
    Index {
        column: usize,
    },
    Rule,
    View,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Own,
    Indexes,
    Total,
}
