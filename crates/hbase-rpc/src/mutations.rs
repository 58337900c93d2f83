//! Writes, kept as the cell block that will carry them.
//!
//! Every cell has its own timestamp, so a write that is sent twice does no more than once.

use std::ops::Range;

use crate::{
    Cell, Client, Error, MAX_KEY_BYTES, Result, TableName,
    batch::Actions,
    frame::MAX_FRAME_BYTES,
    messages::{put_bytes, put_number},
    read::MAX_TIMESTAMP,
    rows::key_of,
};

/// The numbers for a mutation, and for its cells.
#[derive(Clone, Copy, Debug)]
struct Kind {
    mutation: u8,
    cell: u8,
}

const PUT: Kind = Kind { mutation: 2, cell: 4 };
const DELETE_FAMILY: Kind = Kind { mutation: 3, cell: 14 };

/// Puts and deletes of any rows, in one allocation. Each call adds one that is atomic by itself.
///
/// If one is such that HBase cannot hold it, sending them fails and sends none.
#[derive(Clone, Debug, Default)]
pub struct Mutations {
    block: Vec<u8>,
    entries: Vec<Entry>,
    fault: Option<&'static str>,
}

#[derive(Clone, Debug)]
struct Entry {
    kind: Kind,
    cell_count: usize,
    bytes: Range<usize>,
}

impl Mutations {
    /// A put of no cells adds nothing.
    pub fn put<'a>(&mut self, row: &[u8], cells: impl IntoIterator<Item = Cell<'a>>) {
        self.add(PUT, row, cells);
    }

    /// Deletes a family's cells up to and including a timestamp.
    ///
    /// The marker sorts among the cells of the empty qualifier, and HBase may skip it with their
    /// older versions. So a row that has that qualifier must have no other.
    pub fn delete_family(&mut self, row: &[u8], family: &[u8], through: u64) {
        let marker = Cell { family, qualifier: &[], timestamp: through, value: &[] };
        self.add(DELETE_FAMILY, row, [marker]);
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.block.len()
    }

    fn add<'a>(&mut self, kind: Kind, row: &[u8], cells: impl IntoIterator<Item = Cell<'a>>) {
        let start = self.block.len();
        let mut cell_count = 0;
        for cell in cells {
            match fault(row, &cell) {
                None => cell.encode(row, kind.cell, &mut self.block),
                fault => self.fault = fault,
            }
            cell_count += 1;
        }
        if cell_count > 0 {
            self.entries.push(Entry { kind, cell_count, bytes: start..self.block.len() });
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.fault.map_or(Ok(()), |fault| Err(Error::Refused(fault.into())))
    }
}

fn fault(row: &[u8], cell: &Cell<'_>) -> Option<&'static str> {
    if !(1..=MAX_KEY_BYTES).contains(&row.len()) {
        Some("a row's key must have 1 to 32,767 bytes")
    } else if !(1..=i8::MAX as usize).contains(&cell.family.len()) {
        Some("a family's name must have 1 to 127 bytes")
    } else if cell.timestamp > MAX_TIMESTAMP {
        Some("a timestamp must be below 2^63")
    } else if cell.qualifier.len() + cell.value.len() > MAX_FRAME_BYTES {
        Some("a cell is larger than 1 GiB")
    } else {
        None
    }
}

impl Actions for Mutations {
    fn key(&self, action: usize) -> &[u8] {
        key_of(self.cells(action))
    }

    fn cells(&self, action: usize) -> &[u8] {
        &self.block[self.entries[action].bytes.clone()]
    }

    fn encode(&self, action: usize, scratch: &mut Vec<u8>, out: &mut Vec<u8>) {
        // The server takes the row from the first cell.
        let entry = &self.entries[action];
        put_number(scratch, 2, entry.kind.mutation.into());
        put_number(scratch, 8, entry.cell_count);
        put_bytes(out, 2, scratch);
    }
}

impl Client {
    /// Sends them to all their servers at once, in no order, and again until each has been done.
    pub async fn mutate(&self, table: &TableName, mutations: &Mutations) -> Result<()> {
        mutations.check()?;
        self.run_batch(table, mutations, (0..mutations.len()).collect(), None).await
    }
}
