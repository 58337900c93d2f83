//! UPDATE and DELETE.

use std::sync::Arc;

use bennu_table::Table;
use bennu_types::Result;
use datafusion_expr::LogicalPlan;
use sqlparser::ast::{self, FromTable, UpdateTableFromKind};

use crate::binder::Binder;
use crate::errors::{error, refuse};
use crate::query::{Named, hints};
use crate::statement::Outcome;
use crate::{Body, Delete, Update};

/// The table to change, joined with the other tables that the statement names.
struct Changed {
    table: Arc<Table>,
    source: LogicalPlan,
    row: Vec<String>,
}

impl Binder<'_> {
    pub(super) fn update(&mut self, update: &ast::Update) -> Result<Outcome> {
        let ast::Update {
            update_token: _,
            optimizer_hints,
            table,
            on_cluster,
            assignments,
            from,
            selection,
            returning,
            output,
            or,
            order_by,
            limit,
            settings,
        } = update;
        refuse([
            (on_cluster.is_some(), "ON CLUSTER"),
            (output.is_some(), "OUTPUT"),
            (or.is_some(), "UPDATE OR"),
            (!order_by.is_empty(), "ORDER BY in UPDATE"),
            (limit.is_some(), "LIMIT in UPDATE"),
            (settings.is_some(), "SETTINGS"),
        ])?;
        let others = match from {
            None => &[][..],
            Some(UpdateTableFromKind::AfterSet(list)) => list,
            Some(UpdateTableFromKind::BeforeSet(_)) => {
                return Err(error!(SYNTAX_ERROR, "syntax error at or near \"FROM\""));
            }
        };
        self.level_mut().hints = hints(optimizer_hints);
        let Changed { table, source, row } = self.changed(std::slice::from_ref(table), others)?;
        let condition = self.where_clause(selection.as_ref())?;
        let returning = self.returning(returning.as_deref(), ["new", "old"])?;
        let assignments = self.assignments(&table, assignments)?;
        let update = Update {
            table,
            source,
            row,
            condition,
            assignments,
            returning: returning.exprs,
            old_row: returning.other_row,
        };
        Ok(Outcome { body: Body::Update(update), attributes: returning.attributes })
    }

    pub(super) fn delete(&mut self, delete: &ast::Delete) -> Result<Outcome> {
        let ast::Delete {
            delete_token: _,
            optimizer_hints,
            tables,
            from,
            on_cluster,
            using,
            selection,
            returning,
            output,
            order_by,
            limit,
            settings,
        } = delete;
        refuse([
            (on_cluster.is_some(), "ON CLUSTER"),
            (output.is_some(), "OUTPUT"),
            (!order_by.is_empty(), "ORDER BY in DELETE"),
            (limit.is_some(), "LIMIT in DELETE"),
            (settings.is_some(), "SETTINGS"),
        ])?;
        let (FromTable::WithFromKeyword(from), []) = (from, &tables[..]) else {
            return Err(error!(SYNTAX_ERROR, "syntax error: DELETE must be followed by FROM"));
        };
        self.level_mut().hints = hints(optimizer_hints);
        let Changed { table, source, row } =
            self.changed(from, using.as_deref().unwrap_or_default())?;
        let condition = self.where_clause(selection.as_ref())?;
        let returning = self.returning(returning.as_deref(), ["old", "new"])?;
        let delete = Delete {
            table,
            source,
            row,
            condition,
            returning: returning.exprs,
            new_row: returning.other_row,
        };
        Ok(Outcome { body: Body::Delete(delete), attributes: returning.attributes })
    }

    fn changed(
        &mut self,
        target: &[ast::TableWithJoins],
        others: &[ast::TableWithJoins],
    ) -> Result<Changed> {
        let named = match target {
            [ast::TableWithJoins { relation, joins }] if joins.is_empty() => Named::read(relation)?,
            _ => None,
        };
        let is_plain = |named: &Named| {
            named.arguments.is_none() && named.alias.is_none_or(|alias| alias.columns.is_empty())
        };
        let Some(Named { name, alias, .. }) = named.filter(is_plain) else {
            return Err(error!(
                SYNTAX_ERROR,
                "syntax error: only one table, by its name, can be changed"
            ));
        };
        let (table, mut item) = self.written_table(name, alias.map(|alias| &alias.name))?;
        let (scan, row) = (self.scan(&item)?, item.row());
        item.forbidden = true;
        self.level_mut().items.push(item);
        let source = self.from(Some(scan), others)?;
        self.level_mut().items[0].forbidden = false;
        Ok(Changed { table, source, row })
    }
}
