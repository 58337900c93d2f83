//! What happens to the children of a parent that was deleted or has lost its key.

use bennu_types::{Fit, Result, Style, Value, cast};
use foldhash::{HashMap, HashSet};

use super::{
    Debt, Side,
    events::{Constraint, Loss},
    link::Link,
};
use crate::{
    Action, Evaluator, RowLock, TableLock, Transaction, WARM_ROWS, Writer, violation::Occasion,
    write::Rules,
};

impl Transaction {
    /// Runs the actions for one foreign key's losses, and adds to `debts` what remains to check.
    pub(super) async fn act(
        &mut self,
        constraint: Constraint,
        losses: Vec<Loss>,
        evaluator: &dyn Evaluator,
        debts: &mut Vec<Debt>,
    ) -> Result<()> {
        let Some(link) = Link::open(self, constraint, TableLock::RowShare).await? else {
            return Ok(());
        };
        let needs_order = link.key().on_update == Action::Cascade;
        for losses in rounds(&link, &losses, needs_order) {
            let is_delete = losses[0].1.is_none();
            let action = if is_delete { link.key().on_delete } else { link.key().on_update };
            let keys = || losses.iter().map(|loss| loss.0.clone()).collect();
            match action {
                Action::NoAction => {
                    debts.push(Debt { constraint, side: Side::Parent, keys: keys() })
                }
                Action::Restrict => self.restrict(&link, losses).await?,
                Action::Cascade | Action::SetNull | Action::SetDefault => {
                    self.change_children(constraint, action, losses, evaluator).await?;
                }
            }
            // A default may be the very key that was lost.
            if action == Action::SetDefault {
                debts.push(Debt { constraint, side: Side::Parent, keys: keys() });
            }
        }
        Ok(())
    }

    async fn restrict(&mut self, link: &Link, losses: &[Loss]) -> Result<()> {
        let keys = losses.iter().map(|loss| link.parent_identity(&loss.0)).collect();
        match link.any_child(self, &keys).await? {
            Some(found) => {
                let mut lost = losses.iter().map(|loss| &loss.0);
                let shown = lost.find(|key| link.parent_identity(key) == found).unwrap_or(&found);
                Err(link.violations().restricted(link.key(), &link.parent, shown))
            }
            None => Ok(()),
        }
    }

    async fn change_children(
        &mut self,
        constraint: Constraint,
        action: Action,
        losses: &[Loss],
        evaluator: &dyn Evaluator,
    ) -> Result<()> {
        let Some(link) = Link::open(self, constraint, TableLock::RowExclusive).await? else {
            return Ok(());
        };
        let successors: HashMap<_, _> =
            losses.iter().map(|(old, new)| (link.parent_identity(old), new.as_ref())).collect();
        let is_delete = losses[0].1.is_none();
        let deletes = is_delete && action == Action::Cascade;
        let lock = if deletes { RowLock::Update } else { RowLock::NoKeyUpdate };
        let rows = link.lock_children(self, &successors.keys().cloned().collect(), lock).await?;
        if rows.is_empty() {
            return Ok(());
        }
        let (key, child) = (link.key(), &link.child);
        let sets_all = !is_delete || key.on_delete_columns.is_empty();
        let mut targets = Vec::new();
        for (place, &position) in link.child_positions.iter().enumerate() {
            if sets_all || key.on_delete_columns.contains(&key.columns[place]) {
                let default = (action == Action::SetDefault)
                    .then(|| evaluator.default(&child.columns[position], child));
                targets.push((place, position, default.transpose()?));
            }
        }
        let rules = Rules::bare(link.catalog.clone(), child.clone(), Occasion::Write);
        let mut writer = Writer::new(self, rules, evaluator).await?;
        writer.targets_are_distinct();
        for (place, row) in rows.iter().enumerate() {
            if place % WARM_ROWS == 0 && writer.reads_remotely() {
                writer.expect_changes(&rows[place..rows.len().min(place + WARM_ROWS)], &[]).await?;
            }
            let Some(old) = link.read_child(writer.transaction, row, lock).await? else {
                continue;
            };
            let Some(successor) = successors.get(&link.identity(&link.child_key(&old.values)))
            else {
                continue;
            };
            if deletes {
                writer.delete(&old).await?;
                continue;
            }
            let mut new = old.values.clone();
            for (place, position, default) in &targets {
                let (to, from) = link.types(*place);
                new[*position] = match (default, successor) {
                    (Some(default), _) => default.evaluate(&old.values)?,
                    (None, Some(key)) if action == Action::Cascade && !key[*place].is_null() => {
                        cast::cast(&key[*place], from, to, Fit::Assignment, &Style::default())?
                    }
                    (None, _) => Value::Null,
                };
            }
            writer.update(&old, &mut new).await?;
        }
        Ok(())
    }
}

/// Cuts losses into runs whose children can be changed in any order: all deletes or all updates,
/// and, if updates cascade, no key both lost and gained.
fn rounds<'a>(link: &Link, losses: &'a [Loss], needs_order: bool) -> Vec<&'a [Loss]> {
    let (mut rounds, mut start, mut touched) = (Vec::new(), 0, HashSet::default());
    for (place, (old, new)) in losses.iter().enumerate() {
        let keys = new
            .as_ref()
            .filter(|_| needs_order)
            .map(|new| [old, new].map(|key| link.parent_identity(key)));
        let follows_on = keys.iter().flatten().any(|key| touched.contains(key));
        if follows_on || new.is_some() != losses[start].1.is_some() {
            rounds.push(&losses[start..place]);
            start = place;
            touched = HashSet::default();
        }
        touched.extend(keys.into_iter().flatten());
    }
    rounds.extend(Some(&losses[start..]).filter(|rest| !rest.is_empty()));
    rounds
}
