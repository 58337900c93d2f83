//! FOR UPDATE and FOR SHARE.

use std::sync::Arc;

use bennu_syntax::{Marker, Name};
use bennu_table::{RowLock, Table, Wait};
use bennu_types::{Privileges, Result, SqlError};
use datafusion_common::JoinType;
use datafusion_expr::{Expr, Extension, LogicalPlan, Operator};
use sqlparser::ast::{self, LockType, NonBlock};

use crate::binder::Binder;
use crate::errors::{NOWHERE, error};
use crate::scope::{Item, ItemKind};
use crate::{LockRows, TableUse, plans};

/// The tables that are locked in one way.
pub(super) struct Locking {
    targets: Vec<(Arc<Table>, Vec<String>)>,
    condition: Option<Expr>,
    lock: RowLock,
    wait: Wait,
}

impl Locking {
    pub fn over(self, input: LogicalPlan) -> LogicalPlan {
        let Locking { targets, condition, lock, wait } = self;
        let node = LockRows { input: Arc::new(input), targets, condition, lock, wait };
        LogicalPlan::Extension(Extension { node: Arc::new(node) })
    }
}

/// The conditions of the joins that every row of the plan has met.
fn join_conditions(plan: &LogicalPlan, conditions: &mut Vec<Expr>) {
    let LogicalPlan::Join(join) = plan else { return };
    if matches!(join.join_type, JoinType::Inner | JoinType::Left) {
        join_conditions(&join.left, conditions);
    }
    if matches!(join.join_type, JoinType::Inner | JoinType::Right) {
        join_conditions(&join.right, conditions);
    }
    conditions.extend(join.filter.clone().filter(|_| join.join_type == JoinType::Inner));
}

fn strength(clause: &ast::LockClause) -> RowLock {
    let is_weak = clause.of.as_ref().is_some_and(|name| Marker::WeakLock.begins(name));
    match (clause.lock_type, is_weak) {
        (LockType::Update, false) => RowLock::Update,
        (LockType::Update, true) => RowLock::NoKeyUpdate,
        (LockType::Share, false) => RowLock::Share,
        (LockType::Share, true) => RowLock::KeyShare,
    }
}

/// The words after FOR.
pub(super) fn spelling(clause: &ast::LockClause) -> &'static str {
    match strength(clause) {
        RowLock::Update => "UPDATE",
        RowLock::NoKeyUpdate => "NO KEY UPDATE",
        RowLock::Share => "SHARE",
        RowLock::KeyShare => "KEY SHARE",
    }
}

/// Of several clauses for one table, the strongest lock and the least patience hold.
fn combine(clauses: &[&ast::LockClause]) -> (RowLock, Wait) {
    let asks = |option| clauses.iter().any(|clause| clause.nonblock == Some(option));
    let strongest = clauses.iter().map(|clause| strength(clause)).max();
    let wait = match (asks(NonBlock::Nowait), asks(NonBlock::SkipLocked)) {
        (true, _) => Wait::NoWait,
        (false, true) => Wait::SkipLocked,
        (false, false) => Wait::Block,
    };
    (strongest.unwrap_or(RowLock::KeyShare), wait)
}

/// Whether a clause locks the item's rows. One that names no table skips what has no rows to lock.
fn applies(clause: &ast::LockClause, named: Option<&str>, item: &Item) -> Result<bool> {
    if named.is_some() && named != item.name.as_deref() {
        return Ok(false);
    }
    let strength = spelling(clause);
    let what = match item.kind {
        ItemKind::Table { ref table, .. } if table.is_foreign() => "a foreign table",
        ItemKind::Table { .. } if item.nullable => "the nullable side of an outer join",
        ItemKind::Table { .. } if item.as_of.is_some() => "a table's past",
        ItemKind::Table { .. } if !item.dynamic.is_empty() => "a table with dynamic columns",
        ItemKind::Table { .. } => return Ok(true),
        ItemKind::Query => {
            return Err(SqlError::unsupported(format_args!(
                "FOR {strength} of a view or subquery"
            )));
        }
        _ if named.is_none() => return Ok(false),
        ItemKind::Join => "a join",
        ItemKind::Function { .. } => "a function",
        ItemKind::WithItem | ItemKind::WorkTable => "a WITH query",
    };
    Err(error!(FEATURE_NOT_SUPPORTED, "FOR {strength} cannot be applied to {what}"))
}

impl Binder<'_> {
    /// `grouping` says which clauses the query has that merge rows.
    pub(super) fn row_locks(
        &mut self,
        clauses: &[&ast::LockClause],
        grouping: [(bool, &str); 3],
        from: &LogicalPlan,
        selection: Option<&Expr>,
    ) -> Result<Vec<Locking>> {
        let Some(first) = clauses.first() else { return Ok(Vec::new()) };
        let level = self.level();
        let calls = [
            (!level.aggregates.is_empty(), "aggregate functions"),
            (!level.windows.is_empty(), "window functions"),
            (!level.set_calls.is_empty(), "set-returning functions in the target list"),
        ];
        if let Some((_, what)) = grouping.into_iter().chain(calls).find(|(present, _)| *present) {
            return Err(error!(
                FEATURE_NOT_SUPPORTED,
                "FOR {} is not allowed with {what}",
                spelling(first)
            ));
        }
        let named =
            clauses.iter().map(|clause| self.locked_name(clause)).collect::<Result<Vec<_>>>()?;

        let mut conditions = Vec::new();
        join_conditions(from, &mut conditions);
        conditions.extend(selection.cloned());
        let condition = (!conditions.is_empty()).then(|| plans::connect(conditions, Operator::And));
        let mut lockings: Vec<Locking> = Vec::new();
        for item in &level.items {
            let mut own = Vec::new();
            for (&clause, name) in clauses.iter().zip(&named) {
                own.extend(applies(clause, name.as_deref(), item)?.then_some(clause));
            }
            let Some((table, _)) = item.table().filter(|_| !own.is_empty()) else { continue };
            let ((lock, wait), target) = (combine(&own), (Arc::clone(table), item.row()));
            match lockings.iter_mut().find(|known| (known.lock, known.wait) == (lock, wait)) {
                Some(known) => known.targets.push(target),
                None => lockings.push(Locking {
                    targets: vec![target],
                    condition: condition.clone(),
                    lock,
                    wait,
                }),
            }
        }
        for (table, _) in lockings.iter().flat_map(|locking| &locking.targets) {
            self.note_table(table, TableUse::LockRows);
            self.need(table.oid, Privileges::UPDATE);
            self.effects += 1;
        }
        Ok(lockings)
    }

    fn locked_name(&self, clause: &ast::LockClause) -> Result<Option<String>> {
        let parts = clause.of.iter().flat_map(|name| &name.0).filter_map(|part| part.as_ident());
        let parts: Vec<_> = parts.filter(|part| Marker::of(part).is_none()).cloned().collect();
        if parts.is_empty() {
            return Ok(None);
        }
        let (Name { schema, name, location, .. }, strength) =
            (Name::from_ast(&parts.into())?, spelling(clause));
        let error = if schema.is_some() {
            error!(SYNTAX_ERROR, "FOR {strength} must specify unqualified relation names")
        } else if self.level().items.iter().all(|item| item.name.as_ref() != Some(&name)) {
            let place = format!("in FOR {strength} clause not found in FROM clause");
            error!(UNDEFINED_TABLE, "relation \"{name}\" {place}")
        } else {
            return Ok(Some(name));
        };
        Err(error.at(location.unwrap_or(NOWHERE)))
    }
}
