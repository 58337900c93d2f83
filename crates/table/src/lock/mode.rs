//! The modes in which things are locked, and which of them conflict.

/// PostgreSQL's table locks, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TableLock {
    AccessShare,
    RowShare,
    RowExclusive,
    ShareUpdateExclusive,
    Share,
    ShareRowExclusive,
    Exclusive,
    AccessExclusive,
}

/// PostgreSQL's row locks, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RowLock {
    KeyShare,
    Share,
    NoKeyUpdate,
    Update,
}

/// What to do about a lock that another transaction holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Wait {
    #[default]
    Block,
    /// Only rows are skipped; a table lock is waited for.
    SkipLocked,
    NoWait,
}

/// What is locked of one key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum KeyLock {
    /// The row that has the key.
    Row(RowLock),
    /// The right to decide whether any row has the key, be it a primary or a unique one. It is
    /// apart from the row's lock so that an insert waits for a rival insert or delete, but not for
    /// someone who has only locked or updated the row.
    Claim,
}

/// One bit among the modes of a resource, and the bits that it conflicts with.
///
/// A table has a bit for each [`TableLock`], then one for each [`KeyLock`] that says that some keys
/// are locked so, then one for each that says that all are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Mode {
    pub bit: u32,
    pub conflicts: u32,
}

const SOME_KEYS: u32 = 8;
const ALL_KEYS: u32 = 16;

impl TableLock {
    pub(crate) fn mode(self) -> Mode {
        let conflicts = match self {
            Self::AccessShare => 0b1000_0000,
            Self::RowShare => 0b1100_0000,
            Self::RowExclusive => 0b1111_0000,
            Self::ShareUpdateExclusive => 0b1111_1000,
            Self::Share => 0b1110_1100,
            Self::ShareRowExclusive => 0b1111_1100,
            Self::Exclusive => 0b1111_1110,
            Self::AccessExclusive => 0b1111_1111,
        };
        Mode { bit: 1 << self as u32, conflicts }
    }
}

impl KeyLock {
    pub(crate) fn mode(self) -> Mode {
        let (bit, conflicts) = match self {
            Self::Row(RowLock::KeyShare) => (0b0_0001, 0b0_1000),
            Self::Row(RowLock::Share) => (0b0_0010, 0b0_1100),
            Self::Row(RowLock::NoKeyUpdate) => (0b0_0100, 0b0_1110),
            Self::Row(RowLock::Update) => (0b0_1000, 0b0_1111),
            Self::Claim => (0b1_0000, 0b1_0000),
        };
        Mode { bit, conflicts }
    }

    pub(crate) fn on_some_keys(self) -> Mode {
        let Mode { bit, conflicts } = self.mode();
        Mode { bit: bit << SOME_KEYS, conflicts: conflicts << ALL_KEYS }
    }

    pub(crate) fn on_all_keys(self) -> Mode {
        let Mode { bit, conflicts } = self.mode();
        Mode { bit: bit << ALL_KEYS, conflicts: conflicts << ALL_KEYS | conflicts << SOME_KEYS }
    }

    /// The modes of a table whose holder needs no such lock on any of its keys.
    pub(crate) fn covered_by(self) -> u32 {
        let at_least_as_strong = match self {
            Self::Row(_) => 0b0_1111 & !(self.mode().bit - 1),
            Self::Claim => self.mode().bit,
        };
        let keeps_lockers_out = TableLock::RowShare.mode().conflicts;
        at_least_as_strong << ALL_KEYS | keeps_lockers_out
    }
}
