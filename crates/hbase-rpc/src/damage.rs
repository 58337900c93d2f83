//! Every parser of replies, without a connection, for tests and the fuzzer to feed with damage.
//!
//! No reply may panic a parser or yield rows that cannot be read.

use std::sync::Arc;

use prost::Message;

use crate::{
    Cell, Read, Rows, TableSchema,
    batch::Parcel,
    conditional::verdict_of,
    frame::Reply,
    get::row_of,
    locator::Location,
    messages::{self, *},
    meta,
    scanner::{Bound, Gathered, Sweep},
};

/// The calls whose replies hold rows.
#[derive(Clone, Copy, Debug)]
pub enum Call {
    Get,
    Batch,
    Scan,
    ReverseScan,
}

impl Call {
    pub const ALL: [Call; 4] = [Call::Get, Call::Batch, Call::Scan, Call::ReverseScan];

    /// A sound reply, without its length. Its cell block is two rows of meta, of one cell each.
    pub fn sample(self) -> Vec<u8> {
        let body = match self {
            Call::Get => GetResponse { result: found(2) }.encode_length_delimited_to_vec(),
            Call::Batch => batch_sample().encode_length_delimited_to_vec(),
            Call::Scan => scan_sample(b"u").encode_length_delimited_to_vec(),
            Call::ReverseScan => scan_sample(b"s").encode_length_delimited_to_vec(),
        };
        let value = [b"PBUF", &*RegionInfo::default().encode_to_vec()].concat();
        let cell = Cell { family: b"info", qualifier: b"regioninfo", timestamp: 1, value: &value };
        let (mut keys, mut cells) = ([b"t,,1", b"t,,2"], Vec::new());
        if let Call::ReverseScan = self {
            keys.reverse();
        }
        keys.into_iter().for_each(|key| cell.encode(key, 4, &mut cells));
        let cell_block = Some(CellBlockMeta { length: cells.len() as u32 });
        let header = ResponseHeader { call_id: 1, exception: None, cell_block };
        [header.encode_length_delimited_to_vec(), body, cells].concat()
    }

    /// The rows of a reply to this call, unless it is refused.
    pub fn read(self, frame: &[u8]) -> Option<Rows> {
        let reply = Reply::parse(frame.to_vec().into()).ok()?.1.ok()?;
        let _ = reply.decode::<messages::TableSchema>().map(TableSchema::from_message);
        let rows = match self {
            Call::Get => row_of(reply).ok()?,
            Call::Batch => read_batch(&reply)?,
            Call::Scan => read_scan(&reply, false)?,
            Call::ReverseScan => read_scan(&reply, true)?,
        };
        (0..rows.len()).for_each(|row| drop(meta::parse(&rows, row)));
        Some(rows)
    }
}

fn found(cell_count: u32) -> Option<RowResult> {
    Some(RowResult { cell_count, inline_cells: Vec::new() })
}

fn batch_sample() -> MultiResponse {
    let exception = Some(Named { class: "a.RegionTooBusyException".into(), state: b"busy".into() });
    let actions = vec![
        ActionResult { index: 0, result: found(1), exception: None },
        ActionResult { index: 1, result: None, exception },
        ActionResult { index: 2, result: found(1), exception: None },
    ];
    let regions = vec![RegionActionResult { actions, exception: None, is_processed: Some(true) }];
    MultiResponse { regions }
}

fn read_batch(reply: &Reply) -> Option<Rows> {
    let location = Arc::new(Location::of_meta(String::new()));
    let (mut parcel, mut rows) = (Parcel::default(), Rows::missing(3));
    (0..3).for_each(|action| parcel.add(&location, action, 0));
    let _ = verdict_of(reply);
    parcel.settle(reply, Some(&mut rows), &mut |_, _, _| {}).ok().map(|()| rows)
}

fn scan_sample(cursor: &[u8]) -> ScanResponse {
    let metrics = vec![Metric { name: "ROWS_FILTERED".into(), value: 1 }];
    ScanResponse {
        cell_counts: vec![1, 1],
        partial_flags: vec![true, false],
        scanner: Some(1),
        is_below_limit: Some(true),
        has_more_in_region: Some(true),
        metrics: Some(ScanMetrics { metrics }),
        cursor: Some(Cursor { row: cursor.into() }),
        inline_results: Vec::new(),
    }
}

fn read_scan(reply: &Reply, is_reverse: bool) -> Option<Rows> {
    let (open, read) = (Bound { key: &[], is_included: false }, &Read::default());
    let sweep =
        Sweep { from: open, to: open, is_reverse, max_rows: 9, read, may_end_at_cursor: true };
    let mut gathered = Gathered::default();
    gathered.take(reply, &sweep).ok().map(|_| gathered.rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_is_refused_when_cut_short_and_survives_any_change() {
        for call in Call::ALL {
            let count_cells = |frame: &[u8]| {
                let rows = call.read(frame)?;
                Some((0..rows.len()).map(|row| rows.cells(row).count()).sum::<usize>())
            };
            let frame = call.sample();
            assert_eq!(count_cells(&frame), Some(2), "{call:?}");
            for length in 0..frame.len() {
                assert_eq!(count_cells(&frame[..length]), None, "{call:?}");
            }
            let mut rng = fastrand::Rng::with_seed(1);
            for _ in 0..20_000 {
                let mut damaged = frame.clone();
                for _ in 0..rng.usize(1..4) {
                    damaged[rng.usize(..frame.len())] = [0, 1, 0xff, rng.u8(..)][rng.usize(..4)];
                }
                assert!(count_cells(&damaged).is_none_or(|cells| cells <= 2), "{call:?}");
            }
        }
    }
}
