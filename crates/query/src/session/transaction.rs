//! Transaction blocks and savepoints.
//!
//! A rollback undoes writes, settings, modes and portals together. An error does so at once, back
//! to the last savepoint, so that a failed transaction holds no lock that it cannot use.

use std::pin::pin;

use bennu_syntax::{IsolationLevel, TransactionControl, TransactionModes};
use bennu_table::{Isolation, Savepoint, Transaction};
use bennu_types::{Notice, Result, SqlError, SqlState, Timestamp};

use super::{Session, Status};
use crate::client::Tag;
use crate::context::Modes;
use crate::ddl::OnlineBuild;
use crate::settings::Checkpoint;

pub(super) struct Open {
    pub transaction: Transaction,
    pub block: Block,
    pub modes: Modes,
    pub started: Timestamp,
    pub statement_started: Timestamp,
    /// Whether a statement has taken a snapshot.
    pub has_queried: bool,
    /// To be run once it has committed.
    pub builds: Vec<OnlineBuild>,
    start: Undo,
    savepoints: Vec<(String, Savepoint, Undo)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Block {
    Implicit,
    Explicit,
    Failed,
}

/// The session's state at a point to which it may have to return.
#[derive(Clone)]
struct Undo {
    settings: Checkpoint,
    modes: Modes,
    portals_made: u64,
    builds: usize,
    advisory_locks: usize,
}

impl Open {
    fn set_modes(&mut self, modes: Modes) {
        self.modes = modes;
        self.transaction.set_read_only(modes.is_read_only);
        self.transaction.set_isolation(match modes.isolation {
            IsolationLevel::ReadUncommitted | IsolationLevel::ReadCommitted => {
                Isolation::ReadCommitted
            }
            IsolationLevel::RepeatableRead | IsolationLevel::Serializable => {
                Isolation::RepeatableRead
            }
        });
    }

    fn find_savepoint(&self, name: &str) -> Result<usize> {
        let missing = || {
            SqlError::new(
                SqlState::INVALID_SAVEPOINT_SPECIFICATION,
                format!("savepoint \"{name}\" does not exist"),
            )
        };
        self.savepoints.iter().rposition(|(own, ..)| own == name).ok_or_else(missing)
    }
}

impl Session {
    /// The open transaction, begun now if there was none.
    pub(super) fn open(&mut self) -> &mut Open {
        self.open.get_or_insert_with(|| {
            let settings = self.shared.settings.lock();
            let (modes, now) = (Modes::by_default(settings.current()), self.call.take_time());
            let mut transaction =
                self.shared.instance.tables.begin(settings.current().default_isolation);
            transaction.set_read_only(modes.is_read_only);
            self.shared.advisory_locks.adopt(&mut transaction);
            Open {
                transaction,
                block: Block::Implicit,
                modes,
                started: now,
                statement_started: now,
                has_queried: false,
                builds: Vec::new(),
                start: Undo {
                    settings: settings.checkpoint(),
                    modes,
                    portals_made: self.portals_made,
                    builds: 0,
                    advisory_locks: 0,
                },
                savepoints: Vec::new(),
            }
        })
    }

    /// Readies the transaction for a statement that reads or writes rows.
    pub(super) async fn start_statement(&mut self) -> Result<()> {
        let open = self.next_statement();
        open.has_queried = true;
        open.transaction.start_statement().await
    }

    /// The same for one that must not fix a snapshot.
    pub(super) async fn start_utility(&mut self) -> Result<()> {
        self.next_statement().transaction.start_utility().await
    }

    fn next_statement(&mut self) -> &mut Open {
        let lock_timeout = self.shared.settings.lock().current().lock_timeout;
        let is_later = |open: &Open| open.has_queried || open.block != Block::Implicit;
        if let Some(open) = self.open.as_mut().filter(|open| is_later(open)) {
            open.statement_started = self.call.take_time();
        }
        let open = self.open();
        open.transaction.set_lock_timeout(lock_timeout);
        open
    }

    /// Undoes the statement that failed, and with it the transaction unless it has a savepoint.
    pub fn fail(&mut self) {
        self.undo_statement();
        self.rest(true);
    }

    fn undo_statement(&mut self) {
        let Some(open) = &mut self.open else { return };
        match (open.block, open.savepoints.len()) {
            (Block::Failed, _) => {}
            (Block::Implicit, _) => self.roll_back(),
            (Block::Explicit, 0) => {
                let modes = open.modes;
                self.roll_back();
                let open = self.open();
                (open.block, open.modes) = (Block::Failed, modes);
            }
            (Block::Explicit, savepoints) => self.roll_back_to(savepoints - 1, Block::Failed),
        }
    }

    pub(super) fn refuse_if_failed(&self) -> Result<()> {
        if self.status() == Status::Failed {
            let message =
                "current transaction is aborted, commands ignored until end of transaction block";
            return Err(SqlError::new(SqlState::IN_FAILED_SQL_TRANSACTION, message));
        }
        Ok(())
    }

    pub(super) fn is_in_block(&self) -> bool {
        self.is_one_of_several || self.status() != Status::Idle
    }

    pub(super) fn require_block(&self, command: &str) -> Result<()> {
        if self.is_in_block() { Ok(()) } else { Err(outside_block(command)) }
    }

    pub(super) fn warn_outside_block(&self, command: &str) {
        if let Err(report) = self.require_block(command) {
            self.shared.notify(Notice::warning(report.state, &report.message));
        }
    }

    pub(super) fn refuse_in_block(&self, command: &str) -> Result<()> {
        let message = if self.is_in_block() {
            format!("{command} cannot run inside a transaction block")
        } else if self.open.as_ref().is_some_and(|open| open.has_queried) {
            format!("{command} cannot be executed within a pipeline")
        } else {
            return Ok(());
        };
        Err(SqlError::new(SqlState::ACTIVE_SQL_TRANSACTION, message))
    }

    pub(super) async fn end_implicit(&mut self) -> Result<()> {
        match &self.open {
            Some(open) if open.block == Block::Implicit => self.commit().await,
            _ => Ok(()),
        }
    }

    async fn commit(&mut self) -> Result<()> {
        let Some(Open { transaction, start, mut builds, .. }) = self.open.take() else {
            return Ok(());
        };
        let mut committed = Ok(());
        if self.portals.values().any(|portal| portal.is_held) {
            committed = Box::pin(self.keep_held_cursors()).await;
        }
        if committed.is_ok() {
            let started = transaction.has_writes().then(Timestamp::now);
            committed = match transaction.has_writes() && transaction.tables().store().is_remote() {
                true => Box::pin(self.commit_remotely(transaction, &mut builds)).await,
                false => transaction.commit().await,
            };
            if let (Some(started), Ok(())) = (started, &committed) {
                self.count_commit(started);
            }
        }
        self.portals.retain(|_, portal| portal.is_held);
        if committed.is_err() {
            self.undo(&start);
            return committed;
        }
        self.shared.settings.lock().commit();
        self.shared.advisory_locks.release_to(0);
        for build in builds {
            self.shared.interrupt.guard(pin!(Box::pin(build.run()))).await?;
            self.call.ended = None;
        }
        Ok(())
    }

    fn roll_back(&mut self) {
        if let Some(open) = self.open.take() {
            self.undo(&open.start);
            self.portals.retain(|_, portal| portal.is_held);
        }
    }

    fn roll_back_to(&mut self, place: usize, block: Block) {
        let Some(undo) = self.open.as_ref().map(|open| open.savepoints[place].2.clone()) else {
            return;
        };
        self.undo(&undo);
        let open = self.open();
        open.savepoints.truncate(place + 1);
        open.transaction.roll_back_to(&open.savepoints[place].1);
        open.builds.truncate(undo.builds);
        open.set_modes(undo.modes);
        open.block = block;
    }

    fn undo(&mut self, undo: &Undo) {
        self.shared.settings.lock().roll_back_to(undo.settings.clone());
        self.shared.advisory_locks.release_to(undo.advisory_locks);
        self.portals.retain(|_, portal| portal.number <= undo.portals_made);
    }

    pub(super) async fn control(&mut self, control: &TransactionControl) -> Result<Tag> {
        let tag = match control {
            TransactionControl::Begin(modes) => self.begin(*modes).map(|()| "BEGIN")?,
            TransactionControl::Start(modes) => self.begin(*modes).map(|()| "START TRANSACTION")?,
            TransactionControl::Commit { chain } => self.end("COMMIT", *chain).await?,
            TransactionControl::Rollback { chain } => self.end("ROLLBACK", *chain).await?,
            TransactionControl::Savepoint(name) => {
                let (settings, portals_made) =
                    (self.shared.settings.lock().checkpoint(), self.portals_made);
                let advisory_locks = self.shared.advisory_locks.mark();
                let open = self.explicit("SAVEPOINT")?;
                let undo = Undo {
                    settings,
                    modes: open.modes,
                    portals_made,
                    builds: open.builds.len(),
                    advisory_locks,
                };
                open.savepoints.push((name.clone(), open.transaction.savepoint(), undo));
                "SAVEPOINT"
            }
            TransactionControl::Release(name) => {
                let open = self.explicit("RELEASE SAVEPOINT")?;
                let place = open.find_savepoint(name)?;
                open.set_modes(open.savepoints[place].2.modes);
                open.savepoints.truncate(place);
                "RELEASE"
            }
            TransactionControl::RollbackTo(name) => {
                let place = self.explicit("ROLLBACK TO SAVEPOINT")?.find_savepoint(name)?;
                self.roll_back_to(place, Block::Explicit);
                "ROLLBACK"
            }
            TransactionControl::SetModes(modes) => {
                self.warn_outside_block("SET TRANSACTION");
                self.change_modes(*modes).map(|()| "SET")?
            }
            TransactionControl::SetDefaultModes(modes) => {
                self.set_default_modes(*modes).map(|()| "SET")?
            }
            TransactionControl::SetConstraints { names, deferred } => {
                self.warn_outside_block("SET CONSTRAINTS");
                let interrupt = self.shared.interrupt.clone();
                interrupt.guard(pin!(self.set_constraints(names, *deferred))).await?;
                "SET CONSTRAINTS"
            }
        };
        Ok(Tag::Plain(tag))
    }

    fn explicit(&mut self, command: &str) -> Result<&mut Open> {
        self.open
            .as_mut()
            .filter(|open| open.block != Block::Implicit)
            .ok_or_else(|| outside_block(command))
    }

    fn begin(&mut self, modes: TransactionModes) -> Result<()> {
        if self.status() == Status::InTransaction {
            let message = "there is already a transaction in progress";
            self.shared.notify(Notice::warning(SqlState::ACTIVE_SQL_TRANSACTION, message));
        }
        self.change_modes(modes)?;
        self.open().block = Block::Explicit;
        Ok(())
    }

    async fn end(&mut self, command: &'static str, chain: bool) -> Result<&'static str> {
        let chained =
            if chain { Some(self.explicit(&format!("{command} AND CHAIN"))?.modes) } else { None };
        if self.status() == Status::Idle {
            let message = "there is no transaction in progress";
            self.shared.notify(Notice::warning(SqlState::NO_ACTIVE_SQL_TRANSACTION, message));
        }
        let commits = command == "COMMIT" && self.status() != Status::Failed;
        if commits {
            self.commit().await?
        } else {
            self.roll_back()
        }
        if let Some(modes) = chained {
            let open = self.open();
            open.set_modes(modes);
            open.block = Block::Explicit;
        }
        Ok(if commits { "COMMIT" } else { "ROLLBACK" })
    }

    pub(super) fn change_modes(&mut self, wanted: TransactionModes) -> Result<()> {
        if wanted.isolation == Some(IsolationLevel::Serializable) {
            let hint = "REPEATABLE READ gives snapshot isolation.";
            return Err(SqlError::unsupported("isolation level SERIALIZABLE").with_hint(hint));
        }
        if wanted.read_only == Some(false) && self.settings().is_standby {
            let message = "cannot set transaction read-write mode on a read-only server";
            return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
        }
        let open = self.open();
        let (now, is_nested) = (open.modes, !open.savepoints.is_empty());
        let modes = Modes {
            isolation: wanted.isolation.unwrap_or(now.isolation),
            is_read_only: wanted.read_only.unwrap_or(now.is_read_only),
            is_deferrable: wanted.deferrable.unwrap_or(now.is_deferrable),
        };
        let (changes_level, allows_writes) =
            (modes.isolation != now.isolation, now.is_read_only && !modes.is_read_only);
        let refusal = match (open.has_queried, is_nested) {
            (true, _) if changes_level => {
                "SET TRANSACTION ISOLATION LEVEL must be called before any query"
            }
            (_, true) if changes_level => {
                "SET TRANSACTION ISOLATION LEVEL must not be called in a subtransaction"
            }
            (_, true) if allows_writes => {
                "cannot set transaction read-write mode inside a read-only transaction"
            }
            (true, _) if allows_writes => {
                "transaction read-write mode must be set before any query"
            }
            (true, _) if wanted.deferrable.is_some() => {
                "SET TRANSACTION [NOT] DEFERRABLE must be called before any query"
            }
            _ => {
                open.set_modes(modes);
                return Ok(());
            }
        };
        Err(SqlError::new(SqlState::ACTIVE_SQL_TRANSACTION, refusal))
    }
}

fn outside_block(command: &str) -> SqlError {
    SqlError::new(
        SqlState::NO_ACTIVE_SQL_TRANSACTION,
        format!("{command} can only be used in transaction blocks"),
    )
}
