//! `TRUNCATE`.

use bennu_syntax::{DropBehavior, OrDefault, RelationKind, SequenceOptions, Truncate};
use bennu_table::{Oid, Regions, TableLock};
use bennu_types::{Notice, Privileges, Result, SqlError, SqlState};

use super::Context;
use super::context::{Demand, Right, vanished};

impl Context<'_> {
    pub(super) async fn truncate(&mut self, statement: &Truncate) -> Result<()> {
        let right = Right::Privilege(Privileges::TRUNCATE);
        let (demand, mut tables) = (Demand(TableLock::AccessExclusive, right), Vec::new());
        for name in &statement.tables {
            let oid = self.open(name, false, demand).await?.ok_or_else(vanished)?;
            self.catalog().table(oid).map_or(Ok(()), |table| table.require_own("truncating"))?;
            self.require_kind(oid, RelationKind::Table)?;
            if !tables.contains(&oid) {
                tables.push(oid);
            }
        }
        while let Some((child, parent)) = self.referrer_outside(&tables) {
            let (child_name, parent_name) = (self.relation_name(child), self.relation_name(parent));
            if statement.behavior == DropBehavior::Restrict {
                let message = "cannot truncate a table referenced in a foreign key constraint";
                return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message)
                    .with_detail(format!("Table \"{child_name}\" references \"{parent_name}\"."))
                    .with_hint(format!("Truncate table \"{child_name}\" at the same time, or use TRUNCATE ... CASCADE.")));
            }
            self.rights().require(child, Privileges::TRUNCATE)?;
            self.lock(child, TableLock::AccessExclusive).await?;
            self.notices.push(Notice::new(
                SqlState::SUCCESSFUL_COMPLETION,
                format!("truncate cascades to table \"{child_name}\""),
            ));
            tables.push(child);
        }
        let restart =
            SequenceOptions { restart: Some(OrDefault::Default), ..SequenceOptions::default() };
        for table in tables {
            self.transaction.truncate(table).await?;
            if statement.drops_splits && matches!(self.table(table)?.regions, Regions::Split(_)) {
                self.rights().require_owner(table)?;
                let mut whole = self.draft(table)?;
                whole.regions = Regions::Single;
                self.transaction.put(whole).await?;
            }
            if statement.restart_identity {
                for sequence in self.owned_sequences(table) {
                    self.rights().require_owner(sequence.oid)?;
                    self.change_sequence(sequence.oid, &restart).await?;
                }
            }
        }
        Ok(())
    }

    /// A table that is not among these and has a foreign key to one that is, and that one.
    fn referrer_outside(&self, tables: &[Oid]) -> Option<(Oid, Oid)> {
        let keys =
            tables.iter().flat_map(|&parent| self.transaction.catalog().foreign_keys_to(parent));
        keys.map(|(child, key)| (child.oid, key.parent)).find(|(child, _)| !tables.contains(child))
    }
}
