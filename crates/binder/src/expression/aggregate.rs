//! Calls of aggregates.
//!
//! An aggregate belongs to the innermost query whose columns it uses, which need not be the query
//! in which it is written.

use bennu_functions::{
    from_datafusion, resolve_aggregate, resolve_leading_aggregate, resolve_ordered_aggregate,
};
use bennu_types::{Result, Type};
use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_expr::{Expr, GroupingSet};

use super::call::{Call, types};
use super::hypothetical::is_hypothetical;
use super::{Member, Typed};
use crate::binder::Binder;
use crate::clause::Clause;
use crate::errors::{error, refuse};
use crate::plans;
use crate::scope::Reference;

impl Call<'_> {
    pub(super) fn check_star(&self) -> Result<()> {
        if self.name == "count" && self.arguments.is_empty() && !self.star {
            let message = "count(*) must be used to call a parameterless aggregate function";
            return Err(error!(WRONG_OBJECT_TYPE, "{message}"));
        }
        Ok(())
    }

    fn check_within_group(&self) -> Result<()> {
        if self.distinct {
            Err(error!(SYNTAX_ERROR, "cannot use DISTINCT with WITHIN GROUP"))
        } else if !self.order_by.is_empty() {
            Err(error!(SYNTAX_ERROR, "cannot use multiple ORDER BY clauses with WITHIN GROUP"))
        } else {
            Ok(())
        }
    }
}

impl Binder<'_> {
    pub(super) fn aggregate_call(&mut self, call: &Call) -> Result<Typed> {
        call.check_star()?;
        let (mark, effects) = (self.mark(), self.effects);
        let arguments = self.arguments(call)?;
        let filter = self.call_filter(call)?;
        if call.distinct {
            arguments.iter().try_for_each(Typed::require_equality)?;
        }
        let aggregate = resolve_aggregate(&call.name, &types(&arguments))?;
        let mut order_by = Vec::with_capacity(call.order_by.len());
        for key in call.order_by {
            let value = self.expression(&key.expr)?;
            if call.distinct && !arguments.iter().any(|argument| argument.expr == value.expr) {
                let message = "in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list";
                return Err(error!(INVALID_COLUMN_REFERENCE, "{message}").at(value.location));
            }
            let key = self.sort_key(value, key)?;
            order_by.push(self.sort_expr(key)?);
        }
        let members = Member::passed_through(&call.name, &arguments);
        let arguments = self.pass(arguments, aggregate.arguments())?;
        let expr = aggregate.expr(arguments, call.distinct, filter, order_by);
        self.context.levels[self.innermost_level(mark)].clause.allow_aggregate()?;
        Ok(Typed { members, ..self.add_aggregate(call, expr, aggregate.returns(), mark, effects)? })
    }

    /// `name(direct) WITHIN GROUP (ORDER BY key)`.
    pub(super) fn ordered_set_call(&mut self, call: &Call) -> Result<Typed> {
        call.check_within_group()?;
        let (mark, effects) = (self.mark(), self.effects);
        let direct = self.arguments(call)?;
        refuse([(
            self.effects > effects,
            "a volatile direct argument of an ordered-set aggregate",
        )])?;
        let mut arguments = self.expressions(call.within_group.iter().map(|key| &key.expr))?;
        let filter = self.call_filter(call)?;
        if self.innermost_level(mark) == self.depth() {
            self.level_mut()
                .direct_arguments
                .extend(direct.iter().map(|argument| argument.expr.clone()));
        }
        if is_hypothetical(&call.name) {
            return self.hypothetical_call(call, [direct, arguments], filter, (mark, effects));
        }
        let mut aggregate =
            resolve_ordered_aggregate(&call.name, &types(&direct), &types(&arguments))?;
        if self.sort_key((), &call.within_group[0])?.descending {
            aggregate = aggregate.descending();
        }
        arguments.extend(direct);
        let expr =
            aggregate.expr(self.pass(arguments, aggregate.arguments())?, false, filter, Vec::new());
        self.context.levels[self.innermost_level(mark)].clause.allow_aggregate()?;
        self.add_aggregate(call, expr, aggregate.returns(), mark, effects)
    }

    /// Phoenix's `first_value(value) WITHIN GROUP (ORDER BY key)` and its kin, where it is not the
    /// key but the first argument that is aggregated.
    pub(super) fn leading_call(&mut self, call: &Call) -> Result<Typed> {
        let name = &call.name;
        let [written] = call.within_group else {
            return Err(error!(
                WRONG_OBJECT_TYPE,
                "{name} requires WITHIN GROUP with one sort key"
            ));
        };
        call.check_within_group()?;
        let (mark, effects) = (self.mark(), self.effects);
        let mut arguments = self.arguments(call)?;
        if let Some(count) = arguments.get(1)
            && !matches!(count.expr, Expr::Literal(..) | Expr::Placeholder(_))
        {
            let error = error!(INVALID_PARAMETER_VALUE, "the count of {name} must be a constant");
            return Err(error.at(count.location));
        }
        let key = self.expression(&written.expr)?;
        let key = self.settle(key)?;
        key.require_order()?;
        let filter = self.call_filter(call)?;
        let is_descending = self.sort_key((), written)?.descending;
        let aggregate = resolve_leading_aggregate(name, &types(&arguments), key.ty, is_descending)?;
        arguments.insert(0, key);
        let expr =
            aggregate.expr(self.pass(arguments, aggregate.arguments())?, false, filter, Vec::new());
        self.context.levels[self.innermost_level(mark)].clause.allow_aggregate()?;
        self.add_aggregate(call, expr, aggregate.returns(), mark, effects)
    }

    /// `GROUPING(...)` is placed as an aggregate is. Until its query's keys are known, it waits among
    /// the aggregates as a `GroupingSet` of its arguments.
    pub(super) fn grouping_call(&mut self, call: &Call) -> Result<Typed> {
        if call.arguments.is_empty() {
            return Err(error!(SYNTAX_ERROR, "syntax error at or near \")\""));
        } else if call.arguments.len() >= i32::BITS as usize {
            return Err(error!(TOO_MANY_ARGUMENTS, "GROUPING must have fewer than 32 arguments"));
        }
        call.check_is_plain()?;
        let (mark, effects) = (self.mark(), self.effects);
        let arguments = self.arguments(call)?;
        self.context.levels[self.innermost_level(mark)].clause.allow_grouping()?;
        let expr = Expr::GroupingSet(GroupingSet::Rollup(
            arguments.into_iter().map(|it| it.expr).collect(),
        ));
        self.add_aggregate(call, expr, Type::Int4, mark, effects)
    }

    pub(super) fn innermost_level(&self, mark: usize) -> usize {
        self.references_since(mark).map(|reference| reference.level).max().unwrap_or(self.depth())
    }

    /// `mark` and `effects` are from before the call's arguments were bound.
    pub(super) fn add_aggregate(
        &mut self,
        call: &Call,
        mut expr: Expr,
        ty: Type,
        mark: usize,
        effects: usize,
    ) -> Result<Typed> {
        let level = self.innermost_level(mark);
        let mut used = self.context.references.split_off(mark);
        used.iter().try_for_each(|reference| self.check_within_aggregate(reference, level))?;
        if level < self.depth() {
            expr = seen_from(level, expr, &used)?;
        }
        used.retain(|reference| reference.level < level);
        self.context.references.append(&mut used);

        let mut known = self.context.levels[level].aggregates.iter();
        let field = match known.find(|(known, _)| self.effects == effects && *known == expr) {
            Some((_, field)) => field.clone(),
            None => {
                let field = self.new_field(&call.name, ty);
                self.context.levels[level].aggregates.push((expr, field.clone()));
                super::check_call_count(self.context.levels[level].aggregates.len(), "aggregates")?;
                field
            }
        };
        Ok(Typed::new(self.refer(level, &field, call.location), ty, call.location))
    }

    pub(super) fn call_filter(&mut self, call: &Call) -> Result<Option<Expr>> {
        let bind =
            |filter| self.in_clause(Clause::Filter, |binder| binder.condition(filter, "FILTER"));
        call.filter.map(bind).transpose()
    }

    fn check_within_aggregate(&self, reference: &Reference, level: usize) -> Result<()> {
        let (level, field) = (&self.context.levels[level], &reference.field);
        let error = if level.aggregates.iter().any(|(_, known)| known == field) {
            error!(GROUPING_ERROR, "aggregate function calls cannot be nested")
        } else if level.windows.iter().any(|call| call.field == *field) {
            error!(GROUPING_ERROR, "aggregate function calls cannot contain window function calls")
        } else if level.set_calls.iter().any(|call| call.field == *field) {
            let message = "aggregate function calls cannot contain set-returning function calls";
            error!(FEATURE_NOT_SUPPORTED, "{message}")
        } else {
            return Ok(());
        };
        Err(error.at(reference.location))
    }
}

/// An expression of a subquery, as the enclosing query at `level` must spell it.
fn seen_from(level: usize, expr: Expr, used: &[Reference]) -> Result<Expr> {
    let rewritten = expr.transform_up(|expr| match &expr {
        Expr::OuterReferenceColumn(field, _)
            if used
                .iter()
                .any(|reference| reference.level == level && reference.field == *field) =>
        {
            Ok(Transformed::yes(plans::column(field)))
        }
        _ => Ok(Transformed::no(expr)),
    });
    Ok(rewritten.map_err(from_datafusion)?.data)
}
