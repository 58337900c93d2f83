//! No reply, however damaged, may panic a parser or yield rows that cannot be read.

use std::sync::Arc;

use prost::Message;

use crate::{
    Cell, Read, Rows,
    batch::Parcel,
    conditional::verdict_of,
    frame::Reply,
    get::row_of,
    locator::Location,
    messages::*,
    meta,
    scanner::{Bound, Gathered, Sweep},
};

/// A reply whose cell block is two rows of meta, of one cell each.
fn frame(body: &impl Message) -> Vec<u8> {
    let value = [b"PBUF", &*RegionInfo::default().encode_to_vec()].concat();
    let mut cells = Vec::new();
    for row in [b"t,,1", b"t,,2"] {
        let cell = Cell { family: b"info", qualifier: b"regioninfo", timestamp: 1, value: &value };
        cell.encode(row, 4, &mut cells);
    }
    let cell_block = Some(CellBlockMeta { length: cells.len() as u32 });
    let header = ResponseHeader { call_id: 1, exception: None, cell_block };
    [header.encode_length_delimited_to_vec(), body.encode_length_delimited_to_vec(), cells].concat()
}

/// `parse` must find two cells in the frame, refuse it when cut short, and survive any change.
fn assert_survives(frame: &[u8], parse: impl Fn(Reply) -> Option<Rows>) {
    let count_cells = |frame: &[u8]| {
        let rows = parse(Reply::parse(frame.to_vec().into()).ok()?.1.ok()?)?;
        let count = |row| {
            let _ = meta::parse(&rows, row);
            rows.cells(row).count()
        };
        Some((0..rows.len()).map(count).sum::<usize>())
    };
    assert_eq!(count_cells(frame), Some(2));
    for length in 0..frame.len() {
        assert_eq!(count_cells(&frame[..length]), None);
    }
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let mut damaged = frame.to_vec();
        for _ in 0..rng.usize(1..4) {
            damaged[rng.usize(..frame.len())] = [0, 1, 0xff, rng.u8(..)][rng.usize(..4)];
        }
        assert!(count_cells(&damaged).is_none_or(|cells| cells <= 2));
    }
}

fn found(cell_count: u32) -> Option<RowResult> {
    Some(RowResult { cell_count, inline_cells: Vec::new() })
}

#[test]
fn a_get_survives_damage() {
    assert_survives(&frame(&GetResponse { result: found(2) }), |reply| row_of(reply).ok());
}

#[test]
fn a_batch_survives_damage() {
    let exception = Some(Named { class: "a.RegionTooBusyException".into(), state: b"busy".into() });
    let actions = vec![
        ActionResult { index: 0, result: found(1), exception: None },
        ActionResult { index: 1, result: None, exception },
        ActionResult { index: 2, result: found(1), exception: None },
    ];
    let regions = vec![RegionActionResult { actions, exception: None, is_processed: Some(true) }];
    let location = Arc::new(Location::of_meta(String::new()));
    let mut parcel = Parcel::default();
    (0..3).for_each(|action| parcel.add(&location, action, 0));
    assert_survives(&frame(&MultiResponse { regions }), |reply| {
        let _ = verdict_of(&reply);
        let mut rows = Rows::missing(3);
        parcel.settle(&reply, Some(&mut rows), &mut |_, _, _| {}).ok().map(|()| rows)
    });
}

#[test]
fn a_scan_survives_damage() {
    let response = ScanResponse {
        cell_counts: vec![1, 1],
        partial_flags: vec![true, false],
        scanner: Some(1),
        is_below_limit: Some(true),
        has_more_in_region: Some(true),
        metrics: Some(ScanMetrics {
            metrics: vec![Metric { name: "ROWS_FILTERED".into(), value: 1 }],
        }),
        cursor: Some(Cursor { row: b"u".into() }),
        inline_results: Vec::new(),
    };
    let open = Bound { key: &[], is_included: false };
    let read = &Read::default();
    let sweep = Sweep {
        from: open,
        to: open,
        is_reverse: false,
        max_rows: 9,
        read,
        may_end_at_cursor: true,
    };
    assert_survives(&frame(&response), |reply| {
        let mut gathered = Gathered::default();
        gathered.take(&reply, &sweep).ok().map(|_| gathered.rows)
    });
}
