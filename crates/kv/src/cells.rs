//! One column of a batch, laid out so that it is filled and decoded in tight loops.

use std::ops::Range;

/// Padding absent cells to a greater width than this would cost more than offsets do.
const MAX_PADDING: usize = 32;
/// A value up to this long is copied at this length, which is faster. The next overwrites the excess.
const SHORT: usize = 16;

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
    #[inline]
    pub fn len(&self) -> usize {
        self.length
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<&[u8]> {
        self.is_present(index).then(|| &self.data[self.place(index)])
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Option<&[u8]>> + Clone {
        (0..self.length).map(|index| self.get(index))
    }

    /// All values, back to back.
    #[inline]
    pub fn data(&self) -> &[u8] {
        &self.data
    }

    /// The width of every cell in [`Cells::data`], unless there are offsets.
    #[inline]
    pub fn fixed_width(&self) -> Option<usize> {
        self.ends.is_empty().then_some(self.width)
    }

    /// Where each cell ends in [`Cells::data`], unless the width is fixed.
    #[inline]
    pub fn ends(&self) -> Option<&[u32]> {
        (!self.ends.is_empty()).then_some(&self.ends)
    }

    /// Which cells are present, unless all are.
    #[inline]
    pub fn presence(&self) -> Option<&[bool]> {
        (!self.present.is_empty()).then_some(&self.present)
    }

    pub fn memory_bytes(&self) -> usize {
        self.data.capacity() + self.ends.capacity() * size_of::<u32>() + self.present.capacity()
    }

    /// Makes room for this many more bytes of values.
    pub fn reserve(&mut self, bytes: usize) {
        self.data.reserve(bytes + SHORT);
    }

    /// Removes the cells and keeps the memory.
    pub fn clear(&mut self) {
        (self.length, self.width) = (0, 0);
        self.data.clear();
        self.ends.clear();
        self.present.clear();
    }

    pub fn shrink_to_fit(&mut self) {
        self.data.shrink_to_fit();
        self.ends.shrink_to_fit();
        self.present.shrink_to_fit();
    }

    #[inline]
    pub fn push(&mut self, cell: Option<&[u8]>) {
        let Some(value) = cell else { return self.extend_absent(1) };
        let fixed = self.keeps_width(value.len());
        match value.len() {
            // A copy of known length needs no call.
            8 => self.data.extend_from_slice(&value[..8]),
            4 => self.data.extend_from_slice(&value[..4]),
            _ => self.data.extend_from_slice(value),
        }
        if !fixed {
            self.ends.push(self.data.len() as u32);
        }
        if !self.present.is_empty() {
            self.present.push(true);
        }
        self.length += 1;
    }

    pub fn extend_absent(&mut self, count: usize) {
        if count == 0 {
            return;
        }
        if self.ends.is_empty() && self.width > MAX_PADDING {
            self.give_up_fixed_width();
        }
        self.present.resize(self.length, true);
        self.length += count;
        self.present.resize(self.length, false);
        if self.ends.is_empty() {
            self.data.resize(self.length * self.width, 0);
        } else {
            self.ends.resize(self.length, self.data.len() as u32);
        }
    }

    /// Adds `count` cells of one width, which `fill` writes back to back. Those for which
    /// `is_present`, given their position among the new cells, says no become absent.
    #[inline]
    pub fn extend_fixed(
        &mut self,
        width: usize,
        count: usize,
        is_present: Option<impl Fn(usize) -> bool>,
        fill: impl FnOnce(&mut [u8]),
    ) {
        if count == 0 {
            return;
        }
        let fixed = self.keeps_width(width);
        let start = self.data.len();
        self.data.resize(start + count * width, 0);
        fill(&mut self.data[start..]);
        if !fixed {
            let mut end = start;
            for index in 0..count {
                if is_present.as_ref().is_none_or(|is_present| is_present(index)) {
                    let from = start + index * width;
                    self.data.copy_within(from..from + width, end);
                    end += width;
                }
                self.ends.push(end as u32);
            }
            self.data.truncate(end);
        }
        self.note_presence(count, is_present.map(|is_present| (0..count).map(is_present)));
    }

    /// Adds all cells of `other`.
    pub fn append(&mut self, other: &Cells) {
        self.extend_from(other, other.length, |index| index);
    }

    /// Adds `count` cells of `other`: those at `pick(0)`, `pick(1)` and so on.
    #[inline]
    pub fn extend_from(&mut self, other: &Cells, count: usize, pick: impl Fn(usize) -> usize) {
        if count <= 2 {
            return (0..count).for_each(|index| self.push(other.get(pick(index))));
        }
        let is_present = other.presence().map(|present| |index| present[pick(index)]);
        if let Some(width) = other.fixed_width() {
            return self.extend_fixed(width, count, is_present, |out| match width {
                0 => {}
                8 => copy_each(out, &other.data, 8, &pick),
                _ => copy_each(out, &other.data, width, &pick),
            });
        }
        if self.ends.is_empty() {
            self.give_up_fixed_width();
        }
        let is_dictionary = other.length * 4 <= count;
        match is_dictionary.then(|| other.padded()).flatten() {
            Some(padded) => self.extend_padded(count, |index| padded[pick(index)]),
            None => self.extend_varied(other, count, &pick),
        }
        self.note_presence(count, is_present.map(|is_present| (0..count).map(is_present)));
    }

    /// Each value padded to one width, with its length, if all are short.
    fn padded(&self) -> Option<Vec<([u8; SHORT], usize)>> {
        let pad = |cell: Option<&[u8]>| {
            let (value, mut padded) = (cell.unwrap_or_default(), [0; SHORT]);
            padded.get_mut(..value.len())?.copy_from_slice(value);
            Some((padded, value.len()))
        };
        self.iter().map(pad).collect()
    }

    #[inline]
    fn extend_padded(&mut self, count: usize, value: impl Fn(usize) -> ([u8; SHORT], usize)) {
        let (mut end, first) = (self.data.len(), self.ends.len());
        self.data.resize(end + (0..count).map(|index| value(index).1).sum::<usize>() + SHORT, 0);
        self.ends.resize(first + count, 0);
        let data = self.data.as_mut_slice();
        for (index, its_end) in self.ends[first..].iter_mut().enumerate() {
            let (padded, length) = value(index);
            data[end..][..SHORT].copy_from_slice(&padded);
            end += length;
            *its_end = end as u32;
        }
        self.data.truncate(end);
    }

    #[inline]
    fn extend_varied(&mut self, other: &Cells, count: usize, pick: impl Fn(usize) -> usize) {
        let (mut end, first) = (self.data.len(), self.ends.len());
        let total: usize = (0..count).map(|index| other.place(pick(index)).len()).sum();
        self.data.resize(end + total + SHORT, 0);
        self.ends.resize(first + count, 0);
        let data = self.data.as_mut_slice();
        for (index, its_end) in self.ends[first..].iter_mut().enumerate() {
            let place = other.place(pick(index));
            match other.data[place.start..].first_chunk::<SHORT>() {
                Some(chunk) if place.len() <= SHORT => data[end..][..SHORT].copy_from_slice(chunk),
                _ => data[end..][..place.len()].copy_from_slice(&other.data[place.clone()]),
            }
            end += place.len();
            *its_end = end as u32;
        }
        self.data.truncate(end);
    }

    #[inline]
    fn is_present(&self, index: usize) -> bool {
        self.present.get(index) != Some(&false)
    }

    #[inline]
    fn place(&self, index: usize) -> Range<usize> {
        match self.ends.get(index) {
            None => index * self.width..(index + 1) * self.width,
            Some(&end) => index.checked_sub(1).map_or(0, |i| self.ends[i] as usize)..end as usize,
        }
    }

    #[inline]
    fn note_presence(&mut self, count: usize, present: Option<impl Iterator<Item = bool>>) {
        let before = self.length;
        self.length += count;
        match present {
            None if self.present.is_empty() => {}
            None => self.present.resize(self.length, true),
            Some(present) if !self.present.is_empty() => self.present.extend(present),
            Some(mut present) => {
                if let Some(first_absent) = present.position(|present| !present) {
                    self.present.resize(before + first_absent, true);
                    self.present.push(false);
                    self.present.extend(present);
                }
            }
        }
    }

    /// Gets ready for values of this width, and says whether the width is still fixed.
    #[inline]
    fn keeps_width(&mut self, width: usize) -> bool {
        self.ends.is_empty() && (width == self.width || self.change_width(width))
    }

    #[cold]
    fn change_width(&mut self, width: usize) -> bool {
        let is_first_value = (0..self.length).all(|index| !self.is_present(index));
        if is_first_value && (self.length == 0 || width <= MAX_PADDING) {
            self.width = width;
            self.data.resize(self.length * width, 0);
        } else {
            self.give_up_fixed_width();
        }
        self.ends.is_empty()
    }

    fn give_up_fixed_width(&mut self) {
        let mut end = 0;
        for index in 0..self.length {
            if self.is_present(index) {
                self.data.copy_within(index * self.width..(index + 1) * self.width, end);
                end += self.width;
            }
            self.ends.push(end as u32);
        }
        self.data.truncate(end);
    }
}

#[inline(always)]
fn copy_each(out: &mut [u8], data: &[u8], width: usize, pick: impl Fn(usize) -> usize) {
    for (index, cell) in out.chunks_exact_mut(width).enumerate() {
        cell.copy_from_slice(&data[pick(index) * width..][..width]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_cells(random: &mut fastrand::Rng) -> Vec<Option<Vec<u8>>> {
        let (width, spread) = ([0, 4, 8, 8, 40][random.usize(..5)], [1, 1, 20][random.usize(..3)]);
        let absent = [0, 0, 5, 10][random.usize(..4)];
        let cell = |_| {
            let value = vec![random.u8(..); width + random.usize(..spread)];
            (random.usize(..10) >= absent).then_some(value)
        };
        (0..9).map(cell).collect()
    }

    #[test]
    fn bulk_appends_equal_a_list_of_cells() {
        for seed in 0..3000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut cells, mut expected) = (Cells::default(), Vec::new());
            for _ in 0..3 {
                let values = random_cells(&mut random);
                let mut other = Cells::default();
                values.iter().for_each(|value| other.push(value.as_deref()));
                let picks: Vec<usize> =
                    (0..random.usize(..8).pow(2)).map(|_| random.usize(..9)).collect();
                cells.extend_from(&other, picks.len(), |index| picks[index]);
                expected.extend(picks.iter().map(|&pick| values[pick].clone()));
                if random.bool() {
                    cells.append(&other);
                    expected.extend(values);
                }
            }
            assert!(cells.iter().eq(expected.iter().map(Option::as_deref)), "seed {seed}");
            assert_eq!(cells.presence().is_some(), expected.contains(&None), "seed {seed}");
            let values: usize = expected.iter().flatten().map(Vec::len).sum();
            let bytes = cells.fixed_width().map_or(values, |width| width * expected.len());
            assert_eq!(cells.data().len(), bytes, "seed {seed}");
        }
    }
}
