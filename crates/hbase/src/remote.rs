//! The data table as a source of a scan.
//!
//! Each page is a request of its own, so a scan holds nothing open in HBase. Once a scan has shown
//! that it goes on, the next page and those of the next spans are fetched ahead.

use std::{collections::VecDeque, sync::Arc};

use async_trait::async_trait;
use bennu_hbase_rpc::{self as rpc, KeyRange, Page, Read};
use bennu_kv::{
    Direction, Error, Filter, Result, RowBuffer, RowBuilder, Scan, SpaceId, Span, Version,
};
use tokio::task::JoinHandle;

use crate::{
    error::{FromRpc, closed, damaged},
    layout::{DATA_FAMILY, Prefix},
    overlay::in_order,
    packing::unpack,
    pushdown::push_down,
    scan::{Feed, MAX_PAGE_ROWS},
    shared::Shared,
};

const MAX_REQUESTS_AHEAD: usize = 16;

/// Whole rows as they were at a version.
pub fn read_at(version: Version) -> Read {
    Read { times: Some(0..version.0 + 1), ..Read::default() }
}

pub fn foreign_row(shared: &Shared, key: &[u8]) -> Error {
    damaged(&shared.tables.data, format!("bennu did not write row {}", key.escape_ascii()))
}

fn add_families(filter: &Filter, families: &mut Vec<u8>) {
    match filter {
        Filter::Absent(column) | Filter::Within(column, _) => families.push(column.family),
        Filter::And(parts) | Filter::Or(parts) => {
            parts.iter().for_each(|part| add_families(part, families));
        }
    }
}

/// What all pages of a scan have in common.
struct Request {
    shared: Arc<Shared>,
    space: SpaceId,
    /// For every family.
    read: Read,
    /// Those that are wanted, unless all are.
    families: Option<Vec<u8>>,
    is_reverse: bool,
}

impl Request {
    /// A region server seeks after each qualifier that is asked for by name, which costs more than
    /// the cell. So they are named only where that is known to leave something out.
    async fn page(&self, range: KeyRange, max_rows: usize) -> rpc::Result<Page> {
        let Shared { client, tables, with_families, .. } = &*self.shared;
        let has_others = with_families.read().contains(&self.space);
        let named =
            self.families.as_ref().filter(|wanted| has_others || wanted.len() > 1).map(|wanted| {
                let qualifiers = wanted.iter().map(|&family| vec![family]).collect();
                Read { columns: vec![(DATA_FAMILY.to_vec(), qualifiers)], ..self.read.clone() }
            });
        let read = named.as_ref().unwrap_or(&self.read);
        let page = client.scan(&tables.data, range, self.is_reverse, max_rows, read).await?;
        if !has_others && (0..page.rows.len()).any(|row| page.rows.cells(row).nth(1).is_some()) {
            with_families.write().insert(self.space);
        }
        Ok(page)
    }
}

struct Unread {
    range: KeyRange,
    first_page: Option<JoinHandle<rpc::Result<Page>>>,
}

impl Drop for Unread {
    fn drop(&mut self) {
        self.first_page.iter().for_each(JoinHandle::abort);
    }
}

pub struct RemoteFeed {
    request: Arc<Request>,
    prefix: Prefix,
    /// In the scan's order.
    unread: VecDeque<Unread>,
    has_limit: bool,
    pages: usize,
    filtered: u64,
}

impl RemoteFeed {
    pub fn new(shared: &Arc<Shared>, scan: &Scan, version: Version) -> Self {
        let mut families: Vec<u8> = scan.projection.columns.iter().map(|id| id.family).collect();
        families.push(0);
        scan.filter.iter().for_each(|filter| add_families(filter, &mut families));
        families.sort_unstable();
        families.dedup();
        let read = Read {
            columns: vec![(DATA_FAMILY.to_vec(), Vec::new())],
            filter: scan.filter.as_ref().and_then(push_down),
            ..read_at(version)
        };
        let prefix = Prefix::of(scan.space);
        let unread = in_order(&scan.spans, scan.direction)
            .filter(|span| shared.may_have_keys_from(scan.space, &span.start))
            .map(|span| Unread { range: prefix.range(span), first_page: None })
            .collect();
        let is_reverse = scan.direction == Direction::Reverse;
        let (shared, space, families) = (shared.clone(), scan.space, Some(families));
        let request = Arc::new(Request { shared, space, read, families, is_reverse });
        Self { request, prefix, unread, has_limit: scan.limit.is_some(), pages: 0, filtered: 0 }
    }

    /// Every family of every row of a space.
    pub fn whole(shared: &Arc<Shared>, space: SpaceId, version: Version) -> Self {
        let (prefix, read) = (Prefix::of(space), Read { skips_cache: true, ..read_at(version) });
        let unread = [Unread { range: prefix.range(&Span::all()), first_page: None }].into();
        let request = Arc::new(Request {
            shared: shared.clone(),
            space,
            read,
            families: None,
            is_reverse: false,
        });
        Self { request, prefix, unread, has_limit: false, pages: 0, filtered: 0 }
    }

    fn fetch_ahead(&mut self, skipped: usize, count: usize, max_rows: usize) {
        let ahead = self.unread.iter_mut().skip(skipped).take(count.min(MAX_REQUESTS_AHEAD));
        for unread in ahead.filter(|unread| unread.first_page.is_none()) {
            let (request, range) = (self.request.clone(), unread.range.clone());
            let page = async move { request.page(range, max_rows).await };
            unread.first_page = Some(self.request.shared.client.runtime().spawn(page));
        }
    }

    fn rows_of(&self, page: &Page) -> Result<RowBuffer> {
        let (count, mut builder) = (page.rows.len(), RowBuilder::default());
        let mut rows = RowBuffer::with_capacity(count, count * 64);
        for index in 0..count {
            let key = page.rows.key(index);
            let parts = key.strip_prefix(self.prefix.bytes());
            let parts = parts.zip(unpack(page.rows.cells(index), &mut builder));
            let (key, (version, row)) =
                parts.ok_or_else(|| foreign_row(&self.request.shared, key))?;
            rows.push(key, row, version.0);
        }
        Ok(rows)
    }
}

#[async_trait]
impl Feed for RemoteFeed {
    async fn next(&mut self, max_rows: usize) -> Result<RowBuffer> {
        let spans_ahead = if self.has_limit { self.pages } else { MAX_REQUESTS_AHEAD };
        self.fetch_ahead(1, spans_ahead, max_rows);
        let Some(unread) = self.unread.front_mut() else { return Ok(RowBuffer::default()) };
        let ahead = match unread.first_page.take() {
            Some(page) => Some(page.await.map_err(|_| closed())?),
            None => None,
        };
        let mut page = match ahead {
            Some(page) => page.or_store()?,
            None => self.request.page(unread.range.clone(), max_rows).await.or_store()?,
        };
        match page.rest.take() {
            Some(rest) => unread.range = rest,
            None => drop(self.unread.pop_front()),
        }
        (self.pages, self.filtered) = (self.pages + 1, self.filtered + page.filtered);
        if self.pages > 1 && !self.has_limit {
            self.fetch_ahead(0, 1, MAX_PAGE_ROWS.min(2 * max_rows));
        }
        self.rows_of(&page)
    }

    fn has_ended(&self) -> bool {
        self.unread.is_empty()
    }

    fn filtered(&self) -> u64 {
        self.filtered
    }
}
