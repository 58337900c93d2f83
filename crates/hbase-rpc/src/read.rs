//! What gets and scans ask for, and how that is put to HBase's stock filters.

use std::ops::Range;

use prost::Message;

use crate::messages::{
    BinaryComparator, BinaryComponentComparator, Column, Comparable, Empty, FilterList, Get,
    KeyOnlyFilter, Named, SingleColumnValueFilter, TimeRange,
};

/// Java's numbers are signed.
pub(crate) const MAX_TIMESTAMP: u64 = i64::MAX as u64;
const MUST_PASS_ALL: i32 = 1;
const MUST_PASS_ONE: i32 = 2;

/// What a read wants of each row.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Read {
    /// Families, each with its qualifiers. An empty list means all.
    pub columns: Vec<(Vec<u8>, Vec<Vec<u8>>)>,
    pub times: Option<Range<u64>>,
    /// The newest alone if `None`.
    pub versions: Option<u32>,
    pub filter: Option<Filter>,
    /// Keeps the blocks out of the server's cache.
    pub skips_cache: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Filter {
    /// Once a test of a cell fails, the later ones do not see that cell.
    And(Vec<Filter>),
    Or(Vec<Filter>),
    /// Keeps the rows whose newest such cell exists and is `op` to `value`, the cell on the left.
    /// With an offset, only as many bytes as `value` has are compared, and they must be there.
    /// A cell that the read does not ask for counts as missing.
    Column {
        family: Vec<u8>,
        qualifier: Vec<u8>,
        op: Op,
        offset: Option<u32>,
        value: Vec<u8>,
    },
    /// Replaces each value by its length, in four big-endian bytes.
    LengthsOnly,
    /// The first cell of each row.
    FirstCell,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Less,
    AtMost,
    Equal,
    AtLeast,
    Greater,
}

impl Op {
    pub(crate) fn number(self) -> i32 {
        match self {
            Self::Less => 0,
            Self::AtMost => 1,
            Self::Equal => 2,
            Self::AtLeast => 4,
            Self::Greater => 5,
        }
    }
}

impl Read {
    /// A scan has the same fields under other numbers.
    pub(crate) fn message(&self) -> Get {
        let columns = self.columns.iter().cloned();
        Get {
            columns: columns.map(|(family, qualifiers)| Column { family, qualifiers }).collect(),
            filter: self.filter.as_ref().map(Filter::message),
            times: self.times.as_ref().map(|times| {
                let to = times.end.min(MAX_TIMESTAMP);
                TimeRange { from: times.start.min(to), to }
            }),
            versions: self.versions.map(|versions| versions.clamp(1, i32::MAX as u32)),
            caches_blocks: self.skips_cache.then_some(false),
            // Servers do by default. That fails a filtered scan in reverse, and can deliver the
            // parts of a large row out of order.
            loads_families_lazily: false,
        }
    }
}

impl Filter {
    fn message(&self) -> Named {
        let list = |operator, filters: &[Self]| {
            let filters = filters.iter().map(Self::message).collect();
            named("FilterList", &FilterList { operator, filters })
        };
        match self {
            // HBase lets every row through an empty list. No row has a family without a name.
            Self::Or(filters) if filters.is_empty() => column(&[], &[], Op::Equal, whole(&[])),
            Self::And(filters) | Self::Or(filters) if filters.len() == 1 => filters[0].message(),
            Self::And(filters) => list(MUST_PASS_ALL, filters),
            Self::Or(filters) => list(MUST_PASS_ONE, filters),
            Self::Column { family, qualifier, op, offset, value } => {
                let part = |offset| {
                    let comparator = BinaryComponentComparator { value: value.clone(), offset };
                    named("BinaryComponentComparator", &comparator)
                };
                column(family, qualifier, *op, offset.map_or_else(|| whole(value), part))
            }
            Self::LengthsOnly => named("KeyOnlyFilter", &KeyOnlyFilter { gives_lengths: true }),
            Self::FirstCell => named("FirstKeyOnlyFilter", &Empty {}),
        }
    }
}

fn column(family: &[u8], qualifier: &[u8], op: Op, comparator: Named) -> Named {
    let filter = SingleColumnValueFilter {
        family: family.to_vec(),
        qualifier: qualifier.to_vec(),
        op: op.number(),
        comparator,
        drops_if_missing: true,
        tests_newest_only: true,
    };
    named("SingleColumnValueFilter", &filter)
}

/// A comparator of whole values.
pub(crate) fn whole(value: &[u8]) -> Named {
    named("BinaryComparator", &BinaryComparator { comparable: Comparable { value: value.into() } })
}

fn named(class: &str, state: &impl Message) -> Named {
    let class = ["org.apache.hadoop.hbase.filter.", class].concat();
    Named { class, state: state.encode_to_vec() }
}
