//! How large rows are, so that batches can be cut by bytes where DataFusion cuts them by rows.

use std::ops::AddAssign;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};

/// What a batch should weigh at most.
pub(super) const BATCH_BYTES: usize = 1 << 20;
pub(super) const MOST_BATCH_ROWS: usize = 8192;

#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    pub rows: usize,
    pub bytes: usize,
}

impl Size {
    /// Of a slice, only its own part of the buffers counts.
    pub fn of(batch: &RecordBatch) -> Self {
        let bytes = |array: &ArrayRef| match array.as_binary_view_opt() {
            Some(views) => size_of_val(&**views.views()) + views.total_buffer_bytes_used(),
            None => (array.to_data().get_slice_memory_size())
                .unwrap_or_else(|_| array.get_array_memory_size()),
        };
        Self { rows: batch.num_rows(), bytes: batch.columns().iter().map(bytes).sum() }
    }

    pub fn row_bytes(self) -> usize {
        self.bytes / self.rows.max(1)
    }

    pub fn batch_rows(row_bytes: usize, batch_bytes: usize) -> usize {
        (batch_bytes / row_bytes.max(1)).clamp(1, MOST_BATCH_ROWS)
    }
}

impl AddAssign for Size {
    fn add_assign(&mut self, more: Self) {
        self.rows += more.rows;
        self.bytes += more.bytes;
    }
}
