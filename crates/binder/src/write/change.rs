//! UPDATE and DELETE.

use std::sync::Arc;

use bennu_table::{DynamicColumn, Table};
use bennu_types::{Privileges, Result};
use datafusion_expr::{Expr, LogicalPlan, Operator};
use sqlparser::ast::{self, FromTable, UpdateTableFromKind};

use super::WriteTarget;
use crate::binder::Binder;
use crate::clause::Clause;
use crate::errors::{error, refuse};
use crate::query::{Count, Named, Tail, hints};
use crate::statement::Outcome;
use crate::{Body, Delete, Update, plans};

/// The table to change, joined with the other tables that the statement names.
struct Changed {
    table: Arc<Table>,
    source: LogicalPlan,
    row: Vec<String>,
    dynamic: Vec<DynamicColumn>,
    /// WHERE, after the conditions of the view that is named.
    condition: Option<Expr>,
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
        let Changed { table, source, row, dynamic, condition } = self.changed(
            Privileges::UPDATE,
            std::slice::from_ref(table),
            others,
            selection.as_ref(),
        )?;
        let returning = self.returning(returning.as_deref(), ["new", "old"])?;
        let assignments = self.assignments(assignments)?;
        let update = Update {
            table,
            source,
            dynamic,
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
            (using.is_some() && limit.is_some(), "DELETE with both USING and LIMIT"),
            (settings.is_some(), "SETTINGS"),
        ])?;
        let (FromTable::WithFromKeyword(from), []) = (from, &tables[..]) else {
            return Err(error!(SYNTAX_ERROR, "syntax error: DELETE must be followed by FROM"));
        };
        self.level_mut().hints = hints(optimizer_hints);
        let Changed { table, mut source, row, dynamic, condition } = self.changed(
            Privileges::DELETE,
            from,
            using.as_deref().unwrap_or_default(),
            selection.as_ref(),
        )?;
        let is_filtered = limit.is_some() || !order_by.is_empty();
        if is_filtered {
            let keys = order_by.iter().map(|key| {
                let value = self.in_clause(Clause::Where, |binder| binder.expression(&key.expr))?;
                if matches!(value.expr, Expr::Literal(..)) {
                    return Err(error!(SYNTAX_ERROR, "ORDER BY in DELETE cannot be a constant")
                        .at(value.location));
                }
                let value = self.settle(value)?;
                self.sort_expr(self.sort_key(value, key)?)
            });
            let keys = keys.collect::<Result<_>>()?;
            let sorted = plans::sort(plans::filter(source, condition.clone()), keys);
            source = self.limit(
                sorted,
                &Tail { limit: limit.as_ref().map(Count::Written), ..Tail::default() },
            )?;
        }
        let returning = self.returning(returning.as_deref(), ["old", "new"])?;
        let delete = Delete {
            table,
            source,
            is_filtered,
            dynamic,
            row,
            condition,
            returning: returning.exprs,
            new_row: returning.other_row,
        };
        Ok(Outcome { body: Body::Delete(delete), attributes: returning.attributes })
    }

    fn changed(
        &mut self,
        privilege: Privileges,
        target: &[ast::TableWithJoins],
        others: &[ast::TableWithJoins],
        selection: Option<&ast::Expr>,
    ) -> Result<Changed> {
        let named = match target {
            [ast::TableWithJoins { relation, joins }] if joins.is_empty() => Named::read(relation)?,
            _ => None,
        };
        let is_plain = |named: &Named| {
            named.arguments.is_none()
                && named.as_of.is_none()
                && named.alias.is_none_or(|alias| alias.columns.is_empty())
        };
        let Some(Named { name, alias, .. }) = named.filter(is_plain) else {
            return Err(error!(
                SYNTAX_ERROR,
                "syntax error: only one table, by its name, can be changed"
            ));
        };
        let WriteTarget { table, mut item, mut conditions, acts, .. } =
            self.written_table(name, alias.map(|alias| &alias.name))?;
        self.needs.add(&acts, privilege);
        self.needs.watch(&item, &acts);
        let (scan, row, dynamic) = (self.scan(&item)?, item.row(), item.dynamic_columns());
        item.forbidden = true;
        self.level_mut().items.push(item);
        let source = self.from(Some(scan), others)?;
        self.level_mut().items[0].forbidden = false;
        conditions.extend(self.where_clause(selection)?);
        let condition = (!conditions.is_empty()).then(|| plans::connect(conditions, Operator::And));
        Ok(Changed { table, source, row, dynamic, condition })
    }
}
