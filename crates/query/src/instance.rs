//! One running database: its tables, and what its sessions share.

use std::path::PathBuf;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bennu_kv::Store;
use bennu_table::{AdvisoryLocks, Clock, Database, Oid, Role, Tables, store_error};
use bennu_types::{Result, SqlError, SqlState};
use foldhash::HashMap;
use parking_lot::Mutex;
use quick_cache::sync::Cache;
use tokio::task::AbortHandle;

use crate::cache::StatementCache;
use crate::context::{Context, Shared, StoredKey};
use crate::copy::Copies;
use crate::interrupt::Interrupt;
use crate::login::{Admission, Seats, first_superuser};
use crate::outage::OutageWatch;
use crate::scalar::Scalar;
use crate::settings::Settings;
use crate::statistics::{Activity, Totals};
use crate::workers::Workers;
use crate::{Session, ddl, reclaimer};

const CACHED_EXPRESSIONS: usize = 4096;
const FOLLOWING_INTERVAL: Duration = Duration::from_millis(100);
const REMOTE_CLOSING: Duration = Duration::from_secs(1);
const CLOSING_CHECKS: usize = 100;
const CLOSING_CHECK_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Clone, Debug)]
pub struct Options {
    /// For the sorts, groups and joins of all running queries.
    pub memory_bytes: usize,
    pub spill_folder: PathBuf,
}

pub struct Instance {
    pub(crate) tables: Tables,
    pub(crate) workers: Workers,
    pub(crate) statements: StatementCache,
    pub(crate) stored_scalars: Cache<StoredKey, Arc<Scalar>>,
    pub(crate) copies: Copies,
    pub(crate) listings: crate::system::Listings,
    pub(crate) seats: Seats,
    /// Only to be shown: the server that sets it also enforces it.
    pub max_connections: OnceLock<usize>,
    /// What `log_min_duration_statement` starts as, in milliseconds.
    pub slow_statements: OnceLock<i32>,
    pub(crate) totals: Arc<Mutex<Totals>>,
    /// The open sessions, by process id.
    connected: Mutex<HashMap<i32, Arc<Shared>>>,
    last_process_id: AtomicI32,
    background: AbortHandle,
}

impl Instance {
    /// Must be called, and used, on a multi-threaded runtime.
    pub async fn open(store: Arc<dyn Store>, options: Options) -> Result<Arc<Self>> {
        // A load holds a few batches at once.
        let mut limits = bennu_table::Limits::default();
        limits.batch_bytes = limits.batch_bytes.min(options.memory_bytes / 4);
        let (tables, workers) =
            (Tables::open_with(store, limits).await?, Workers::start(&options)?);
        let is_standby = tables.store().is_read_only();
        let instance = Arc::new_cyclic(|instance| Self {
            background: match is_standby {
                true => workers.runtime().spawn(follow(tables.clone())).abort_handle(),
                false => workers.runtime().spawn(reclaimer::run(instance.clone())).abort_handle(),
            },
            totals: Arc::new(Mutex::new(Totals::new(tables.clone()))),
            tables,
            workers,
            statements: StatementCache::new(),
            stored_scalars: Cache::new(CACHED_EXPRESSIONS),
            copies: Copies::default(),
            listings: Default::default(),
            seats: Seats::default(),
            max_connections: OnceLock::new(),
            slow_statements: OnceLock::new(),
            connected: Mutex::default(),
            last_process_id: AtomicI32::new(0),
        });
        if !is_standby {
            ddl::resume_builds(&instance.tables, Arc::new(Context::idle(instance.own_session()?)));
        }
        Ok(instance)
    }

    pub fn connect(
        self: &Arc<Self>,
        user: &str,
        database: &str,
        startup: &[(String, String)],
    ) -> Result<Session> {
        self.start_session(
            self.seats.admit(&self.tables.catalog(), user, database)?,
            database,
            startup,
        )
    }

    pub(crate) fn start_session(
        self: &Arc<Self>,
        Admission { role, database: oid, seat }: Admission,
        database: &str,
        startup: &[(String, String)],
    ) -> Result<Session> {
        let shared = self.shared(&role, oid, database, startup)?;
        self.connected.lock().insert(shared.process_id, shared.clone());
        Ok(Session::new(shared, seat))
    }

    /// The time by which rows expire.
    pub fn clock(&self) -> &Clock {
        self.tables.clock()
    }

    /// Waits until what is committed has left the store's log.
    pub async fn checkpoint(&self) -> Result<()> {
        self.tables.store().checkpoint().await.map_err(store_error)
    }

    /// Stores everything, after which nothing can be written.
    pub async fn close(&self) -> Result<()> {
        self.background.abort();
        let kept = match self.tables.store().is_remote() {
            // In an outage or after a takeover, sequences skip what they had reserved.
            true => {
                _ = tokio::time::timeout(REMOTE_CLOSING, self.tables.close()).await;
                Ok(())
            }
            false => self.tables.close().await,
        };
        self.tables.store().close().await.map_err(store_error).and(kept)
    }

    fn shared(
        self: &Arc<Self>,
        role: &Role,
        database: Oid,
        name: &str,
        startup: &[(String, String)],
    ) -> Result<Arc<Shared>> {
        Ok(Arc::new(Shared {
            instance: self.clone(),
            interrupt: Arc::new(Interrupt::new(OutageWatch::of(self.tables.store()))),
            process_id: self.last_process_id.fetch_add(1, Ordering::Relaxed) % i32::MAX + 1,
            database,
            database_name: name.to_owned(),
            settings: Mutex::new(Settings::new(role, database, self, startup)?),
            advisory_locks: AdvisoryLocks::new(&self.tables),
            drawn: Mutex::default(),
            holdings: Default::default(),
            activity: Activity::new(self.totals.clone()),
            notices: Mutex::default(),
        }))
    }

    /// For work that belongs to no client.
    pub(crate) fn own_session(self: &Arc<Self>) -> Result<Arc<Shared>> {
        self.shared(&*first_superuser(&self.tables.catalog())?, Oid(0), "", &[])
    }

    /// Gives sessions that are closing a moment to go.
    pub(crate) async fn await_no_sessions(&self, database: &Database) -> Result<()> {
        for _ in 0..CLOSING_CHECKS {
            if !self.connected.lock().values().any(|own| own.database == database.oid) {
                return Ok(());
            }
            tokio::time::sleep(CLOSING_CHECK_INTERVAL).await;
        }
        let message = format!("database \"{}\" is being accessed by other users", database.name);
        Err(SqlError::new(SqlState::OBJECT_IN_USE, message))
    }

    /// For DROP DATABASE with FORCE. It terminates none unless the role may terminate them all.
    pub(crate) async fn end_sessions(&self, database: &Database, context: &Context) -> Result<()> {
        let mut sessions = self.sessions();
        sessions.retain(|session| session.database == database.oid);
        sessions
            .iter()
            .try_for_each(|it| context.require_right_to_stop(it, "terminate process"))?;
        sessions.iter().for_each(|session| session.interrupt.terminate());
        self.await_no_sessions(database).await
    }

    /// Oldest first.
    pub(crate) fn sessions(&self) -> Vec<Arc<Shared>> {
        let mut sessions: Vec<_> = self.connected.lock().values().cloned().collect();
        sessions.sort_unstable_by_key(|session| session.process_id);
        sessions
    }

    pub(crate) fn session(&self, process_id: i32) -> Option<Arc<Shared>> {
        self.connected.lock().get(&process_id).cloned()
    }

    pub(crate) fn disconnect(&self, process_id: i32) {
        self.connected.lock().remove(&process_id);
    }
}

/// Keeps a standby's catalog fresh for what takes no snapshot: logging in, and preparing a statement.
async fn follow(tables: Tables) {
    loop {
        tokio::time::sleep(FOLLOWING_INTERVAL).await;
        // The next statement meets the same error, and tells its client.
        if let Err(error) = tables.follow().await {
            tracing::debug!(%error, "could not follow the catalog");
        }
    }
}
