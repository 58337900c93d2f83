//! UNION, INTERSECT and EXCEPT.
//!
//! All three append one side to the other. INTERSECT and EXCEPT then group the rows and count how
//! many of each group came from each side, which treats NULLs as equal and also serves ALL.

use std::sync::Arc;

use bennu_functions::resolve_aggregate;
use bennu_types::{Result, SqlError, Type};
use datafusion_expr::{Expr, LogicalPlan, Union};
use sqlparser::ast::{self, SetOperator, SetQuantifier};

use super::group::Groups;
use super::order::SelectList;
use super::{Derived, Rows, Tail, Target};
use crate::binder::Binder;
use crate::clause::Clause;
use crate::errors::{NOWHERE, error};
use crate::expression::{SetCall, Typed, null};
use crate::plans;
use crate::scope::{Attribute, Item, ItemKind, fields_of};

pub(super) fn keeps_duplicates(quantifier: SetQuantifier) -> Result<bool> {
    match quantifier {
        SetQuantifier::All => Ok(true),
        SetQuantifier::Distinct | SetQuantifier::None => Ok(false),
        _ => Err(SqlError::unsupported("a set operation BY NAME")),
    }
}

pub(super) fn check_widths(left: usize, right: &Rows, operator: SetOperator) -> Result<()> {
    if left == right.targets.len() {
        return Ok(());
    }
    let location = right.targets.first().map_or(NOWHERE, |first| first.value.location);
    Err(error!(SYNTAX_ERROR, "each {operator} query must have the same number of columns")
        .at(location))
}

impl Binder<'_> {
    pub(super) fn set_operation(
        &mut self,
        [left, right]: [&ast::SetExpr; 2],
        operator: SetOperator,
        quantifier: SetQuantifier,
        tail: &Tail,
    ) -> Result<Rows> {
        let locks =
            |side: &ast::SetExpr| matches!(side, ast::SetExpr::Query(own) if !own.locks.is_empty());
        if !tail.locks.is_empty() || locks(left) || locks(right) {
            let message = "FOR UPDATE is not allowed with UNION/INTERSECT/EXCEPT";
            return Err(error!(FEATURE_NOT_SUPPORTED, "{message}"));
        }
        let (all, before_left) = (keeps_duplicates(quantifier)?, self.work_table_scans());
        let left = self.branch(left)?;
        let before_right = self.work_table_scans();
        let right = self.branch(right)?;
        if operator != SetOperator::Union && (all || operator != SetOperator::Intersect) {
            let scans = if all { before_left } else { before_right };
            self.forbid_work_table_since(scans, &format!("within {operator}"))?;
        }
        let rows = self.combine([left, right], operator, all)?;
        if tail.is_empty() {
            return Ok(rows);
        }
        let Derived { plan, attributes } = self.finish(rows)?;
        self.in_level(Clause::Select, |binder| {
            binder.level_mut().items.push(Item::new(None, ItemKind::Query, attributes.clone()));
            let Rows { input, targets } = Derived { plan, attributes }.into_rows();
            let mut list = SelectList::new(targets);
            let order = binder.order_by(&mut list, tail.order_by)?;
            if let Some(computed) = list.targets.get(list.visible) {
                return Err(error!(
                    FEATURE_NOT_SUPPORTED,
                    "invalid UNION/INTERSECT/EXCEPT ORDER BY clause"
                )
                .with_detail("Only result column names can be used, not expressions or functions.")
                .at(computed.value.location));
            }
            binder.level_mut().items.clear();
            let input = binder.keep_ties(input, &mut list, &order, tail)?;
            let sorted = binder.sort(input, &mut list, &order)?;
            Ok(Rows { input: binder.limit(sorted, tail)?, targets: list.into_visible() })
        })
    }

    pub(super) fn combine(
        &mut self,
        sides: [Rows; 2],
        operator: SetOperator,
        all: bool,
    ) -> Result<Rows> {
        let [mut left, mut right] = self.align(sides, operator)?;
        if operator == SetOperator::Union {
            let mut rows = self.append([left, right])?.into_rows();
            if !all {
                rows.input =
                    self.group_targets(Groups::new(rows.input), &mut rows.targets)?.into_plan()?;
            }
            return Ok(rows);
        }
        let (present, absent) = (plans::boolean(true), null(Type::Bool)?);
        for (side, marks) in [(&mut left, [&present, &absent]), (&mut right, [&absent, &present])] {
            side.targets.extend(["left", "right"].into_iter().zip(marks).map(|(label, mark)| {
                Target::new(label.to_owned(), Typed::boolean(mark.clone(), NOWHERE))
            }));
        }
        let Rows { input, mut targets } = self.append([left, right])?.into_rows();
        let marks = targets.split_off(targets.len() - 2);
        let mut groups = self.group_targets(Groups::new(input), &mut targets)?;
        let count = resolve_aggregate("count", &[Type::Bool])?;
        let [from_left, from_right] = [&marks[0], &marks[1]].map(|mark| {
            let field = self.new_field(&format!("{}_rows", mark.label), Type::Int8);
            let call = count.expr(vec![mark.value.expr.clone()], false, None, Vec::new());
            groups.calls.push((call, field.clone()));
            plans::column(&field)
        });
        let input =
            self.keep_by_counts(groups.into_plan()?, operator, all, from_left, from_right)?;
        Ok(Rows { input, targets })
    }

    fn keep_by_counts(
        &mut self,
        groups: LogicalPlan,
        operator: SetOperator,
        all: bool,
        from_left: Expr,
        from_right: Expr,
    ) -> Result<LogicalPlan> {
        let (zero, is_intersection) = (plans::bigint(0), operator == SetOperator::Intersect);
        if !all {
            let kept = match is_intersection {
                true => from_left.gt(zero.clone()).and(from_right.gt(zero)),
                false => from_right.eq(zero),
            };
            return Ok(plans::filter(groups, Some(kept)));
        }
        let bigint = |expr| Typed::new(expr, Type::Int8, NOWHERE);
        let copies = match is_intersection {
            true => {
                self.scalar_call("least", vec![bigint(from_left), bigint(from_right)], NOWHERE)?
            }
            false => self.operate("-", bigint(from_left), bigint(from_right))?,
        };
        let (function, arguments) =
            self.resolve_set_call("generate_series", vec![bigint(plans::bigint(1)), copies])?;
        let field = self.new_field("copy", Type::Int8);
        plans::expand(groups, vec![SetCall { function, arguments, field, location: NOWHERE }], None)
    }

    /// Casts each pair of columns to its common type.
    fn align(
        &mut self,
        [mut left, mut right]: [Rows; 2],
        operator: SetOperator,
    ) -> Result<[Rows; 2]> {
        check_widths(left.targets.len(), &right, operator)?;
        let construct = operator.to_string();
        for (first, second) in left.targets.iter_mut().zip(&mut right.targets) {
            let unified =
                self.unify(&construct, vec![first.value.clone(), second.value.clone()])?;
            for (target, value) in [first, second].into_iter().zip(unified) {
                target.value = value;
            }
        }
        Ok([left, right])
    }

    fn append(&mut self, [left, right]: [Rows; 2]) -> Result<Derived> {
        let (left, right) = (self.finish(left)?, self.finish(right)?);
        let mut attributes = self.renew(&left.attributes);
        attributes.iter_mut().for_each(|attribute: &mut Attribute| attribute.origin = None);
        let mut inputs = Vec::new();
        for side in [left.plan, right.plan] {
            match side {
                LogicalPlan::Union(union) => inputs.extend(union.inputs),
                side => inputs.push(Arc::new(side)),
            }
        }
        let schema = plans::schema(fields_of(&attributes))?;
        Ok(Derived { plan: LogicalPlan::Union(Union { inputs, schema }), attributes })
    }
}
