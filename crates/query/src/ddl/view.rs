//! `CREATE [OR REPLACE] VIEW`.

use bennu_binder::{BoundView, bind_view};
use bennu_syntax::{CreateView, RelationKind};
use bennu_table::{Access, Comments, TableLock, View, ViewColumn};
use bennu_types::{Privileges, Result, SqlError, SqlState};
use sqlparser::ast::Query;

use super::Context;
use super::column::check_view_column_type;
use super::context::{fail, vanished};
use super::table::require_distinct_columns;

impl Context<'_> {
    pub(super) async fn create_view(&mut self, statement: &CreateView) -> Result<()> {
        let bound = self.bind_under_locks(&statement.query.ast).await?;
        if statement.columns.len() > bound.columns.len() {
            return fail(
                SqlState::SYNTAX_ERROR,
                "CREATE VIEW specifies more column names than columns",
            );
        }
        let columns = bound.columns.iter().enumerate().map(|(position, column)| ViewColumn {
            name: statement.columns.get(position).unwrap_or(&column.name).clone(),
            ty: column.ty,
        });
        let columns: Vec<_> = columns.collect();
        require_distinct_columns(columns.iter().map(|column| &*column.name))?;
        columns.iter().try_for_each(|column| check_view_column_type(&column.name, column.ty))?;

        let (schema, name) = (self.creation_schema(&statement.name)?, &statement.name.name);
        self.transaction.lock_name(schema, name).await?;
        let existing = self.catalog().find_relation(schema, name).map(|relation| relation.oid());
        let oid = match existing {
            Some(oid) if statement.or_replace => {
                self.require_kind(oid, RelationKind::View)?;
                self.rights().require_owner(oid)?;
                self.lock(oid, TableLock::AccessExclusive).await?;
                self.rights().require_owner(oid)?;
                require_extension(
                    &self.catalog().view(oid).ok_or_else(vanished)?.columns,
                    &columns,
                )?;
                oid
            }
            _ if self.claim_name(schema, name, statement.if_not_exists).await? => {
                self.transaction.new_oid()
            }
            _ => return Ok(()),
        };
        let query = bound.stored(&statement.query.text);
        let kept = self.catalog().view(oid).map(|old| (old.access.clone(), old.comments.clone()));
        let (access, comments) =
            kept.unwrap_or_else(|| (Access::of(self.names.role), Comments::default()));
        let view = View { oid, schema, name: name.clone(), columns, query, access, comments };
        self.transaction.put(view).await?;
        self.rebind_widening_views(oid).await
    }

    /// Binds the query to relations that cannot change until the view is committed.
    pub(super) async fn bind_under_locks(&mut self, query: &Query) -> Result<BoundView> {
        loop {
            let names = self.names();
            let bound = bind_view(&names, query)?;
            for used in &bound.relations {
                // Its added columns take names that the table's owner can then no longer use.
                if used.is_widening() {
                    self.rights().require(used.oid, Privileges::SELECT)?;
                }
                self.lock(used.oid, TableLock::AccessShare).await?;
            }
            if self.catalog().version() == names.catalog.version() {
                return Ok(bound);
            }
        }
    }
}

/// What depends on a view relies on its columns, so a replacement may only add some at the end.
fn require_extension(old: &[ViewColumn], new: &[ViewColumn]) -> Result<()> {
    let refuse = |message: String| SqlError::new(SqlState::INVALID_TABLE_DEFINITION, message);
    match old.iter().zip(new).find(|(old, new)| old != new) {
        _ if new.len() < old.len() => Err(refuse("cannot drop columns from view".into())),
        Some((old, new)) if old.name != new.name => Err(refuse(format!(
            "cannot change name of view column \"{}\" to \"{}\"",
            old.name, new.name
        ))
        .with_hint("Use ALTER VIEW ... RENAME COLUMN ... to change name of view column instead.")),
        Some((old, new)) => Err(refuse(format!(
            "cannot change data type of view column \"{}\" from {} to {}",
            old.name, old.ty, new.ty
        ))),
        None => Ok(()),
    }
}
