//! Rows of values in one allocation.

use bennu_types::Value;

#[derive(Clone, Debug, Default)]
pub(crate) struct Rows {
    width: usize,
    /// Kept apart, since rows may have no columns.
    count: usize,
    values: Vec<Value>,
}

impl Rows {
    pub fn new(width: usize) -> Self {
        Self { width, count: 0, values: Vec::new() }
    }

    pub fn with_capacity(width: usize, rows: usize) -> Self {
        Self { width, count: 0, values: Vec::with_capacity(width * rows) }
    }

    pub fn of<Row: IntoIterator<Item = Value>>(
        width: usize,
        rows: impl IntoIterator<Item = Row>,
    ) -> Self {
        let mut all = Self::new(width);
        rows.into_iter().for_each(|row| all.push(row));
        all
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn len(&self) -> usize {
        self.count
    }

    /// The row must have a value for each column.
    #[inline]
    pub fn push(&mut self, row: impl IntoIterator<Item = Value>) {
        self.values.extend(row);
        self.count += 1;
        debug_assert_eq!(self.values.len(), self.count * self.width);
    }

    /// Adds a row whose value for each column comes from `value`, unless one fails.
    #[inline]
    pub fn try_push<E>(
        &mut self,
        mut value: impl FnMut(usize) -> Result<Value, E>,
    ) -> Result<(), E> {
        self.values.truncate(self.count * self.width);
        for column in 0..self.width {
            self.values.push(value(column)?);
        }
        self.count += 1;
        Ok(())
    }

    #[inline]
    pub fn get(&self, row: usize) -> &[Value] {
        &self.values[row * self.width..][..self.width]
    }

    pub fn get_mut(&mut self, row: usize) -> &mut [Value] {
        &mut self.values[row * self.width..][..self.width]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[Value]> {
        (0..self.count).map(|row| self.get(row))
    }

    pub fn shrink_to_fit(&mut self) {
        self.values.shrink_to_fit();
    }

    /// Leaves it empty.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(self.width))
    }
}
