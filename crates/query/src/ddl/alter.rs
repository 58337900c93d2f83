//! `ALTER TABLE`.
//!
//! Its actions run in PostgreSQL's order, not the written one: drops, changes of type, new columns,
//! and then constraints, keys before what may refer to them.

use bennu_syntax::{
    AlterTable, ColumnAction, Constraint, ConstraintKind, RelationKind, TableAction,
};
use bennu_table::{Oid, TableLock};
use bennu_types::{Result, SqlError, SqlState};

use super::Context;
use super::context::column_position;
use super::dependency::Item;
use super::naming::identify_columns;
use super::retype::NewType;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Pass {
    Drop,
    Retype,
    AddColumn,
    NotNull,
    Keys,
    OtherConstraints,
    Rest,
}

fn pass(action: &TableAction) -> Pass {
    match action {
        TableAction::DropColumn { .. } | TableAction::DropConstraint { .. } => Pass::Drop,
        TableAction::AddColumn { .. } => Pass::AddColumn,
        TableAction::AlterColumn { action, .. } => match action {
            ColumnAction::DropDefault
            | ColumnAction::DropNotNull
            | ColumnAction::DropIdentity { .. }
            | ColumnAction::DropExpression { .. } => Pass::Drop,
            ColumnAction::SetType { .. } => Pass::Retype,
            ColumnAction::SetNotNull | ColumnAction::SetExpression(_) => Pass::NotNull,
            ColumnAction::SetDefault(_) | ColumnAction::AddIdentity(_) => Pass::OtherConstraints,
            ColumnAction::SetIdentity { .. } => Pass::Rest,
        },
        TableAction::AddConstraint(constraint) => match constraint.kind {
            ConstraintKind::NotNull(_) => Pass::NotNull,
            ConstraintKind::PrimaryKey(_) | ConstraintKind::Unique { .. } => Pass::Keys,
            ConstraintKind::Check(_) | ConstraintKind::ForeignKey(_) => Pass::OtherConstraints,
        },
        TableAction::AlterConstraint { .. }
        | TableAction::ValidateConstraint(_)
        | TableAction::SetOptions(_) => Pass::Rest,
    }
}

fn lock_for(action: &TableAction) -> TableLock {
    match action {
        TableAction::ValidateConstraint(_) => TableLock::ShareUpdateExclusive,
        TableAction::AddConstraint(Constraint { kind: ConstraintKind::ForeignKey(_), .. }) => {
            TableLock::ShareRowExclusive
        }
        _ => TableLock::AccessExclusive,
    }
}

impl Context<'_> {
    pub(super) async fn alter_table(&mut self, statement: &AlterTable) -> Result<()> {
        let lock =
            statement.actions.iter().map(lock_for).max().unwrap_or(TableLock::AccessExclusive);
        let Some(oid) = self.open(&statement.name, statement.if_exists, lock).await? else {
            return Ok(());
        };
        let sets_default = |action: &TableAction| {
            matches!(
                action,
                TableAction::AlterColumn {
                    action: ColumnAction::SetDefault(_) | ColumnAction::DropDefault,
                    ..
                }
            )
        };
        if self.kind(oid)? == RelationKind::View && statement.actions.iter().all(sets_default) {
            return Err(SqlError::unsupported("a default for a view's column"));
        }
        if self.kind(oid)? == RelationKind::ForeignTable {
            return self.alter_foreign_table(oid, &statement.actions).await;
        }
        self.require_kind(oid, statement.kind)?;
        self.transaction.require_no_pending_checks(oid, "ALTER TABLE")?;
        self.transaction.lock_definition(oid).await?;

        let in_pass =
            |wanted: Pass| statement.actions.iter().filter(move |action| pass(action) == wanted);
        for action in in_pass(Pass::Drop) {
            self.apply(oid, action).await?;
        }
        let new_types: Vec<_> = in_pass(Pass::Retype).filter_map(NewType::of).collect();
        if !new_types.is_empty() {
            self.retype(oid, &new_types).await?;
        }
        let mut later = Vec::new();
        for action in statement.actions.iter().filter(|action| pass(action) > Pass::Retype) {
            match action {
                TableAction::AddColumn { column, constraints, if_not_exists } => {
                    if self.add_column(oid, column, *if_not_exists).await? {
                        later.extend(constraints.iter().cloned().map(TableAction::AddConstraint));
                    }
                }
                other => later.push(other.clone()),
            }
        }
        later.sort_by_key(pass);
        for action in &later {
            self.apply(oid, action).await?;
        }
        let (old, mut table) = (self.table(oid)?, self.draft(oid)?);
        identify_columns(&mut table, || self.transaction.new_oid());
        if table.columns == old.columns { Ok(()) } else { self.transaction.put(table).await }
    }

    pub(super) async fn apply(&mut self, oid: Oid, action: &TableAction) -> Result<()> {
        match action {
            TableAction::AddColumn { column, if_not_exists, .. } => {
                self.add_column(oid, column, *if_not_exists).await.map(drop)
            }
            TableAction::DropColumn { name, if_exists, behavior } => {
                let table = self.table(oid)?;
                match column_position(&table, name) {
                    Ok(position) => {
                        self.drop_items(
                            &[Item::Column(oid, table.columns[position].number)],
                            *behavior,
                        )
                        .await
                    }
                    Err(error) => {
                        self.skip_if(*if_exists && error.state == SqlState::UNDEFINED_COLUMN, error)
                    }
                }
            }
            TableAction::AlterColumn { name, action } => self.alter_column(oid, name, action).await,
            TableAction::AddConstraint(constraint) => self.add_constraint(oid, constraint).await,
            TableAction::DropConstraint { name, if_exists, behavior } => {
                self.drop_constraint(oid, name, *if_exists, *behavior).await
            }
            TableAction::AlterConstraint { name, deferral } => {
                self.alter_deferral(oid, name, *deferral).await
            }
            TableAction::ValidateConstraint(name) => self.validate_constraint(oid, name).await,
            TableAction::SetOptions(options) => self.set_options(oid, options).await,
        }
    }
}
