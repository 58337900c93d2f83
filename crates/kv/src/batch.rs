//! What a read yields: rows as one vector of cells for each column.

use crate::{Cells, Projection, RowRef};

/// Some rows of a scan or a multi-get, in the order asked for.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub rows: usize,
    /// Empty unless the projection asks for keys.
    pub keys: Cells,
    /// One for each column of the projection.
    pub columns: Vec<Cells>,
}

impl Batch {
    /// No rows, and a column for each of the projection's.
    pub fn new(projection: &Projection) -> Self {
        Self {
            rows: 0,
            keys: Cells::default(),
            columns: vec![Cells::default(); projection.columns.len()],
        }
    }

    /// Adds what the projection wants of one row.
    pub fn push(&mut self, projection: &Projection, key: &[u8], row: RowRef<'_>) {
        if projection.keys {
            self.keys.push(Some(key));
        }
        for (cells, &column) in self.columns.iter_mut().zip(&projection.columns) {
            cells.push(row.get(column));
        }
        self.rows += 1;
    }

    /// The size of its keys and values.
    pub fn data_bytes(&self) -> usize {
        self.keys.data().len() + self.columns.iter().map(|cells| cells.data().len()).sum::<usize>()
    }
}
