//! Grouping, for GROUP BY and for the removal of duplicates.
//!
//! The select list and HAVING are first bound over the rows of FROM. Then each part of them that is
//! a group key is replaced by that key's column, and any other column of FROM is an error.

use std::sync::Arc;

use arrow::datatypes::FieldRef;
use bennu_functions::{from_datafusion, resolve_aggregate, to_datafusion};
use bennu_types::{Result, SqlError, Type};
use datafusion_common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion_expr::expr::Case;
use datafusion_expr::{Expr, GroupingSet, LogicalPlan, Subquery};

use super::Target;
use super::grouping_sets::Grouping;
use super::select::expand;
use crate::binder::Binder;
use crate::clause::Clause;
use crate::errors::{NOWHERE, error};
use crate::expression::{SetCall, Typed};
use crate::plans;

type FusionResult<T> = datafusion_common::Result<T>;

/// An Aggregate node in the making.
pub(super) struct Groups {
    input: LogicalPlan,
    /// Keys that are computed beneath the node, because it uses them twice.
    computed: Vec<(Expr, FieldRef)>,
    keys: Vec<(Expr, FieldRef)>,
    pub calls: Vec<(Expr, FieldRef)>,
    /// Each key as the query wrote it, and the column that holds its value.
    values: Vec<(Expr, FieldRef)>,
    /// The keys that some grouping sets lack.
    partial: Vec<Expr>,
}

impl Groups {
    pub fn new(input: LogicalPlan) -> Groups {
        let (computed, keys, calls, values) = Default::default();
        Groups { input, computed, keys, calls, values, partial: Vec::new() }
    }

    fn value_of(&self, expr: &Expr) -> Option<&FieldRef> {
        self.values.iter().find(|(key, _)| key == expr).map(|(_, field)| field)
    }

    fn input_field(&self, name: &str) -> Option<FieldRef> {
        plans::fields(&self.input).find(|field| field.name() == name)
    }

    pub fn into_plan(self) -> Result<LogicalPlan> {
        plans::aggregate(plans::extend(self.input, self.computed)?, self.keys, self.calls)
    }
}

pub(super) fn subquery_in(expr: &Expr) -> Option<&Subquery> {
    match expr {
        Expr::ScalarSubquery(subquery) => Some(subquery),
        Expr::Exists(test) => Some(&test.subquery),
        Expr::InSubquery(test) => Some(&test.subquery),
        Expr::SetComparison(test) => Some(&test.subquery),
        _ => None,
    }
}

fn subquery_in_mut(expr: &mut Expr) -> Option<&mut Subquery> {
    match expr {
        Expr::ScalarSubquery(subquery) => Some(subquery),
        Expr::Exists(test) => Some(&mut test.subquery),
        Expr::InSubquery(test) => Some(&mut test.subquery),
        Expr::SetComparison(test) => Some(&mut test.subquery),
        _ => None,
    }
}

/// Makes a subquery use the outer column `new` in place of `old`.
fn redirect(subquery: &mut Subquery, old: &FieldRef, new: &FieldRef) -> FusionResult<()> {
    let (old_column, new_column) = (plans::outer_column(old), plans::outer_column(new));
    let redirect_list = |columns: &mut Vec<Expr>| {
        columns.iter_mut().filter(|it| **it == old_column).for_each(|it| *it = new_column.clone());
    };
    let redirect_expr = |mut expr: Expr| {
        if let Some(inner) = subquery_in_mut(&mut expr) {
            redirect(inner, old, new)?;
        }
        Ok(Transformed::yes(if expr == old_column { new_column.clone() } else { expr }))
    };
    redirect_list(&mut subquery.outer_ref_columns);
    let plan = (*subquery.subquery).clone().transform_up(|mut plan| {
        if let LogicalPlan::Subquery(lateral) = &mut plan {
            redirect_list(&mut lateral.outer_ref_columns);
        }
        plan.map_expressions(|expr| expr.transform_up(redirect_expr))
    })?;
    subquery.subquery = Arc::new(plan.data);
    Ok(())
}

impl Binder<'_> {
    /// An entry of the select list may hold calls that a key may not.
    pub(super) fn check_key(&self, key: &Expr) -> Result<()> {
        let (level, used) = (self.level(), key.column_refs());
        let is_used = |field: &FieldRef| used.iter().any(|column| column.name == *field.name());
        if level.aggregates.iter().any(|(_, field)| is_used(field)) {
            Clause::GroupBy.allow_aggregate()
        } else if level.windows.iter().any(|call| is_used(&call.field)) {
            Clause::GroupBy.allow_window()
        } else {
            Ok(())
        }
    }

    /// Groups by a value, and gives the column that holds it afterwards. If its Arrow form does not
    /// compare as SQL does, a stand-in is the key, and the value is any one of its group's.
    fn add_key(&mut self, groups: &mut Groups, label: &str, value: Typed) -> Result<FieldRef> {
        let mut value = self.settle(value)?;
        if let Some(field) = groups.value_of(&value.expr) {
            return Ok(field.clone());
        }
        let written = value.expr.clone();
        let column = written.try_as_col().and_then(|column| groups.input_field(&column.name));
        let field = if value.ty.compares_natively() && value.ty.has_equality() {
            let field = column.unwrap_or_else(|| self.new_field(label, value.ty));
            groups.keys.push((value.expr, field.clone()));
            field
        } else {
            if column.is_none() {
                let field = self.new_field(label, value.ty);
                groups
                    .computed
                    .push((std::mem::replace(&mut value.expr, plans::column(&field)), field));
            }
            let key = self.comparable(value.clone())?;
            groups.keys.push((key.expr, self.new_field(label, key.ty)));
            let any = resolve_aggregate("any_value", &[value.ty])?;
            let field = self.new_field(label, value.ty);
            groups.calls.push((any.expr(vec![value.expr], false, None, Vec::new()), field.clone()));
            field
        };
        groups.values.push((written, field.clone()));
        Ok(field)
    }

    /// Groups by a value in the rows where `is_present` holds, and by NULL in the others.
    fn add_partial_key(
        &mut self,
        groups: &mut Groups,
        key: &Target,
        is_present: Expr,
    ) -> Result<FieldRef> {
        let written = key.value.expr.clone();
        let expr = Expr::Case(Case::new(
            None,
            vec![(Box::new(is_present), Box::new(written.clone()))],
            None,
        ));
        let field = self.add_key(groups, &key.label, Typed { expr, ..key.value.clone() })?;
        groups.values.push((written.clone(), field.clone()));
        groups.partial.push(written);
        Ok(field)
    }

    /// Adds the keys of GROUP BY, and the values of GROUPING as further keys.
    fn start_groups(
        &mut self,
        input: LogicalPlan,
        grouping: &Grouping,
        targets: &mut [Target],
    ) -> Result<Groups> {
        let (input, number) = self.repeat_for_sets(input, grouping)?;
        let mut groups = Groups::new(input);
        groups.keys.extend(number.clone().map(|number| (plans::column(&number), number)));
        for (call, field) in std::mem::take(&mut self.level_mut().aggregates) {
            match call {
                Expr::GroupingSet(GroupingSet::Rollup(arguments)) => groups
                    .keys
                    .push((grouping.absences(&arguments, targets, number.as_ref())?, field)),
                call => groups.calls.push((call, field)),
            }
        }
        for &key in &grouping.keys {
            let target = &mut targets[key];
            let Some(is_present) = grouping.presence(key, number.as_ref()) else {
                self.add_key(&mut groups, &target.label, target.value.clone())?;
                continue;
            };
            // No constant is replaced later, since an equal one may stand anywhere.
            target.value.expr =
                plans::column(&self.add_partial_key(&mut groups, target, is_present)?);
        }
        Ok(groups)
    }

    /// Groups by all the targets, which then refer to the groups.
    pub(super) fn group_targets(
        &mut self,
        mut groups: Groups,
        targets: &mut [Target],
    ) -> Result<Groups> {
        for Target { label, value, .. } in &mut *targets {
            *value = self.settle(value.clone())?;
            value.expr = plans::column(&self.add_key(&mut groups, label, value.clone())?);
        }
        if targets.is_empty() {
            self.add_key(&mut groups, "row", Typed::boolean(plans::boolean(true), NOWHERE))?;
        }
        Ok(groups)
    }

    /// Builds the Aggregate of a SELECT, and rewrites all that comes after it to use its columns.
    pub(super) fn aggregate(
        &mut self,
        input: LogicalPlan,
        grouping: &Grouping,
        targets: &mut [Target],
        having: &mut Option<Expr>,
        mark: usize,
    ) -> Result<LogicalPlan> {
        let keys = grouping.keys.iter().map(|&key| &targets[key].value.expr);
        let of_keys = self.take_set_calls_of(keys);
        let mut arguments = of_keys.iter().flat_map(|call| &call.arguments);
        arguments.try_for_each(|argument| self.check_key(argument))?;
        let mut groups = self.start_groups(expand(input, of_keys)?, grouping, targets)?;
        let mut windows = std::mem::take(&mut self.level_mut().windows);
        let mut set_calls = std::mem::take(&mut self.level_mut().set_calls);
        let in_windows = windows.iter_mut().flat_map(|call| {
            let call = &mut call.function.params;
            let order = call.order_by.iter_mut().map(|key| &mut key.expr);
            call.args
                .iter_mut()
                .chain(&mut call.partition_by)
                .chain(order)
                .chain(call.filter.as_deref_mut())
        });
        let in_set_calls = set_calls.iter_mut().flat_map(|call| &mut call.arguments);
        let mut direct = std::mem::take(&mut self.level_mut().direct_arguments);
        let in_targets = targets.iter_mut().map(|target| &mut target.value.expr);
        for expr in
            in_targets.chain(having).chain(in_windows).chain(in_set_calls).chain(&mut direct)
        {
            let regrouped = std::mem::take(expr).transform_down(|part| {
                self.regroup(part, &mut groups, mark).map_err(to_datafusion)
            });
            *expr = regrouped.map_err(from_datafusion)?.data;
        }
        (self.level_mut().windows, self.level_mut().set_calls) = (windows, set_calls);
        if groups.keys.is_empty() && groups.calls.is_empty() {
            let count = resolve_aggregate("count", &[])?.expr(Vec::new(), false, None, Vec::new());
            groups.calls.push((count, self.new_field("count", Type::Int8)));
        }
        groups.into_plan()
    }

    /// The set-returning calls that the keys use, directly or through other such calls.
    fn take_set_calls_of<'e>(&mut self, keys: impl Iterator<Item = &'e Expr>) -> Vec<SetCall> {
        let names = |expr: &Expr| {
            expr.column_refs().into_iter().map(|column| column.name.clone()).collect::<Vec<_>>()
        };
        let mut used: Vec<String> = keys.flat_map(names).collect();
        let calls = &mut self.level_mut().set_calls;
        for call in calls.iter().rev() {
            if used.contains(call.field.name()) {
                used.extend(call.arguments.iter().flat_map(names));
            }
        }
        calls.extract_if(.., |call| used.contains(call.field.name())).collect()
    }

    fn regroup(
        &mut self,
        mut expr: Expr,
        groups: &mut Groups,
        mark: usize,
    ) -> Result<Transformed<Expr>> {
        let replaced = |field: &FieldRef| {
            Ok(Transformed::new(plans::column(field), true, TreeNodeRecursion::Jump))
        };
        if let Some(field) = groups.value_of(&expr).filter(|_| !matches!(expr, Expr::Literal(..))) {
            return replaced(field);
        }
        if let Some(field) = expr.try_as_col().and_then(|column| groups.input_field(&column.name)) {
            let Some(field) = self.grouped_column(&field, groups)? else {
                let column = self.describe_column(field.name());
                let rule = "must appear in the GROUP BY clause or be used in an aggregate function";
                return Err(self.at_use(
                    error!(GROUPING_ERROR, "column \"{column}\" {rule}"),
                    &field,
                    mark,
                ));
            };
            return replaced(&field);
        }
        let Some(subquery) = subquery_in_mut(&mut expr) else { return Ok(Transformed::no(expr)) };
        for outer in subquery.outer_ref_columns.clone() {
            let Expr::OuterReferenceColumn(field, _) = outer else { continue };
            if !plans::has_field(&groups.input, &field) {
                continue;
            }
            let Some(grouped) = self.grouped_column(&field, groups)? else {
                let column = self.describe_column(field.name());
                let error = error!(
                    GROUPING_ERROR,
                    "subquery uses ungrouped column \"{column}\" from outer query"
                );
                return Err(self.at_use(error, &field, mark));
            };
            if grouped != field {
                redirect(subquery, &field, &grouped).map_err(from_datafusion)?;
            }
        }
        Ok(Transformed::yes(expr))
    }

    /// A column has one value in a group if it is a key, or if its table's primary key is grouped.
    fn grouped_column(
        &mut self,
        field: &FieldRef,
        groups: &mut Groups,
    ) -> Result<Option<FieldRef>> {
        let expr = plans::column(field);
        if let Some(grouped) = groups.value_of(&expr) {
            return Ok(Some(grouped.clone()));
        }
        let dependent = self.level().items.iter().find_map(|item| {
            let (table, fields) = item.table()?;
            let column = item.column(item.row_fields().position(|own| own == field)?).ok()?;
            let is_grouped = |number| {
                let key = table.position(number).map(|position| plans::column(&fields[position]));
                key.is_some_and(|key| {
                    groups.value_of(&key).is_some() && !groups.partial.contains(&key)
                })
            };
            let is_determined =
                table.key_is_unique() && table.key.iter().all(|part| is_grouped(part.column));
            is_determined.then(|| (table.oid, (column.name.clone(), column.ty)))
        });
        let (table, dependent) = dependent.unzip();
        self.dependencies.iter_mut().for_each(|dependencies| dependencies.keys.extend(table));
        let add =
            |(label, ty): (String, _)| self.add_key(groups, &label, Typed::new(expr, ty, NOWHERE));
        dependent.map(add).transpose()
    }

    fn at_use(&self, error: SqlError, field: &FieldRef, mark: usize) -> SqlError {
        let first = self.references_since(mark).find(|reference| reference.field == *field);
        error.at(first.map_or(NOWHERE, |reference| reference.location))
    }
}
