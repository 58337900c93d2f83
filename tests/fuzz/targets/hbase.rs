//! HBase's replies. The first byte picks the call, and the rest is laid over a sound reply to it.
//! Rows hold no more than the reply did, and what the layout accepts of them it can write again.

#![no_main]
#![allow(dead_code)]

#[path = "../../../crates/hbase/src/error.rs"]
mod error;
#[path = "../../../crates/hbase/src/layout.rs"]
mod layout;
#[path = "../../../crates/hbase/src/packing.rs"]
mod packing;
#[path = "../../../crates/hbase/src/records.rs"]
mod records;

use std::fmt::Debug;

use bennu_hbase_rpc::damage::Call;
use bennu_hbase_rpc::{Cell, Mutations, TableName};
use bennu_kv::{Error, RowBuilder, Version};
use prost::Message;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, bytes)) = input.split_first() else { return };
    match Call::ALL.get(usize::from(choice % 8)) {
        Some(&call) if choice < 128 => check_reply(call, &overlaid(call.sample(), bytes)),
        Some(&call) => check_reply(call, bytes),
        None if choice < 128 => {
            let (first, second) = bytes.split_at(bytes.len() / 2);
            let cell = |qualifier, value| Cell { family: b"d", qualifier, timestamp: 1, value };
            check_row([cell(&[0], first), cell(&[1], second)].into_iter());
        }
        None => {
            check_record::<records::Claim>(bytes);
            check_record::<records::Head>(bytes);
            check_record::<records::Group>(bytes);
            check_record::<records::Tally>(bytes);
        }
    }
});

fn overlaid(mut sample: Vec<u8>, changes: &[u8]) -> Vec<u8> {
    sample.iter_mut().zip(changes).for_each(|(byte, change)| *byte ^= change);
    sample
}

fn check_reply(call: Call, frame: &[u8]) {
    let Some(rows) = call.read(frame) else { return };
    let mut bytes = 0;
    for row in 0..rows.len() {
        bytes += rows.key(row).len();
        bytes += rows.cells(row).map(|it| it.qualifier.len() + it.value.len()).sum::<usize>();
        check_row(rows.cells(row));
    }
    assert!(bytes <= frame.len());
}

fn check_row<'a>(cells: impl Iterator<Item = Cell<'a>>) {
    if let Some((_, Some(row))) = packing::unpack(cells, &mut RowBuilder::default()) {
        assert!(row.cells().is_sorted_by(|a, b| a.0 < b.0), "a row's cells rise: {row:?}");
        packing::Packer::default().put(&mut Mutations::default(), b"key", Version(1), Some(row));
    }
}

fn check_record<T: Message + Default + PartialEq + Debug>(bytes: &[u8]) {
    let table = TableName::new("bennu", "log").unwrap();
    match records::decode::<T>(&table, bytes) {
        Ok(read) => assert_eq!(records::decode::<T>(&table, &read.encode_to_vec()).unwrap(), read),
        Err(error) => assert!(matches!(error, Error::Damaged { .. }), "{error}"),
    }
}
