//! A table as it was at some time, as a reader that scans can use like any other.
//!
//! It holds the table's rows and dynamic cells, and no index. Rows have today's columns.

use std::{fmt, sync::Arc};

use async_trait::async_trait;
use bennu_kv::{
    Batch, Cursor, Direction, Filter, Projection, Reader, Scan, SpaceId, Span, StoredRow, Version,
};
use bennu_types::{Result, SqlError, SqlState, Style, Timestamp, Value};

use super::{
    expiry::expired,
    history::{get_as_of, horizon, old_versions, split_old_key},
    keys::Keys,
};
use crate::{Layout, Table, warm::warm_space};

/// How many keys one call of a cursor looks at.
const KEYS_PER_CALL: usize = 4096;

#[derive(Clone)]
pub struct Past {
    stored: Arc<dyn Reader>,
    layout: Arc<Layout>,
    time: Version,
    /// The rows that had expired by then.
    expired: Option<Filter>,
}

pub(super) fn version_at(time: Timestamp) -> Version {
    Version(time.micros().saturating_sub(Timestamp::UNIX_EPOCH.micros()).max(0) as u64)
}

impl Past {
    /// Fails unless the table keeps that time. `stored` must still show expired rows, and knows
    /// of nothing after `snapshot_time`.
    pub async fn of(
        table: &Table,
        stored: Arc<dyn Reader>,
        time: Timestamp,
        now: Timestamp,
        snapshot_time: Option<Timestamp>,
        style: &Style,
    ) -> Result<Self> {
        let shown = |time: Timestamp| Value::TimestampTz(time).to_text(style);
        let refusal = |state| {
            let (name, time) = (&table.name, shown(time));
            SqlError::new(state, format!("table \"{name}\" cannot be read as of {time}"))
        };
        let Some(history) = table.retention.history else {
            return Err(refusal(SqlState::SNAPSHOT_TOO_OLD)
                .with_detail("It keeps no history.")
                .with_hint("Set its HISTORY option, such as to '1 hour'."));
        };
        if time > now.max(Timestamp::now()) {
            return Err(
                refusal(SqlState::INVALID_PARAMETER_VALUE).with_detail("That time is yet to come.")
            );
        }
        if let Some(taken) = snapshot_time.filter(|taken| time > *taken) {
            let detail = format!("This transaction's snapshot was taken at {}.", shown(taken));
            return Err(refusal(SqlState::INVALID_PARAMETER_VALUE).with_detail(detail));
        }
        let window = Version(version_at(now).0.saturating_sub(history));
        let earliest = horizon(&*stored, table).await?.max(window);
        if version_at(time) < earliest || !time.is_finite() {
            let earliest = i64::try_from(earliest.0).ok();
            let earliest = earliest.map(|micros| micros + Timestamp::UNIX_EPOCH.micros());
            let earliest = earliest.and_then(Timestamp::from_micros);
            let earliest = earliest.map_or("this transaction's commit".to_owned(), shown);
            let detail = format!("Its history begins at {earliest}.");
            return Err(refusal(SqlState::SNAPSHOT_TOO_OLD).with_detail(detail));
        }
        let time = version_at(time);
        let expired = table.retention.ttl.map(|ttl| expired(ttl, time.0 as i64));
        Ok(Self { stored, layout: table.layouts().rows.clone(), time, expired })
    }

    /// Holds the old versions of every key of the span, and perhaps of one key more at each end.
    fn span_of_old(&self, span: &Span) -> Span {
        let end = span.end.as_ref().and_then(|end| match self.layout.whole_key_in(end) {
            Some(key) if key.len() < end.len() => Span::after_prefix(key),
            _ => Some(end.clone()),
        });
        let start = self.layout.whole_key_in(&span.start).unwrap_or(&span.start);
        Span { start: start.to_vec(), end }
    }
}

#[async_trait]
impl Reader for Past {
    async fn get(&self, space: SpaceId, key: &[u8]) -> bennu_kv::Result<Option<StoredRow>> {
        let found = get_as_of(&*self.stored, space, key, self.time).await?;
        let expired = self.expired.as_ref();
        Ok(found.filter(|found| !expired.is_some_and(|test| test.matches(found.row.as_ref()))))
    }

    async fn multi_get(
        &self,
        space: SpaceId,
        keys: &[&[u8]],
        projection: &Projection,
        filter: Option<&Filter>,
    ) -> bennu_kv::Result<(Batch, Vec<u32>)> {
        if keys.len() > 1 && self.keeps_fetched_rows() {
            warm_space(&*self.stored, space, keys).await?;
        }
        let (mut batch, mut found) = (Batch::new(projection), Vec::new());
        for (key, place) in keys.iter().zip(0..) {
            if let Some(stored) = self.get(space, key).await?
                && filter.is_none_or(|filter| filter.matches(stored.row.as_ref()))
            {
                batch.push(projection, key, stored.row.as_ref());
                found.push(place);
            }
        }
        Ok((batch, found))
    }

    fn scan(&self, mut scan: Scan) -> Box<dyn Cursor> {
        if scan.direction == Direction::Forward {
            scan.spans.reverse();
        }
        let wanted = scan.limit.unwrap_or(usize::MAX);
        Box::new(PastCursor {
            past: self.clone(),
            scan,
            open: None,
            last: None,
            wanted,
            examined: 0,
        })
    }

    fn estimate(&self, space: SpaceId, spans: &[Span]) -> u64 {
        self.stored.estimate(space, spans)
    }

    fn split_points(&self, space: SpaceId, span: &Span, parts: usize) -> Vec<Vec<u8>> {
        self.stored.split_points(space, span, parts)
    }

    fn is_remote(&self) -> bool {
        self.stored.is_remote()
    }

    fn keeps_fetched_rows(&self) -> bool {
        self.stored.keeps_fetched_rows()
    }
}

impl fmt::Debug for Past {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Past").field(&self.time.0).finish()
    }
}

/// Goes through the keys that have a row now or have old versions, and looks each up.
struct PastCursor {
    past: Past,
    /// Its spans are those still to open, the next one last.
    scan: Scan,
    /// A span, with its present keys and its old ones.
    open: Option<(Span, Keys, Keys)>,
    last: Option<Vec<u8>>,
    wanted: usize,
    examined: u64,
}

impl PastCursor {
    /// A key may come several times in a row, and may lie just outside the open span.
    async fn next_key(&mut self) -> bennu_kv::Result<Option<Vec<u8>>> {
        let Scan { space, direction, .. } = self.scan;
        loop {
            if let Some((_, present, old)) = &mut self.open {
                let owner = |key| split_old_key(key).map_or(&[][..], |(owner, _)| owner);
                let takes_old = match (present.peek().await?, old.peek().await?.map(owner)) {
                    (Some(present), Some(old)) => {
                        Some((old < present) == (direction == Direction::Forward))
                    }
                    (present, old) => present.or(old).map(|_| old.is_some()),
                };
                present.warm(&*self.past.stored).await?;
                match takes_old {
                    Some(false) => return present.next().await,
                    Some(true) => {
                        let key = old.next().await?.unwrap_or_default();
                        return Ok(Some(split_old_key(&key).unwrap_or_default().0.to_vec()));
                    }
                    None => {}
                }
            }
            let Some(span) = self.scan.spans.pop() else { return Ok(None) };
            let keys =
                |space, span| Keys::new(&*self.past.stored, space, vec![span], direction, None);
            let old = keys(old_versions(space), self.past.span_of_old(&span));
            self.open = Some((span.clone(), keys(space, span), old));
        }
    }
}

#[async_trait]
impl Cursor for PastCursor {
    async fn next(&mut self, max_rows: usize) -> bennu_kv::Result<Option<Batch>> {
        let mut batch = Batch::new(&self.scan.projection);
        for _ in 0..KEYS_PER_CALL {
            if batch.rows == max_rows {
                break;
            }
            let Some(key) = self.next_key().await?.filter(|_| self.wanted > 0) else {
                return Ok((batch.rows > 0).then_some(batch));
            };
            let is_within = self.open.as_ref().is_some_and(|(span, ..)| span.contains(&key));
            if key.is_empty() || !is_within || self.last.as_ref() == Some(&key) {
                continue;
            }
            if let Some(stored) = self.past.get(self.scan.space, &key).await? {
                self.examined += 1;
                if self.scan.filter.as_ref().is_none_or(|it| it.matches(stored.row.as_ref())) {
                    batch.push(&self.scan.projection, &key, stored.row.as_ref());
                    self.wanted -= 1;
                }
            }
            self.last = Some(key);
        }
        Ok(Some(batch))
    }

    fn examined(&self) -> u64 {
        self.examined
    }
}
