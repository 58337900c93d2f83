//! What a read yields: rows as one vector of cells for each column.

use crate::{Projection, RowRef};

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
        self.keys.data.len() + self.columns.iter().map(|cells| cells.data.len()).sum::<usize>()
    }
}

/// A column of cells, back to back in one buffer.
///
/// While all values have one width there are no offsets, and an absent cell takes that many bytes
/// of no meaning, so that numbers decode in a tight loop. With offsets, an absent cell takes none.
#[derive(Clone, Debug, Default)]
pub struct Cells {
    length: usize,
    width: usize,
    data: Vec<u8>,
    /// Where each cell ends; empty while the width is fixed.
    ends: Vec<u32>,
    /// Empty while every cell is present.
    present: Vec<bool>,
}

impl Cells {
    pub fn len(&self) -> usize {
        self.length
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<&[u8]> {
        if self.present.get(index) == Some(&false) {
            return None;
        }
        Some(match self.ends.get(index) {
            None => &self.data[index * self.width..][..self.width],
            Some(&end) => {
                &self.data[index.checked_sub(1).map_or(0, |i| self.ends[i] as usize)..end as usize]
            }
        })
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Option<&[u8]>> {
        (0..self.length).map(|index| self.get(index))
    }

    /// All values, back to back.
    pub fn data(&self) -> &[u8] {
        &self.data
    }

    /// The width of every cell in [`Cells::data`], if they share one.
    pub fn fixed_width(&self) -> Option<usize> {
        self.ends.is_empty().then_some(self.width)
    }

    /// Where each cell ends in [`Cells::data`], unless they share one width.
    pub fn ends(&self) -> Option<&[u32]> {
        (!self.ends.is_empty()).then_some(&self.ends)
    }

    /// Which cells are present, unless all are.
    pub fn presence(&self) -> Option<&[bool]> {
        (!self.present.is_empty()).then_some(&self.present)
    }

    #[inline]
    pub fn push(&mut self, cell: Option<&[u8]>) {
        if cell.is_none() || !self.present.is_empty() {
            self.present.resize(self.length, true);
            self.present.push(cell.is_some());
        }
        match cell {
            None if self.ends.is_empty() => self.data.resize(self.data.len() + self.width, 0),
            None => self.ends.push(self.data.len() as u32),
            Some(value) => {
                if self.length == 0 {
                    self.width = value.len();
                } else if self.ends.is_empty() && value.len() != self.width {
                    self.give_up_fixed_width();
                }
                self.data.extend_from_slice(value);
                if !self.ends.is_empty() {
                    self.ends.push(self.data.len() as u32);
                }
            }
        }
        self.length += 1;
    }

    fn give_up_fixed_width(&mut self) {
        let mut end = 0;
        for index in 0..self.length {
            if self.present.get(index) != Some(&false) {
                self.data.copy_within(index * self.width..(index + 1) * self.width, end);
                end += self.width;
            }
            self.ends.push(end as u32);
        }
        self.data.truncate(end);
    }
}
