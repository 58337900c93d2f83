//! Random keys, rows, spans and filters that collide often and sit on the edges of encodings.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::{ColumnId, Filter, Projection, Row, RowBuilder, Span};

/// Each has its own kind of values; no row has the last.
pub const COLUMNS: [ColumnId; 9] = [
    ColumnId { family: 0, qualifier: 0 },
    ColumnId { family: 0, qualifier: 1 },
    ColumnId { family: 0, qualifier: 2 },
    ColumnId { family: 0, qualifier: 300 },
    ColumnId { family: 0, qualifier: u32::MAX },
    ColumnId { family: 1, qualifier: 0 },
    ColumnId { family: 1, qualifier: 1 },
    ColumnId { family: 255, qualifier: 0 },
    ColumnId { family: 255, qualifier: 1 },
];

pub struct Generator {
    pub random: Rng,
    key_shape: u64,
    distinct_keys: u64,
    narrow_width: usize,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let distinct_keys = [60, 600, 3000][random.usize(..3)];
        Self { narrow_width: random.usize(1..8), random, key_shape: seed % 4, distinct_keys }
    }

    fn edgy_bytes(&mut self, longest: usize) -> Vec<u8> {
        let length = self.random.usize(..=longest);
        (0..length).map(|_| [0, 1, 0x7f, 0xff][self.random.usize(..4)]).collect()
    }

    fn numbered_key(&self, number: u64) -> Vec<u8> {
        match self.key_shape {
            0 => (number * 3).to_be_bytes().to_vec(),
            1 => [(number / 20).to_be_bytes(), number.wrapping_pow(9).to_be_bytes()].concat(),
            2 => format!("a prefix of more than one word/{number}").into_bytes(),
            _ => {
                (0..number % 7).map(|place| [0, 1, 0xff][(number >> place) as usize % 3]).collect()
            }
        }
    }

    pub fn key(&mut self) -> Vec<u8> {
        let number = self.random.u64(..self.distinct_keys);
        self.numbered_key(number)
    }

    fn value(&mut self, column: usize) -> Vec<u8> {
        let small = self.random.u64(..20);
        match column {
            0 => (0x80ff_fff0 + small).to_be_bytes()[8 - self.narrow_width..].to_vec(),
            1 => [0, u64::MAX, self.random.u64(..), 1 << (small * 3)][small as usize % 4]
                .to_be_bytes()
                .to_vec(),
            2 => ["", "new", "paid", "paid\0", "returned"][small as usize % 5].into(),
            3 => self.edgy_bytes(5),
            4 => (1 << 127 | u128::from(self.random.u32(..) >> small)).to_be_bytes().to_vec(),
            5 => [vec![0xff; 28 + small as usize % 8], self.edgy_bytes(2)].concat(),
            6 => (self.random.u64(..) >> (self.narrow_width * 5)).to_be_bytes().to_vec(),
            _ => vec![7; if small == 0 { 900 } else { 0 }],
        }
    }

    pub fn row_or_tombstone(&mut self) -> Option<Row> {
        const PERCENT_PRESENT: [u8; 8] = [100, 95, 90, 50, 70, 30, 100, 5];
        let mut row = RowBuilder::default();
        match self.random.usize(..40) {
            0..6 => return None,
            6 => return Some(row.finish()),
            _ => {}
        }
        for (column, percent) in PERCENT_PRESENT.into_iter().enumerate() {
            if self.random.u8(..100) < percent {
                row.push(COLUMNS[column], &self.value(column));
            }
        }
        Some(row.finish())
    }

    /// Either neighbours or scattered.
    pub fn sorted_rows(&mut self) -> BTreeMap<Vec<u8>, Option<Row>> {
        let (first, is_dense) = (self.random.u64(..self.distinct_keys), self.random.bool());
        let most = [20, 200, self.distinct_keys / 2][self.random.usize(..3)];
        let numbers = first..first + self.random.u64(..most);
        let entry = |number| {
            let key = if is_dense { self.numbered_key(number) } else { self.key() };
            (key, self.row_or_tombstone())
        };
        numbers.map(entry).collect()
    }

    /// Sorted and disjoint, with bounds at or near what `sample` gives.
    fn spans_near(&mut self, mut sample: impl FnMut(&mut Self) -> Vec<u8>) -> Vec<Span> {
        let count = [0, 1, 1, 1, 1, 2, 5, 45][self.random.usize(..8)];
        let mut bounds: Vec<Vec<u8>> = Vec::new();
        for _ in 0..2 * count {
            let mut bound = sample(self);
            match self.random.usize(..8) {
                0 => bound.truncate(self.random.usize(..=bound.len())),
                1 => bound.extend(self.edgy_bytes(2)),
                _ => {}
            }
            bounds.push(bound);
        }
        bounds.sort();
        let span = |pair: &[Vec<u8>]| match self.random.usize(..4) {
            0 if pair[0] < pair[1] => Span::only(pair[0].clone()),
            _ => Span { start: pair[0].clone(), end: Some(pair[1].clone()) },
        };
        let mut spans: Vec<Span> = bounds.chunks(2).map(span).collect();
        if let Some(first) = spans.first_mut().filter(|_| self.random.usize(..4) == 0) {
            first.start.clear();
        }
        if let Some(last) = spans.last_mut().filter(|_| self.random.usize(..4) == 0) {
            last.end = None;
        }
        spans
    }

    pub fn spans(&mut self) -> Vec<Span> {
        self.spans_near(Self::key)
    }

    pub fn filter(&mut self, depth: usize) -> Filter {
        let column = self.random.usize(..COLUMNS.len());
        let operands =
            |this: &mut Self| (0..this.random.usize(..4)).map(|_| this.filter(depth - 1)).collect();
        match self.random.usize(..10) {
            0..2 if depth > 0 => Filter::And(operands(self)),
            2..4 if depth > 0 => Filter::Or(operands(self)),
            4 => Filter::Absent(COLUMNS[column]),
            5 => Filter::present(COLUMNS[column]),
            _ => Filter::Within(COLUMNS[column], self.spans_near(|this| this.value(column))),
        }
    }

    pub fn projection(&mut self) -> Projection {
        let mut columns = COLUMNS.to_vec();
        self.random.shuffle(&mut columns);
        columns.truncate(self.random.usize(..=COLUMNS.len()));
        Projection { keys: self.random.bool(), columns }
    }
}
