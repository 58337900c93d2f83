//! Dropping anything, with what depends on it.
//!
//! Each item is locked before its dependents are listed, so none can appear behind the walk.

use std::collections::BTreeSet;

use bennu_syntax::{DropBehavior, DropRelations, RelationKind};
use bennu_table::{Oid, Relation, TableLock};
use bennu_types::{Notice, Result, SqlError, SqlState};
use foldhash::HashSet;

use super::Context;
use super::context::{Demand, Right, noun, vanished, with_article};
use super::dependency::{Item, Link};

/// How many dependents a message lists.
const MAX_LISTED: usize = 100;

/// All that goes in one drop.
#[derive(Default)]
pub(super) struct Doomed {
    items: HashSet<Item>,
    /// Those that only `CASCADE` may take, each with what it depends on.
    guarded: Vec<(Item, Item)>,
}

impl Context<'_> {
    pub(super) async fn drop_relations(&mut self, statement: &DropRelations) -> Result<()> {
        let (demand, mut targets) =
            (Demand(TableLock::AccessExclusive, Right::Dropping), Vec::new());
        for name in &statement.names {
            let found = match &statement.table {
                Some(table) => self.find_index_on(name, table, demand).await?,
                None => self.find_and_lock(name, demand).await?,
            };
            match found {
                Some(oid) => {
                    targets.push(self.drop_target(oid, statement.kind)?);
                    self.transaction.require_no_pending_checks(oid, "DROP TABLE")?;
                }
                None => {
                    self.skip_if(statement.if_exists, self.absent(noun(statement.kind), name))?
                }
            }
        }
        self.drop_items(&targets, statement.behavior).await
    }

    fn drop_target(&self, oid: Oid, wanted: RelationKind) -> Result<Item> {
        let kind = self.kind(oid)?;
        self.require_kind(oid, wanted).map_err(|error| {
            error.with_hint(format!(
                "Use DROP {} to remove {}.",
                noun(kind).to_uppercase(),
                with_article(kind)
            ))
        })?;
        let names = self.names();
        let required_by = match names.catalog.relation(oid).ok_or_else(vanished)? {
            Relation::Index(table, index) if !index.is_constraint => {
                return Ok(Item::Member(table.oid, oid));
            }
            Relation::Index(table, _) | Relation::PrimaryKey(table) => Item::Member(table.oid, oid),
            _ => match self.identity_column(oid) {
                Some((table, column)) => Item::Column(table, column),
                None => return Ok(Item::Relation(oid)),
            },
        };
        let (target, required_by) =
            (Item::Relation(oid).describe(&names), required_by.describe(&names));
        let message = format!("cannot drop {target} because {required_by} requires it");
        Err(SqlError::new(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message)
            .with_hint(format!("You can drop {required_by} instead.")))
    }

    pub(super) async fn drop_items(
        &mut self,
        targets: &[Item],
        behavior: DropBehavior,
    ) -> Result<()> {
        let doomed = self.lock_with_dependents(targets).await?;
        let names = self.names();
        let listing = |line: &dyn Fn(Item, Item) -> String| {
            let mut lines: Vec<_> = doomed
                .guarded
                .iter()
                .take(MAX_LISTED)
                .map(|&(item, needed)| line(item, needed))
                .collect();
            if doomed.guarded.len() > MAX_LISTED {
                lines.push(format!("and {} other objects", doomed.guarded.len() - MAX_LISTED));
            }
            lines.join("\n")
        };
        let cascade = |item: Item, _| format!("drop cascades to {}", item.describe(&names));
        match (behavior, doomed.guarded.len()) {
            (_, 0) => {}
            (DropBehavior::Cascade, 1) => {
                self.notices.push(Notice::new(SqlState::SUCCESSFUL_COMPLETION, listing(&cascade)))
            }
            (DropBehavior::Cascade, count) => {
                let mut notice = Notice::new(
                    SqlState::SUCCESSFUL_COMPLETION,
                    format!("drop cascades to {count} other objects"),
                );
                notice.report.detail = Some(listing(&cascade));
                self.notices.push(notice);
            }
            (DropBehavior::Restrict, _) => {
                let message = match targets {
                    [only] => format!(
                        "cannot drop {} because other objects depend on it",
                        only.describe(&names)
                    ),
                    _ => {
                        "cannot drop desired object(s) because other objects depend on them".into()
                    }
                };
                let reason = |item: Item, needed: Item| {
                    format!(
                        "{} depends on {}",
                        item.describe(&names),
                        needed.describe_as_needed(item, &names)
                    )
                };
                return Err(SqlError::new(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message)
                    .with_detail(listing(&reason))
                    .with_hint("Use DROP ... CASCADE to drop the dependent objects too."));
            }
        }
        self.remove(&doomed).await
    }

    pub(super) async fn lock_with_dependents(&mut self, targets: &[Item]) -> Result<Doomed> {
        let mut doomed = Doomed::default();
        let mut automatic: HashSet<Item> = targets.iter().copied().collect();
        let mut pending: Vec<_> = targets.iter().rev().map(|&target| (target, target)).collect();
        while let Some((item, needed)) = pending.pop() {
            if !doomed.items.insert(item) {
                continue;
            }
            self.lock(item.holder(), TableLock::AccessExclusive).await?;
            if let Item::Schema(oid) | Item::Relation(oid) = item {
                self.transaction.lock_for_removal(oid).await?;
            }
            let catalog = self.catalog();
            if catalog.object(item.holder()).is_none() {
                continue;
            }
            doomed.guarded.push((item, needed));
            let dependents = item.dependents(&catalog);
            automatic.extend(
                dependents
                    .iter()
                    .filter(|(_, link)| *link == Link::Automatic)
                    .map(|(dependent, _)| *dependent),
            );
            // Direct dependents are reported as such, not as reached through an automatic one.
            for link in [Link::Automatic, Link::Guarded] {
                let linked = dependents.iter().rev().filter(|dependent| dependent.1 == link);
                pending.extend(linked.map(|&(dependent, _)| (dependent, item)));
            }
        }
        doomed.guarded.retain(|(item, _)| {
            let whole = Item::Relation(item.holder());
            !automatic.contains(item) && (*item == whole || !doomed.items.contains(&whole))
        });
        Ok(doomed)
    }

    pub(super) async fn remove(&mut self, doomed: &Doomed) -> Result<()> {
        let goes = |item| doomed.items.contains(&item);
        let holders: BTreeSet<Oid> = doomed.items.iter().map(|item| item.holder()).collect();
        let mut unkeyed = Vec::new();
        for oid in holders {
            if goes(Item::Relation(oid)) || goes(Item::Schema(oid)) {
                self.transaction.remove(oid).await?;
                continue;
            }
            let Ok(mut table) = self.draft(oid) else { continue };
            table.indexes.retain(|index| !goes(Item::Member(oid, index.oid)));
            table.checks.retain(|check| !goes(Item::Member(oid, check.oid)));
            table.foreign_keys.retain(|key| !goes(Item::Member(oid, key.oid)));
            table.columns.retain(|column| !goes(Item::Column(oid, column.number)));
            super::wide::settle_names(&mut table)?;
            for column in
                table.columns.iter_mut().filter(|column| goes(Item::Default(oid, column.number)))
            {
                column.default = None;
            }
            if table.primary_key.as_ref().is_some_and(|key| goes(Item::Member(oid, key.oid))) {
                table.drop_primary_key();
                unkeyed.push(table);
            } else {
                self.transaction.put(table).await?;
            }
        }
        // Last, when no foreign key refers to the old keys any more.
        for table in unkeyed {
            self.rewrite(table, |_, _| Ok(())).await?;
        }
        Ok(())
    }
}
