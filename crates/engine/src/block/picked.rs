//! Rows chosen from one block or several, and the copying of their cells.
//!
//! Rows that alternate between blocks are first copied block by block and then put in order, which
//! takes two tight loops for each column instead of a call for each row.

use bennu_kv::{Batch, Cells, Projection, Result};

use super::OpenBlock;

pub enum Picked<'a> {
    One(&'a OpenBlock, &'a [u16]),
    /// `order` gives, for each row of the result, its place among the parts' rows laid end to end.
    Mixed {
        parts: Vec<(&'a OpenBlock, Vec<u16>)>,
        order: Vec<u16>,
    },
}

impl<'a> Picked<'a> {
    /// The stretches' rows, in the order given.
    pub fn mix(stretches: &[(&'a OpenBlock, &[u16])]) -> Self {
        let mut parts: Vec<(&OpenBlock, Vec<u16>)> = Vec::new();
        let mut homes = Vec::with_capacity(stretches.len());
        for &(block, rows) in stretches {
            let known = parts.iter().position(|(other, _)| std::ptr::eq(*other, block));
            let part = known.unwrap_or_else(|| {
                parts.push((block, Vec::new()));
                parts.len() - 1
            });
            parts[part].1.extend_from_slice(rows);
            homes.push(part);
        }
        let (mut next, mut total) = (Vec::with_capacity(parts.len()), 0);
        for (_, rows) in &parts {
            next.push(total);
            total += rows.len() as u16;
        }
        let mut order = Vec::with_capacity(total.into());
        for (part, (_, rows)) in homes.into_iter().zip(stretches) {
            order.extend((next[part]..).take(rows.len()));
            next[part] += rows.len() as u16;
        }
        Self::Mixed { parts, order }
    }

    pub fn rows(&self) -> usize {
        match self {
            Self::One(_, rows) => rows.len(),
            Self::Mixed { order, .. } => order.len(),
        }
    }

    pub fn blocks(&self) -> impl Iterator<Item = &OpenBlock> {
        let (one, parts) = match self {
            Self::One(block, _) => (Some(*block), &[][..]),
            Self::Mixed { parts, .. } => (None, &parts[..]),
        };
        one.into_iter().chain(parts.iter().map(|(block, _)| *block))
    }

    /// Each row with its block, in order.
    pub fn each(&self) -> Vec<(&'a OpenBlock, usize)> {
        let of = |block: &'a OpenBlock, rows: &[u16]| -> Vec<_> {
            rows.iter().map(|&row| (block, row.into())).collect()
        };
        match self {
            Self::One(block, rows) => of(block, rows),
            Self::Mixed { parts, order } => {
                let by_block: Vec<_> =
                    parts.iter().flat_map(|(block, rows)| of(block, rows)).collect();
                order.iter().map(|&place| by_block[usize::from(place)]).collect()
            }
        }
    }

    /// Adds to `out` the cell that `gather` yields for each row.
    #[inline]
    pub(super) fn copy(
        &self,
        out: &mut Cells,
        gather: impl Fn(&OpenBlock, &[u16], &mut Cells) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::One(block, rows) => gather(block, rows, out),
            Self::Mixed { parts, order } => {
                let mut by_block = Cells::default();
                parts.iter().try_for_each(|(block, rows)| gather(block, rows, &mut by_block))?;
                out.extend_from(&by_block, order.len(), |index| order[index].into());
                Ok(())
            }
        }
    }

    /// Adds what the projection wants of the rows to a batch.
    #[inline]
    pub fn add_to(&self, batch: &mut Batch, projection: &Projection) -> Result<()> {
        if projection.keys {
            self.copy(&mut batch.keys, OpenBlock::gather_keys)?;
        }
        for (cells, &id) in batch.columns.iter_mut().zip(&projection.columns) {
            self.copy(cells, |block, rows, out| block.gather_column(id, rows, out))?;
        }
        batch.rows += self.rows();
        Ok(())
    }
}
