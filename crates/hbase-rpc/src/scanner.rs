//! One try at reading whole rows from one region, through a scanner that does not outlive it.
//!
//! The server closes the scanner itself at the row limit or the range's end, so a small scan is
//! one round trip. It is asked for more only to finish a row, or while there is no progress to
//! report.

use prost::Message;

use crate::{
    Client, Error, Read, Result, Rows,
    connection::Sent,
    failure::Tried,
    frame::{Reply, Request, Service},
    locator::Location,
    messages::{Get, Scan, ScanRequest, ScanResponse},
    retry::Budget,
    rows::{Cutter, key_of},
};

/// As the server counts them, with about a hundred bytes of its own for each cell.
const REPLY_BYTES: u64 = 4 << 20;
/// Positional reads share the region's open files. The other types open them anew for a long scan,
/// which a single page never repays.
const PREAD: i32 = 2;

/// An empty key is no bound.
#[derive(Clone, Copy, Debug)]
pub struct Bound<'a> {
    pub key: &'a [u8],
    pub is_included: bool,
}

pub struct Sweep<'a> {
    /// The upper bound, if in reverse.
    pub from: Bound<'a>,
    pub to: Bound<'a>,
    pub is_reverse: bool,
    pub max_rows: usize,
    pub read: &'a Read,
    pub may_end_at_cursor: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Ending {
    /// The region has no more of the range.
    Exhausted,
    /// There is at least one row, and may be more after the last.
    AfterLastRow,
    /// All rows before this key are done, and its own may not be.
    AtCursor(Vec<u8>),
}

pub struct Swept {
    pub rows: Rows,
    pub ending: Ending,
    pub filtered: u64,
}

impl Client {
    pub(crate) async fn sweep(
        &self,
        location: &Location,
        sweep: &Sweep<'_>,
        budget: &Budget<'_>,
    ) -> Tried<Swept> {
        let max_rows = sweep.max_rows.min(i32::MAX as usize) as u32;
        let mut request = ScanRequest {
            region: Some(location.specifier.clone()),
            scan: Some(sweep.message()),
            results: max_rows,
            row_limit: max_rows,
            handles_partials: true,
            handles_heartbeats: true,
            tracks_metrics: sweep.read.filter.is_some(),
            ..ScanRequest::default()
        };
        let mut scanner = Scanner { client: self, location, open: None };
        let mut gathered = Gathered::default();
        let mut timeout = budget.timeout();
        let mut sequence = 0;
        loop {
            request.sequence = Some(sequence);
            let reply = scanner.send(&request, timeout).reply().await?;
            let (open, ending) = gathered.take(&reply, sweep)?;
            scanner.open = open;
            if let Some(ending) = ending {
                return Ok(Swept { rows: gathered.rows, ending, filtered: gathered.filtered });
            }
            (request.region, request.scan, request.scanner) = (None, None, open);
            if !gathered.unfinished.is_empty() {
                request.row_limit = 1;
            }
            timeout = budget.full_timeout();
            sequence += 1;
        }
    }
}

impl Sweep<'_> {
    fn message(&self) -> Scan {
        let Get { columns, filter, times, versions, caches_blocks, loads_families_lazily } =
            self.read.message();
        Scan {
            columns,
            filter,
            times,
            versions,
            caches_blocks,
            loads_families_lazily,
            start: self.from.key.into(),
            includes_start: self.from.is_included || self.from.key.is_empty(),
            stop: self.to.key.into(),
            includes_stop: self.to.is_included,
            is_reverse: self.is_reverse,
            max_bytes: REPLY_BYTES,
            read_type: PREAD,
            needs_cursor: self.may_end_at_cursor,
        }
    }

    fn is_beyond(&self, key: &[u8], other: &[u8]) -> bool {
        if self.is_reverse { other.is_empty() || key < other } else { key > other }
    }
}

/// Closes the server's scanner when dropped, without waiting.
struct Scanner<'a> {
    client: &'a Client,
    location: &'a Location,
    open: Option<u64>,
}

impl Scanner<'_> {
    fn send(&self, request: &ScanRequest, timeout: std::time::Duration) -> Sent {
        let body = request.encode_to_vec();
        let request = Request::new(Service::Data, "Scan", &body, timeout);
        let request = Request { priority: self.location.priority, ..request };
        self.client.shared.transport.send(&self.location.server, &request)
    }
}

impl Drop for Scanner<'_> {
    fn drop(&mut self) {
        if self.open.is_some() {
            let close = ScanRequest { scanner: self.open, closes: true, ..ScanRequest::default() };
            self.send(&close, self.client.shared.try_timeout);
        }
    }
}

#[derive(Default)]
pub struct Gathered {
    pub rows: Rows,
    /// The cells so far of a row that may have more.
    unfinished: Vec<u8>,
    filtered: u64,
}

impl Gathered {
    /// Adds a reply. Gives the scanner if it is still open, and the ending if this is one.
    pub fn take(
        &mut self,
        reply: &Reply,
        sweep: &Sweep<'_>,
    ) -> Result<(Option<u64>, Option<Ending>)> {
        let response: ScanResponse = reply.decode()?;
        let (Some(is_below_limit), Some(has_more), Some(scanner)) =
            (response.is_below_limit, response.has_more_in_region, response.scanner)
        else {
            return Err(Error::malformed("a scan's reply does not say whether there is more"));
        };
        let was_mid_row = !self.unfinished.is_empty();
        self.add_rows(&response, reply)?;
        let metrics = response.metrics.iter().flat_map(|metrics| &metrics.metrics);
        for metric in metrics.filter(|metric| metric.name == "ROWS_FILTERED") {
            self.filtered = self.filtered.saturating_add(metric.value.max(0) as u64);
        }

        if !(is_below_limit && has_more) {
            self.finish_row();
            // To learn that a row has ended the server may read the next. If the limit then makes
            // it drop that one, it still reports the region as it was after reading it.
            if !has_more && (is_below_limit || !was_mid_row) {
                return Ok((None, Some(Ending::Exhausted)));
            }
            if self.rows.is_empty() {
                return Err(Error::malformed("a scan reached its limit without a row"));
            }
            return Ok((None, Some(Ending::AfterLastRow)));
        }
        if !self.unfinished.is_empty() {
            return Ok((Some(scanner), None));
        }
        let last = self.rows.len().checked_sub(1).map(|row| self.rows.key(row));
        let cursor = response.cursor.map(|cursor| cursor.row).filter(|row| {
            let reached = last.unwrap_or(sweep.from.key);
            sweep.may_end_at_cursor && !row.is_empty() && sweep.is_beyond(row, reached)
        });
        Ok((Some(scanner), cursor.map(Ending::AtCursor).or(last.map(|_| Ending::AfterLastRow))))
    }

    fn add_rows(&mut self, response: &ScanResponse, reply: &Reply) -> Result<()> {
        if !response.inline_results.is_empty()
            || response.cell_counts.len() != response.partial_flags.len()
            || response.cell_counts.contains(&0)
        {
            return Err(Error::malformed("a scan's rows do not match its cell block"));
        }
        let block = self.rows.hold(reply.cells.clone());
        self.rows.reserve(response.cell_counts.len());
        let mut cutter = Cutter::new(&reply.cells);
        for (&count, &is_partial) in response.cell_counts.iter().zip(&response.partial_flags) {
            let place = cutter.cut(count)?;
            let cells = &reply.cells[place.clone()];
            if !self.unfinished.is_empty() && key_of(&self.unfinished) != key_of(cells) {
                self.finish_row();
            }
            if self.unfinished.is_empty() && !is_partial {
                self.rows.push(block, place);
                continue;
            }
            self.unfinished.extend_from_slice(cells);
            if !is_partial {
                self.finish_row();
            }
        }
        cutter.finish()
    }

    fn finish_row(&mut self) {
        let length = self.unfinished.len();
        if length > 0 {
            let block = self.rows.hold(std::mem::take(&mut self.unfinished).into());
            self.rows.push(block, 0..length);
        }
    }
}
