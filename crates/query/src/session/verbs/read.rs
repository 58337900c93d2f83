//! Get and Scan: the cells that a filter keeps, gathered into rows a page at a time.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bennu_filters::{Cell, Comparator, CompareOp, Filter, Options, Scanner, Step};
use bennu_kv::{Reader, Span};
use bennu_table::{CellRequest, CellRows, Table, Waiter};
use bennu_types::{Result, SqlError, SqlState};

use crate::context::Context;

const PAGE_ROWS: usize = 256;
const PAGE_BYTES: usize = 1 << 20;
/// A filter that keeps little must not hold back the rows that it has found.
const PAGE_TIME: Duration = Duration::from_millis(10);

#[derive(Clone, Debug)]
pub struct Read {
    keys: Span,
    /// Families, whole or with a qualifier. None means all.
    pub columns: Vec<(String, Option<String>)>,
    pub versions: usize,
    /// In microseconds since 1970.
    pub times: Option<Range<u64>>,
    pub filter: Option<Filter>,
    pub is_reverse: bool,
    pub limit: Option<u64>,
    /// A row with more comes in pieces.
    pub piece_cells: usize,
}

/// A row's key, and one cell at least.
pub type Row = (Vec<u8>, Vec<Cell>);

impl Default for Read {
    fn default() -> Self {
        Self {
            keys: Span::all(),
            columns: Vec::new(),
            versions: 1,
            times: None,
            filter: None,
            is_reverse: false,
            limit: None,
            piece_cells: usize::MAX,
        }
    }
}

impl Read {
    pub fn of_row(key: Vec<u8>) -> Self {
        Self { keys: Span::only(key), ..Self::default() }
    }

    pub fn start_at(&mut self, key: &[u8]) {
        self.keys.start = key.to_vec();
    }

    pub fn start_after(&mut self, key: &[u8]) {
        self.keys.start = Span::after(key);
    }

    pub fn end_before(&mut self, key: &[u8]) {
        self.keys.end = Some(key.to_vec());
    }

    fn selection(&self, table: &Table) -> Result<Option<Filter>> {
        let each = self.columns.iter().map(|(family, qualifier)| {
            let family = Comparator::binary(table.family(Some(family))?);
            let qualifier = qualifier.iter().map(|it| Comparator::binary(it.as_str()));
            let qualifier = qualifier.map(|it| Filter::qualifier(CompareOp::Equal, it));
            Ok(qualifier.fold(Filter::family(CompareOp::Equal, family), Filter::and))
        });
        Ok(each.collect::<Result<Vec<_>>>()?.into_iter().reduce(Filter::or))
    }
}

struct Waiting(Arc<Context>);

impl Waiter for Waiting {
    fn wait<T>(&self, read: impl Future<Output = Result<T>>) -> Result<T> {
        self.0.wait(read)?
    }
}

pub struct RowScan {
    scanner: Scanner<CellRows<Waiting>>,
    context: Arc<Context>,
    piece_cells: usize,
    /// The row that may have more cells.
    open: Option<Row>,
}

impl RowScan {
    pub(super) fn new(
        table: &Arc<Table>,
        reader: Arc<dyn Reader>,
        context: Arc<Context>,
        read: Read,
    ) -> Result<Self> {
        let selection = read.selection(table)?;
        let Read { keys, versions, times, filter, is_reverse, limit, piece_cells, .. } = read;
        if versions == 0 || piece_cells == 0 {
            let what = if versions == 0 { "versions" } else { "the cells of a piece" };
            let message = format!("{what} must be at least 1");
            return Err(SqlError::new(SqlState::INVALID_PARAMETER_VALUE, message));
        }
        // As a filter, the limit ends the scan without a search for one row more.
        let parts = [selection, filter, limit.map(Filter::page)];
        let filter = parts.into_iter().flatten().reduce(Filter::and);
        let mut spans = Vec::from_iter(Some(keys).filter(|keys| !keys.is_empty()));
        if let Some(filter) = &filter {
            spans = Span::intersection(&spans, &filter.key_spans(is_reverse));
        }
        let request = CellRequest { spans, is_reverse, versions, times };
        let rows = CellRows::new(table, reader, request, Waiting(context.clone()));
        let options = Options { is_reverse, seeks: context.settings.enable_indexscan, versions };
        let scanner = Scanner::new(rows, filter.as_ref(), options);
        Ok(Self { scanner, context, piece_cells, open: None })
    }

    pub(super) fn first(mut self) -> Result<Option<Row>> {
        Ok(self.page()?.into_iter().next())
    }

    /// Empty only at the end.
    pub(super) fn page(&mut self) -> Result<Vec<Row>> {
        let (mut rows, mut bytes, started) = (Vec::new(), 0, Instant::now());
        while rows.is_empty() || (rows.len() < PAGE_ROWS && bytes < PAGE_BYTES) {
            self.context.session.interrupt.check()?;
            match self.scanner.step()? {
                Step::Cell(cell) => {
                    bytes += size_of::<Cell>() + cell.qualifier.len() + cell.value.len();
                    let key = self.scanner.key();
                    let is_over = |row: &mut Row| row.0 != key || row.1.len() == self.piece_cells;
                    rows.extend(self.open.take_if(is_over));
                    self.open.get_or_insert_with(|| (key.to_vec(), Vec::new())).1.push(cell);
                }
                Step::Pause => {
                    rows.extend(self.open.take_if(|row| row.0 != self.scanner.key()));
                    if !rows.is_empty() && started.elapsed() > PAGE_TIME {
                        break;
                    }
                }
                Step::End => {
                    rows.extend(self.open.take());
                    break;
                }
            }
        }
        Ok(rows)
    }
}
