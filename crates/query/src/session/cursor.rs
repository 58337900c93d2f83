//! Portals and the cursors in them: results that are read a part at a time.
//!
//! A cursor reads the snapshot of the statement that opened it. It goes backwards over rows that it
//! has kept: all of them with SCROLL, and without either word as long as they are few.

use std::pin::pin;
use std::sync::Arc;

use bennu_binder::OutputColumn;
use bennu_syntax::{Declare, Fetch, FetchDirection, Selection};
use bennu_types::{Result, SqlError, SqlState, Style, Timestamp, Value};

use super::Session;
use super::calls::Suspended;
use super::data::Text;
use super::prepared::Prepared;
use crate::client::{Client, Format, Tag};
use crate::holdings::HeldCursor;
use crate::memory::{Pool, Spool, SpoolReader};
use crate::statement::{Outcome, Results};

/// How many rows a cursor keeps for going back if it was not declared SCROLL.
const ROWS_KEPT_UNASKED: usize = 10_000;

pub(super) struct Portal {
    pub state: PortalState,
    pub formats: Vec<Format>,
    /// Its place in the order in which the session made portals.
    pub number: u64,
    /// Whether it outlives its transaction.
    pub is_held: bool,
    /// What the protocol bound it to.
    pub prepared: Option<Arc<Prepared>>,
    pub suspended: Option<Box<Suspended>>,
    _listed: Option<Arc<HeldCursor>>,
}

pub(super) enum PortalState {
    Bound(Arc<Prepared>, Vec<Value>),
    Open(Cursor),
    Spent,
}

pub(super) struct Cursor {
    results: Results,
    /// Every row read so far, while it can go back.
    kept: Option<Box<Kept>>,
    most_kept: usize,
    read: u64,
    /// The current row's number, from 1. Zero is before the first, and `read + 1` after the last.
    position: u64,
}

struct Kept {
    rows: Spool,
    reader: SpoolReader,
    pool: Arc<Pool>,
}

impl Kept {
    fn at(&mut self, position: u64) -> Result<&[Value]> {
        self.reader.row(&self.rows, position as usize - 1)
    }
}

impl Cursor {
    pub fn forward_only(results: Results) -> Self {
        Self { results, kept: None, most_kept: 0, read: 0, position: 0 }
    }

    pub fn columns(&self) -> &Arc<[OutputColumn]> {
        &self.results.columns
    }

    pub fn tag(&self, sent: u64) -> Tag {
        self.results.tag.unwrap_or(Tag::Select(sent))
    }

    /// Sends up to `limit` rows, and returns their number.
    pub async fn send(
        &mut self,
        limit: u64,
        formats: &[Format],
        style: &Style,
        client: &mut dyn Client,
    ) -> Result<u64> {
        let mut sent = 0;
        if self.kept.is_none() {
            while sent < limit
                && !client.is_full()
                && let Some(row) = self.results.rows.next_at_hand()
            {
                client.row(row, formats, style);
                (sent, self.read, self.position) = (sent + 1, self.read + 1, self.read + 1);
            }
        }
        while sent < limit
            && let Some(row) = self.forward().await?
        {
            client.row(row, formats, style);
            sent += 1;
            if client.is_full() {
                client.flush().await?;
            }
        }
        Ok(sent)
    }

    async fn forward(&mut self) -> Result<Option<&[Value]>> {
        self.position = (self.position + 1).min(self.read + 1);
        if self.position <= self.read {
            return self.kept.as_mut().map(|kept| kept.at(self.position)).transpose();
        }
        let Some(row) = self.results.rows.next().await? else { return Ok(None) };
        self.read += 1;
        self.kept.take_if(|kept| kept.rows.len() == self.most_kept);
        if let Some(kept) = &mut self.kept {
            kept.rows.push(row.iter().cloned(), &kept.pool)?;
        }
        Ok(Some(row))
    }

    fn back(&mut self, rows: u64) -> Result<Option<&[Value]>> {
        let Some(kept) = &mut self.kept else {
            let error = SqlError::new(
                SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE,
                "cursor can only scan forward",
            );
            return Err(error.with_hint("Declare it with SCROLL option to enable backward scan."));
        };
        self.position = self.position.saturating_sub(rows);
        (1..=self.read).contains(&self.position).then(|| kept.at(self.position)).transpose()
    }

    /// Moves as FETCH does, and gives each row that it would return to `found`.
    async fn travel(
        &mut self,
        direction: FetchDirection,
        mut found: impl FnMut(&[Value]) -> Result<()>,
    ) -> Result<()> {
        let offset = match direction {
            FetchDirection::Forward(0) | FetchDirection::Backward(0) => 0,
            FetchDirection::Forward(count) => {
                for _ in 0..count {
                    let Some(row) = self.forward().await? else { break };
                    found(row)?;
                }
                return Ok(());
            }
            FetchDirection::Backward(count) => {
                for _ in 0..count {
                    let Some(row) = self.back(1)? else { break };
                    found(row)?;
                }
                return Ok(());
            }
            FetchDirection::Relative(offset) => offset,
            FetchDirection::Absolute(number @ 0..) => number - self.position as i64,
            FetchDirection::Absolute(from_end) => {
                while self.forward().await?.is_some() {}
                from_end
            }
        };
        for _ in 1..offset {
            if self.forward().await?.is_none() {
                return Ok(());
            }
        }
        let is_on_no_row = !(1..=self.read).contains(&self.position);
        let row = match offset {
            0 if is_on_no_row => None,
            1.. => self.forward().await?,
            _ => self.back(offset.unsigned_abs())?,
        };
        row.map_or(Ok(()), found)
    }
}

impl Session {
    pub(super) fn add_portal(
        &mut self,
        name: &str,
        sql: &str,
        state: PortalState,
        formats: Vec<Format>,
        declare: Option<&Declare>,
    ) -> Result<()> {
        self.require_free_portal(name)?;
        let is_held = declare.is_some_and(|declare| declare.hold);
        let listed = (!name.is_empty()).then(|| {
            self.shared.holdings.cursors.enrol(HeldCursor {
                name: name.to_owned(),
                sql: bennu_syntax::without_passwords(sql).into_owned(),
                made: Timestamp::now(),
                is_holdable: is_held,
                is_binary: declare.is_some_and(|declare| declare.binary),
                is_scrollable: declare.is_some_and(|declare| declare.scroll != Some(false)),
            })
        });
        self.portals_made += 1;
        let prepared = match &state {
            PortalState::Bound(prepared, _) => Some(prepared.clone()),
            _ => None,
        };
        let (number, suspended) = (self.portals_made, None);
        let portal =
            Portal { state, formats, number, is_held, prepared, suspended, _listed: listed };
        self.portals.insert(name.to_owned(), portal);
        Ok(())
    }

    fn require_free_portal(&self, name: &str) -> Result<()> {
        if !name.is_empty() && self.portals.contains_key(name) {
            return Err(SqlError::new(
                SqlState::DUPLICATE_CURSOR,
                format!("cursor \"{name}\" already exists"),
            ));
        }
        Ok(())
    }

    pub(super) async fn declare(
        &mut self,
        declare: &Declare,
        sql: &str,
        query: Text<'_>,
        values: Vec<Value>,
    ) -> Result<()> {
        if !declare.hold {
            self.require_block("DECLARE CURSOR")?;
        }
        self.require_free_portal(&declare.name)?;
        let (compiled, execution) = self.ready(query, values, true).await?;
        if let Some((_, usage)) = compiled.bound.tables.iter().max_by_key(|(_, usage)| *usage) {
            let feature = match (usage, declare.hold, declare.scroll) {
                (bennu_binder::TableUse::Write, ..) => Some("a write in DECLARE CURSOR"),
                (_, true, _) => Some("DECLARE CURSOR WITH HOLD ... FOR UPDATE"),
                (_, _, Some(true)) => Some("DECLARE SCROLL CURSOR ... FOR UPDATE"),
                _ => None,
            };
            feature.map_or(Ok(()), |feature| Err(SqlError::unsupported(feature)))?;
        }
        let Outcome::Rows(results) = self.run_ready(&compiled, execution).await? else {
            return Err(SqlError::internal("a cursor's query has no columns"));
        };
        let cursor = Cursor {
            kept: (declare.scroll != Some(false)).then(|| {
                Box::new(Kept {
                    rows: Spool::new(results.columns.len()),
                    reader: SpoolReader::default(),
                    pool: self.shared.instance.workers.pool.clone(),
                })
            }),
            most_kept: if declare.scroll.is_some() { usize::MAX } else { ROWS_KEPT_UNASKED },
            ..Cursor::forward_only(results)
        };
        let format = if declare.binary { Format::Binary } else { Format::Text };
        self.add_portal(&declare.name, sql, PortalState::Open(cursor), vec![format], Some(declare))
    }

    /// All that Phoenix's OPEN has to do, since a cursor is open once it is declared.
    pub(super) fn require_cursor(&self, name: &str) -> Result<()> {
        if self.portals.contains_key(name) { Ok(()) } else { Err(no_cursor(name)) }
    }

    pub(super) async fn fetch(&mut self, fetch: &Fetch, returns_rows: bool) -> Result<Outcome> {
        self.start_portal(&fetch.cursor).await?;
        let portal = self.portals.get_mut(&fetch.cursor).ok_or_else(|| no_cursor(&fetch.cursor))?;
        let PortalState::Open(cursor) = &mut portal.state else {
            return Err(cannot_run(&fetch.cursor));
        };
        let (mut rows, mut count) = (Spool::new(cursor.columns().len()), 0);
        let pool = &self.shared.instance.workers.pool;
        let found = |row: &[Value]| {
            count += 1;
            if returns_rows { rows.push(row.iter().cloned(), pool) } else { Ok(()) }
        };
        cursor.travel(fetch.direction, found).await?;
        if !returns_rows {
            return Ok(Outcome::Done(Tag::Move(count)));
        }
        let results = Results::new(cursor.columns().clone(), rows.into(), Some(Tag::Fetch(count)));
        Ok(Outcome::Rows(Results { is_binary: portal.formats == [Format::Binary], ..results }))
    }

    /// Opens a portal that the protocol has bound to a query and SQL now fetches from.
    async fn start_portal(&mut self, name: &str) -> Result<()> {
        let Some(Portal { state: PortalState::Bound(prepared, values), .. }) =
            self.portals.get(name)
        else {
            return Ok(());
        };
        let (prepared, values) = (prepared.clone(), values.clone());
        if prepared.statement.is_none()
            && prepared.data_columns().is_some()
            && let Outcome::Rows(results) = self.run_data(Text::Prepared(&prepared), values).await?
            && let Some(portal) = self.portals.get_mut(name)
        {
            portal.state = PortalState::Open(Cursor::forward_only(results));
        }
        Ok(())
    }

    pub(super) fn close_cursors(&mut self, selection: &Selection) -> Result<()> {
        match selection {
            Selection::All => self.portals.retain(|name, _| name.is_empty()),
            Selection::Named(name) => {
                drop(self.portals.remove(name).ok_or_else(|| no_cursor(name))?)
            }
        }
        Ok(())
    }

    /// Reads held cursors to their end, since their snapshots go with the transaction.
    pub(super) async fn keep_held_cursors(&mut self) -> Result<()> {
        for portal in self.portals.values_mut().filter(|portal| portal.is_held) {
            if let PortalState::Open(Cursor { results, .. }) = &mut portal.state {
                let (width, pool) = (results.columns.len(), &self.shared.instance.workers.pool);
                self.shared.interrupt.guard(pin!(results.rows.settle(width, pool))).await?;
            }
        }
        Ok(())
    }
}

fn no_cursor(name: &str) -> SqlError {
    SqlError::new(SqlState::INVALID_CURSOR_NAME, format!("cursor \"{name}\" does not exist"))
}

pub(super) fn cannot_run(name: &str) -> SqlError {
    SqlError::new(
        SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE,
        format!("portal \"{name}\" cannot be run"),
    )
}
