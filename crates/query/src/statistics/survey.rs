//! The whole server at a glance, for its metrics and its status page.
//!
//! [`Instance::load`] asks nothing of the store that could wait. A survey weighs only the relations
//! that it lists, so its cost hardly grows with the catalog, and gives up on a store that is slow.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use bennu_functions::{CatalogReader, Extent};
use bennu_kv::{Figures, Span};
use bennu_table::{
    Catalog, Index, IndexKind, IndexState, Layout, Oid, Regions, Table, store_error,
};
use bennu_types::{Result, Timestamp, quote_identifier};
use foldhash::HashMap;

use super::{Counters, FullScans, Usage, lock_type, micros_between};
use crate::context::Context;
use crate::{Instance, Status};

/// For all the reads that sizes take.
const WEIGHING_TIME: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    pub counters: Counters,
    pub figures: Figures,
    pub active: u64,
    pub idle: u64,
    pub idle_in_transaction: u64,
    /// Those of the active sessions that wait for a lock.
    pub waiting: u64,
    pub builds: u64,
}

pub struct Survey {
    pub is_remote: bool,
    pub is_read_only: bool,
    /// Those with the most rows.
    pub tables: Top<TableSummary>,
    /// The same, of those that no statement has scanned and no constraint needs.
    pub unused_indexes: Top<IndexSummary>,
    /// Those that have read the most rows.
    pub full_scans: Top<FullScanSummary>,
    /// The sessions that are not idle, the longest at it first.
    pub running: Top<Running>,
    pub builds: Vec<Build>,
}

/// The first few of some things.
pub struct Top<T> {
    pub items: Vec<T>,
    pub of: usize,
}

/// Where a table is. The names are as they were given, without quotes.
pub struct Place {
    pub database: String,
    pub schema: String,
    pub table: String,
}

/// Estimates.
pub struct Size {
    /// Of each region.
    pub rows: Vec<u64>,
    /// None if the store did not answer in time.
    pub bytes: Option<u64>,
    pub is_salted: bool,
}

pub struct TableSummary {
    pub place: Place,
    pub size: Size,
    pub full_scans: u64,
    pub key_scans: u64,
    pub rows_written: u64,
    pub indexes: Vec<IndexSummary>,
}

pub struct IndexSummary {
    pub place: Place,
    pub name: String,
    pub is_local: bool,
    pub is_unique: bool,
    /// Unless it is ready.
    pub state: Option<&'static str>,
    pub size: Size,
    pub scans: u64,
}

pub struct FullScanSummary {
    pub place: Place,
    /// None if it has not finished, or has been forgotten.
    pub statement: Option<String>,
    pub scans: u64,
    pub rows_read: u64,
    pub suggestion: Option<String>,
}

pub struct Running {
    pub process_id: i32,
    pub role: String,
    pub database: String,
    pub state: &'static str,
    pub is_active: bool,
    /// In this state.
    pub time: Duration,
    /// The kind of lock that it waits for, and the sessions in its way.
    pub wait: Option<(&'static str, Vec<i32>)>,
    pub statement: String,
}

pub struct Build {
    pub place: Place,
    pub index: String,
    pub phase: &'static str,
    pub rows_done: u64,
    /// An estimate.
    pub rows_total: u64,
}

impl<T> Top<T> {
    fn by<K: Ord>(mut items: Vec<T>, at_most: usize, key: impl FnMut(&T) -> K) -> Self {
        let of = items.len();
        items.sort_by_cached_key(key);
        items.truncate(at_most);
        Self { items, of }
    }

    fn map<U>(self, convert: impl FnMut(T) -> U) -> Top<U> {
        Top { items: self.items.into_iter().map(convert).collect(), of: self.of }
    }
}

impl Instance {
    /// Why the store cannot do its job now, if it cannot. It answers at once.
    pub fn health(&self) -> Result<()> {
        self.tables.store().health().map_err(store_error)
    }

    pub fn load(&self) -> Load {
        let counters = self.totals().tally.counters;
        let mut load = Load {
            counters,
            figures: self.tables.store().figures(),
            waiting: self.lock_waits().len() as u64,
            builds: self.tables.builds().len() as u64,
            ..Load::default()
        };
        for session in self.sessions() {
            *match session.activity.rest() {
                None => &mut load.active,
                Some(Status::Idle) => &mut load.idle,
                Some(_) => &mut load.idle_in_transaction,
            } += 1;
        }
        load
    }

    /// With `at_most` items in each list. It may block for a second.
    pub fn survey(self: &Arc<Self>, at_most: usize) -> Result<Survey> {
        let context = Context::idle(self.own_session()?);
        context.session.interrupt.reset(Some(WEIGHING_TIME));
        let (catalog, store) = (&context.catalog, self.tables.store());
        let usage = self.totals().tally.relations.clone();
        let reader = store.reader(&store.snapshot());
        let surveyor = Surveyor { context: &context, reader: &*reader, usage };
        let tables = catalog.objects().filter_map(|object| catalog.table(object.oid()));
        let tables: Vec<_> = tables.filter(|table| !table.is_foreign()).collect();
        let indexes =
            tables.iter().flat_map(|&table| table.indexes.iter().map(move |it| (table, it)));
        let unused = indexes.filter(|(table, index)| surveyor.is_unused(table, index)).collect();
        let largest = |layout: Arc<Layout>| Reverse(surveyor.rows(&layout).iter().sum::<u64>());
        Ok(Survey {
            is_remote: store.is_remote(),
            is_read_only: store.is_read_only(),
            running: self.running(catalog, at_most),
            builds: self.builds(catalog),
            full_scans: self.full_scans(catalog, at_most),
            tables: Top::by(tables, at_most, |table| (largest(Layout::of_table(table)), table.oid))
                .map(|table| surveyor.table(table)),
            unused_indexes: Top::by(unused, at_most, |(table, index)| {
                (largest(Layout::of_index(table, index)), index.oid)
            })
            .map(|(table, index)| surveyor.index(table, index)),
        })
    }

    fn running(&self, catalog: &Catalog, at_most: usize) -> Top<Running> {
        let (mut waits, now) = (self.lock_waits(), Timestamp::now());
        let sessions = self.sessions().into_iter().map(|it| (it.activity.doing(), it));
        let busy = sessions.filter(|(doing, _)| doing.rest != Some(Status::Idle)).collect();
        Top::by(busy, at_most, |(doing, _)| doing.changed).map(|(doing, session)| Running {
            process_id: session.process_id,
            role: catalog.role_name(session.login_role()).to_owned(),
            database: session.database_name.clone(),
            state: doing.state(),
            is_active: doing.rest.is_none(),
            time: Duration::from_micros(micros_between(doing.changed, now)),
            wait: waits.remove(&session.process_id).map(|wait| {
                (lock_type(wait.target), wait.blockers.into_iter().flatten().collect())
            }),
            statement: doing.text,
        })
    }

    fn builds(&self, catalog: &Catalog) -> Vec<Build> {
        let builds = self.tables.builds().into_iter().filter_map(|build| {
            let table = catalog.table(build.table)?;
            Some(Build {
                place: place(catalog, table),
                index: table.index(build.index)?.name.clone(),
                phase: build.phase.label(),
                rows_done: build.rows_done,
                rows_total: build.rows_total,
            })
        });
        builds.collect()
    }

    fn full_scans(&self, catalog: &Catalog, at_most: usize) -> Top<FullScanSummary> {
        let tally = &self.totals().tally;
        let digests = tally.statements.iter().map(|(key, calls)| (key.id, &calls.digest));
        let digests: HashMap<_, _> = digests.collect();
        let current = tally.full_scans.iter().filter_map(|(&(table, id), full)| {
            let table = catalog.table(table).filter(|table| !may_be_cured(table, full))?;
            Some((table, id, full))
        });
        let top = Top::by(current.collect(), at_most, |(_, id, it)| {
            (Reverse((it.scans.read, it.scans.count)), *id)
        });
        top.map(|(table, id, FullScans { advice, scans })| FullScanSummary {
            place: place(catalog, table),
            statement: digests.get(&id).map(|digest| digest.text.clone()),
            scans: scans.count,
            rows_read: scans.read,
            suggestion: advice.suggestion.as_ref().map(|key| {
                let Place { schema, table, .. } = &place(catalog, table);
                let [schema, table] = [schema, table].map(|name| quote_identifier(name));
                format!("CREATE INDEX ON {schema}.{table} ({key})")
            }),
        })
    }
}

/// Whether an index that was asked for may have been made since the last of these scans.
fn may_be_cured(table: &Table, FullScans { advice, .. }: &FullScans) -> bool {
    let is_new = |index: &Index| index.state.is_readable() && !advice.indexes.contains(&index.oid);
    advice.suggestion.is_some() && table.indexes.iter().any(is_new)
}

fn place(catalog: &Catalog, table: &Table) -> Place {
    let schema = catalog.schema(table.schema);
    let database = schema.and_then(|schema| catalog.database(schema.database));
    Place {
        database: database.map(|database| database.name.clone()).unwrap_or_default(),
        schema: schema.map(|schema| schema.name.clone()).unwrap_or_default(),
        table: table.name.clone(),
    }
}

struct Surveyor<'a> {
    context: &'a Context,
    reader: &'a dyn bennu_kv::Reader,
    usage: HashMap<Oid, Usage>,
}

impl Surveyor<'_> {
    fn usage(&self, relation: Oid) -> Usage {
        self.usage.get(&relation).copied().unwrap_or_default()
    }

    /// The searches that constraints make are not counted, so their indexes are given the benefit.
    fn is_unused(&self, table: &Table, index: &Index) -> bool {
        let first = index.parts.first().and_then(|part| part.column());
        let mut referring = table.foreign_keys.iter().flat_map(|key| &key.columns);
        self.usage(index.oid).scans.count == 0
            && !index.unique
            && index.state.is_whole()
            && !referring.any(|column| Some(*column) == first)
    }

    fn rows(&self, layout: &Layout) -> Vec<u64> {
        layout.spaces().map(|space| self.reader.estimate(space, &[Span::all()])).collect()
    }

    fn size(&self, relation: Oid, layout: &Layout) -> Size {
        let session = &self.context.session;
        // A full disk can still be read, and an outage cannot.
        let is_in_reach =
            || if self.reader.is_remote() { session.instance.health() } else { Ok(()) };
        let may_read = session.interrupt.check().and_then(|()| is_in_reach());
        let bytes = may_read.and_then(|()| self.context.size(relation.0, Extent::Own));
        Size {
            rows: self.rows(layout),
            bytes: bytes.ok().flatten().map(i64::unsigned_abs),
            is_salted: matches!(layout.regions(), Regions::Salted(_)),
        }
    }

    fn table(&self, table: &Table) -> TableSummary {
        let Usage { scans, writes } = self.usage(table.oid);
        TableSummary {
            place: place(&self.context.catalog, table),
            size: self.size(table.oid, &Layout::of_table(table)),
            full_scans: scans.count,
            key_scans: table.primary_key.as_ref().map_or(0, |key| self.usage(key.oid).scans.count),
            rows_written: writes.inserted + writes.updated + writes.deleted,
            indexes: table.indexes.iter().map(|index| self.index(table, index)).collect(),
        }
    }

    fn index(&self, table: &Table, index: &Index) -> IndexSummary {
        IndexSummary {
            place: place(&self.context.catalog, table),
            name: index.name.clone(),
            is_local: index.kind == IndexKind::Local,
            is_unique: index.unique,
            state: match index.state {
                IndexState::Ready | IndexState::NewerThanSnapshot => None,
                IndexState::Building { .. } => Some("building"),
                IndexState::Unusable => Some("unusable"),
                IndexState::Disabled => Some("disabled"),
            },
            size: self.size(index.oid, &Layout::of_index(table, index)),
            scans: self.usage(index.oid).scans.count,
        }
    }
}
