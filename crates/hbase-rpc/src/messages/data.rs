//! Messages of `ClientService`: reads, writes and their filters.

use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub struct RegionSpecifier {
    #[prost(int32, required, tag = "1")]
    pub kind: i32,
    #[prost(bytes = "vec", required, tag = "2")]
    pub value: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Column {
    #[prost(bytes = "vec", required, tag = "1")]
    pub family: Vec<u8>,
    #[prost(bytes = "vec", repeated, tag = "2")]
    pub qualifiers: Vec<Vec<u8>>,
}

#[derive(Clone, PartialEq, Message)]
pub struct TimeRange {
    #[prost(uint64, required, tag = "1")]
    pub from: u64,
    #[prost(uint64, required, tag = "2")]
    pub to: u64,
}

/// Lacks its row, field 1, so that one encoding serves all the keys of a batch.
#[derive(Clone, PartialEq, Message)]
pub struct Get {
    #[prost(message, repeated, tag = "2")]
    pub columns: Vec<Column>,
    #[prost(message, optional, tag = "4")]
    pub filter: Option<Named>,
    #[prost(message, optional, tag = "5")]
    pub times: Option<TimeRange>,
    #[prost(uint32, optional, tag = "6")]
    pub versions: Option<u32>,
    #[prost(bool, optional, tag = "7")]
    pub caches_blocks: Option<bool>,
    #[prost(bool, required, tag = "14")]
    pub loads_families_lazily: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct GetResponse {
    #[prost(message, optional, tag = "1")]
    pub result: Option<RowResult>,
}

#[derive(Clone, PartialEq, Message)]
pub struct RowResult {
    #[prost(bytes = "vec", repeated, tag = "1")]
    pub inline_cells: Vec<Vec<u8>>,
    #[prost(uint32, required, tag = "2")]
    pub cell_count: u32,
}

/// Lacks its actions, field 3.
#[derive(Clone, PartialEq, Message)]
pub struct RegionAction {
    #[prost(message, required, tag = "1")]
    pub region: RegionSpecifier,
    #[prost(bool, optional, tag = "2")]
    pub is_atomic: Option<bool>,
    #[prost(message, optional, tag = "4")]
    pub condition: Option<Condition>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Condition {
    #[prost(bytes = "vec", required, tag = "1")]
    pub row: Vec<u8>,
    #[prost(bytes = "vec", required, tag = "2")]
    pub family: Vec<u8>,
    #[prost(bytes = "vec", required, tag = "3")]
    pub qualifier: Vec<u8>,
    #[prost(int32, required, tag = "4")]
    pub op: i32,
    #[prost(message, required, tag = "5")]
    pub comparator: Named,
}

#[derive(Clone, PartialEq, Message)]
pub struct MultiResponse {
    #[prost(message, repeated, tag = "1")]
    pub regions: Vec<RegionActionResult>,
}

#[derive(Clone, PartialEq, Message)]
pub struct RegionActionResult {
    #[prost(message, repeated, tag = "1")]
    pub actions: Vec<ActionResult>,
    #[prost(message, optional, tag = "2")]
    pub exception: Option<Named>,
    #[prost(bool, optional, tag = "3")]
    pub is_processed: Option<bool>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ActionResult {
    #[prost(uint32, required, tag = "1")]
    pub index: u32,
    #[prost(message, optional, tag = "2")]
    pub result: Option<RowResult>,
    #[prost(message, optional, tag = "3")]
    pub exception: Option<Named>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Scan {
    #[prost(message, repeated, tag = "1")]
    pub columns: Vec<Column>,
    #[prost(bytes = "vec", required, tag = "3")]
    pub start: Vec<u8>,
    #[prost(bytes = "vec", required, tag = "4")]
    pub stop: Vec<u8>,
    #[prost(message, optional, tag = "5")]
    pub filter: Option<Named>,
    #[prost(message, optional, tag = "6")]
    pub times: Option<TimeRange>,
    #[prost(uint32, optional, tag = "7")]
    pub versions: Option<u32>,
    #[prost(bool, optional, tag = "8")]
    pub caches_blocks: Option<bool>,
    #[prost(uint64, required, tag = "10")]
    pub max_bytes: u64,
    #[prost(bool, required, tag = "13")]
    pub loads_families_lazily: bool,
    #[prost(bool, required, tag = "15")]
    pub is_reverse: bool,
    #[prost(bool, required, tag = "21")]
    pub includes_start: bool,
    #[prost(bool, required, tag = "22")]
    pub includes_stop: bool,
    #[prost(int32, required, tag = "23")]
    pub read_type: i32,
    #[prost(bool, required, tag = "24")]
    pub needs_cursor: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct ScanRequest {
    #[prost(message, optional, tag = "1")]
    pub region: Option<RegionSpecifier>,
    #[prost(message, optional, tag = "2")]
    pub scan: Option<Scan>,
    #[prost(uint64, optional, tag = "3")]
    pub scanner: Option<u64>,
    #[prost(uint32, required, tag = "4")]
    pub results: u32,
    #[prost(bool, required, tag = "5")]
    pub closes: bool,
    #[prost(uint64, optional, tag = "6")]
    pub sequence: Option<u64>,
    #[prost(bool, required, tag = "7")]
    pub handles_partials: bool,
    #[prost(bool, required, tag = "8")]
    pub handles_heartbeats: bool,
    #[prost(bool, required, tag = "9")]
    pub tracks_metrics: bool,
    #[prost(uint32, required, tag = "11")]
    pub row_limit: u32,
}

#[derive(Clone, PartialEq, Message)]
pub struct ScanResponse {
    #[prost(uint32, repeated, packed = "false", tag = "1")]
    pub cell_counts: Vec<u32>,
    #[prost(uint64, optional, tag = "2")]
    pub scanner: Option<u64>,
    #[prost(bool, optional, tag = "3")]
    pub is_below_limit: Option<bool>,
    #[prost(bytes = "vec", repeated, tag = "5")]
    pub inline_results: Vec<Vec<u8>>,
    #[prost(bool, repeated, packed = "false", tag = "7")]
    pub partial_flags: Vec<bool>,
    #[prost(bool, optional, tag = "8")]
    pub has_more_in_region: Option<bool>,
    #[prost(message, optional, tag = "10")]
    pub metrics: Option<ScanMetrics>,
    #[prost(message, optional, tag = "12")]
    pub cursor: Option<Cursor>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Cursor {
    #[prost(bytes = "vec", required, tag = "1")]
    pub row: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ScanMetrics {
    #[prost(message, repeated, tag = "1")]
    pub metrics: Vec<Metric>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Metric {
    #[prost(string, required, tag = "1")]
    pub name: String,
    #[prost(int64, required, tag = "2")]
    pub value: i64,
}

/// A Java class with its state: a filter, a comparator or an exception.
#[derive(Clone, PartialEq, Message)]
pub struct Named {
    #[prost(string, required, tag = "1")]
    pub class: String,
    #[prost(bytes = "vec", required, tag = "2")]
    pub state: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub struct FilterList {
    #[prost(int32, required, tag = "1")]
    pub operator: i32,
    #[prost(message, repeated, tag = "2")]
    pub filters: Vec<Named>,
}

#[derive(Clone, PartialEq, Message)]
pub struct SingleColumnValueFilter {
    #[prost(bytes = "vec", required, tag = "1")]
    pub family: Vec<u8>,
    #[prost(bytes = "vec", required, tag = "2")]
    pub qualifier: Vec<u8>,
    #[prost(int32, required, tag = "3")]
    pub op: i32,
    #[prost(message, required, tag = "4")]
    pub comparator: Named,
    #[prost(bool, required, tag = "5")]
    pub drops_if_missing: bool,
    #[prost(bool, required, tag = "6")]
    pub tests_newest_only: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct KeyOnlyFilter {
    #[prost(bool, required, tag = "1")]
    pub gives_lengths: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct BinaryComparator {
    #[prost(message, required, tag = "1")]
    pub comparable: Comparable,
}

#[derive(Clone, PartialEq, Message)]
pub struct Comparable {
    #[prost(bytes = "vec", required, tag = "1")]
    pub value: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub struct BinaryComponentComparator {
    #[prost(bytes = "vec", required, tag = "1")]
    pub value: Vec<u8>,
    #[prost(uint32, required, tag = "2")]
    pub offset: u32,
}
