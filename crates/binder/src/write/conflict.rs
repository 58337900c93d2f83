//! ON CONFLICT, and the unique indexes that its target means.
//!
//! The table is the only item of the current level.

use std::sync::Arc;

use bennu_syntax::{Marker, Name, conflict_element};
use bennu_table::{Index, Oid, PartSource, Table};
use bennu_types::{Result, SqlError, Type};
use datafusion_expr::utils::{split_binary, split_conjunction};
use datafusion_expr::{Expr, Operator};
use sqlparser::ast::{self, ConflictTarget, OnConflictAction};

use crate::binder::Binder;
use crate::clause::Clause;
use crate::errors::error;
use crate::scope::Item;
use crate::{OnConflict, plans};

fn is_same_set(one: &[Expr], other: &[Expr]) -> bool {
    one.iter().all(|expr| other.contains(expr)) && other.iter().all(|expr| one.contains(expr))
}

/// Whether `wanted` plainly holds wherever `given` does.
fn implies(given: &Expr, wanted: &Expr) -> bool {
    let facts = split_conjunction(given);
    let rules_out_null = |fact: &&Expr, operand: &Expr| match fact {
        Expr::BinaryExpr(test) => {
            test.op.returns_null_on_null() && [&*test.left, &*test.right].contains(&operand)
        }
        _ => false,
    };
    let is_known = |term: &Expr| match term {
        _ if facts.contains(&term) => true,
        Expr::IsNotNull(operand) => facts.iter().any(|fact| rules_out_null(fact, operand)),
        _ => false,
    };
    let holds =
        |term: &Expr| is_known(term) || split_binary(term, Operator::Or).into_iter().any(is_known);
    split_conjunction(wanted).into_iter().all(holds)
}

fn named_constraint(table: &Table, name: &ast::ObjectName) -> Result<Oid> {
    let name = Name::from_ast(name)?.to_string();
    let key = table.primary_key.iter().map(|key| (&key.name, key.oid));
    let unique = table.indexes.iter().filter(|index| index.is_constraint);
    let mut constraints = key.chain(unique.map(|index| (&index.name, index.oid)));
    if let Some((_, oid)) = constraints.find(|(own, _)| **own == name) {
        return Ok(oid);
    }
    let checks = table.checks.iter().map(|check| &check.name);
    Err(
        match checks.chain(table.foreign_keys.iter().map(|key| &key.name)).any(|own| *own == name) {
            true => error!(
                WRONG_OBJECT_TYPE,
                "constraint in ON CONFLICT clause has no associated index"
            ),
            false => {
                error!(
                    UNDEFINED_OBJECT,
                    "constraint \"{name}\" for table \"{}\" does not exist", table.name
                )
            }
        },
    )
}

/// For a clause that was written as `ON DUPLICATE KEY`, whether a new key is inserted.
pub(super) fn duplicate_key_inserts(clause: &ast::OnConflict) -> Option<bool> {
    let Some(ConflictTarget::OnConstraint(name)) = &clause.conflict_target else { return None };
    let inserts = Marker::DuplicateKey.begins(name);
    (inserts || Marker::UpdateOnly.begins(name)).then_some(inserts)
}

impl Binder<'_> {
    pub(super) fn on_duplicate_key(
        &mut self,
        table: &Table,
        action: &OnConflictAction,
        inserts: bool,
    ) -> Result<OnConflict> {
        if table.primary_key.is_none() {
            return Err(error!(
                INVALID_COLUMN_REFERENCE,
                "ON DUPLICATE KEY needs a table with a primary key"
            ));
        }
        let assignments = match action {
            OnConflictAction::DoNothing => Vec::new(),
            OnConflictAction::DoUpdate(ast::DoUpdate { assignments, selection: None }) => {
                self.assignments(assignments)?
            }
            OnConflictAction::DoUpdate(_) => {
                return Err(error!(SYNTAX_ERROR, "syntax error at or near \"WHERE\""));
            }
        };
        let mut assigned =
            assignments.iter().filter_map(|(position, _)| table.columns.get(*position));
        if let Some(column) = assigned.find(|column| table.is_in_key(column)) {
            let message = "ON DUPLICATE KEY cannot update the key column";
            return Err(error!(INVALID_COLUMN_REFERENCE, "{message} \"{}\"", column.name));
        }
        Ok(OnConflict::Duplicate { assignments, inserts })
    }

    pub(super) fn on_conflict(
        &mut self,
        table: &Arc<Table>,
        clause: &ast::OnConflict,
    ) -> Result<OnConflict> {
        let ast::OnConflict { conflict_target, action } = clause;
        let arbiters = match (conflict_target, action) {
            (Some(ConflictTarget::OnConstraint(name)), _) => vec![named_constraint(table, name)?],
            (Some(ConflictTarget::Columns { columns, predicate }), _) => {
                self.infer_arbiters(table, columns, predicate.as_ref())?
            }
            (None, OnConflictAction::DoNothing) => {
                let unique =
                    table.indexes.iter().filter(|index| index.unique && index.state.is_kept());
                table
                    .primary_key
                    .iter()
                    .map(|key| key.oid)
                    .chain(unique.map(|index| index.oid))
                    .collect()
            }
            (None, OnConflictAction::DoUpdate(_)) => {
                let message =
                    "ON CONFLICT DO UPDATE requires inference specification or constraint name";
                return Err(error!(SYNTAX_ERROR, "{message}")
                    .with_hint("For example, ON CONFLICT (column_name)."));
            }
        };
        let OnConflictAction::DoUpdate(ast::DoUpdate { assignments, selection }) = action else {
            return Ok(OnConflict::Nothing { arbiters });
        };
        let item = self.row_like("excluded", false)?;
        let excluded = item.row();
        self.level_mut().items.push(item);
        let assignments = self.assignments(assignments)?;
        let condition = self.where_clause(selection.as_ref())?;
        // RETURNING does not see `excluded`.
        for item in &mut self.level_mut().items[1..] {
            (item.columns_visible, item.name_visible) = (false, false);
        }
        Ok(OnConflict::Update { arbiters, excluded, assignments, condition })
    }

    /// The keys and unique indexes whose parts are the target's, in any order.
    fn infer_arbiters(
        &mut self,
        table: &Arc<Table>,
        elements: &[ast::Ident],
        predicate: Option<&ast::Expr>,
    ) -> Result<Vec<Oid>> {
        let mut target = Vec::with_capacity(elements.len());
        for element in elements {
            let ast = conflict_element(element)?;
            target.push(
                self.in_clause(Clause::IndexExpression, |binder| binder.expression(&ast))?.expr,
            );
        }
        let bind =
            |ast| self.in_clause(Clause::IndexPredicate, |binder| binder.condition(ast, "WHERE"));
        let predicate = predicate.map(bind).transpose()?;

        let fields =
            self.level().items[0].table().map(|(_, fields)| fields.to_vec()).unwrap_or_default();
        let own = Item::of_table(table, fields, table.name.clone(), None, Vec::new());
        let key = table
            .key
            .iter()
            .map(|part| column_of(&own, part.column))
            .collect::<Result<Vec<_>>>()?;
        let primary_key = table.primary_key.as_ref().filter(|_| is_same_set(&key, &target));
        let mut arbiters = Vec::from_iter(primary_key.map(|key| key.oid));
        for index in table.indexes.iter().filter(|index| index.unique && index.state.is_whole()) {
            if self.serves(index, &own, &target, predicate.as_ref())? {
                arbiters.push(index.oid);
            }
        }
        if arbiters.is_empty() {
            let message =
                "there is no unique or exclusion constraint matching the ON CONFLICT specification";
            return Err(error!(INVALID_COLUMN_REFERENCE, "{message}"));
        }
        Ok(arbiters)
    }

    fn serves(
        &mut self,
        index: &Index,
        own: &Item,
        target: &[Expr],
        given: Option<&Expr>,
    ) -> Result<bool> {
        let parts = index.parts.iter().map(|part| match &part.source {
            PartSource::Column(number) => column_of(own, *number),
            PartSource::Expression { sql, .. } => Ok(self.stored_expression(sql, Some(own))?.expr),
        });
        if !is_same_set(&parts.collect::<Result<Vec<_>>>()?, target) {
            return Ok(false);
        }
        let Some(sql) = &index.predicate else { return Ok(true) };
        let wanted = self.stored_expression(sql, Some(own))?;
        let wanted = self.coerce(wanted, Type::Bool)?.expr;
        Ok(given.is_some_and(|given| implies(given, &wanted)))
    }
}

fn column_of(own: &Item, number: bennu_table::ColumnNumber) -> Result<Expr> {
    let field = own.table().and_then(|(table, fields)| fields.get(table.position(number)?));
    field
        .map(plans::column)
        .ok_or_else(|| SqlError::internal("a key has a column that its table lacks"))
}
