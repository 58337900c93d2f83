//! JOIN, with the columns that USING and NATURAL merge.
//!
//! The items of a join are a run of the level's items: `first..second` for its left side, and from
//! `second` on for its right.

use std::ops::Range;

use bennu_functions::common_type;
use bennu_syntax::{Name, identifier};
use bennu_types::{Result, SqlError, Type};
use datafusion_common::JoinType;
use datafusion_expr::{Expr, LogicalPlan, Operator};
use sqlparser::ast::{self, JoinConstraint, JoinOperator};

use crate::binder::Binder;
use crate::clause::Clause;
use crate::errors::{NOWHERE, error, refuse};
use crate::plans;
use crate::scope::{Attribute, Content, Item, ItemKind};

/// A CROSS JOIN has no constraint.
fn read(join: &ast::Join) -> Result<(JoinType, Option<&JoinConstraint>)> {
    refuse([(join.global, "GLOBAL JOIN")])?;
    Ok(match &join.join_operator {
        JoinOperator::Join(on) | JoinOperator::Inner(on) => (JoinType::Inner, Some(on)),
        JoinOperator::Left(on) | JoinOperator::LeftOuter(on) => (JoinType::Left, Some(on)),
        JoinOperator::Right(on) | JoinOperator::RightOuter(on) => (JoinType::Right, Some(on)),
        JoinOperator::FullOuter(on) => (JoinType::Full, Some(on)),
        JoinOperator::CrossJoin(JoinConstraint::None) => (JoinType::Inner, None),
        _ => return Err(SqlError::unsupported("this kind of join")),
    })
}

/// Removes the one column of that name from a side's columns.
fn take_column(side: &mut Vec<Attribute>, name: &str, which: &str) -> Result<Attribute> {
    let mut positions = (0..side.len()).filter(|&position| side[position].label == name);
    match (positions.next(), positions.next()) {
        (Some(position), None) => Ok(side.remove(position)),
        (None, _) => Err(error!(
            UNDEFINED_COLUMN,
            "column \"{name}\" specified in USING clause does not exist in {which} table"
        )),
        (Some(_), Some(_)) => Err(error!(
            AMBIGUOUS_COLUMN,
            "common column name \"{name}\" appears more than once in {which} table"
        )),
    }
}

/// The column that shows a pair of USING columns: the one that the join never fills with NULL.
fn merge(left: Attribute, right: Attribute, join_type: JoinType) -> Result<Attribute> {
    let ty = common_type("JOIN/USING", &[left.ty, right.ty])?;
    let (label, declared) = (left.label.clone(), left.declared && right.declared);
    let sides = match join_type {
        JoinType::Full => vec![left, right],
        JoinType::Right => vec![right],
        JoinType::Inner if left.ty != ty && right.ty == ty => vec![right],
        _ => vec![left],
    };
    Ok(match &sides[..] {
        [only] if only.ty == ty => Attribute { declared, ..only.clone() },
        _ => Attribute {
            label,
            ty,
            declared,
            members: None,
            origin: None,
            content: Content::Merged(sides.into()),
        },
    })
}

impl Binder<'_> {
    pub(super) fn joined(&mut self, joined: &ast::TableWithJoins) -> Result<LogicalPlan> {
        let (first, scans) = (self.level().items.len(), self.work_table_scans());
        let mut left = self.factor(&joined.relation)?;
        for join in &joined.joins {
            let (join_type, constraint) = read(join)?;
            let left_nullable = matches!(join_type, JoinType::Right | JoinType::Full);
            let right_nullable = matches!(join_type, JoinType::Left | JoinType::Full);
            let (second, mark) = (self.level().items.len(), self.mark());
            if left_nullable {
                self.forbid_work_table_since(scans, "within an outer join")?;
                left = self.mark_rows(left, first)?;
            }
            let scans = self.work_table_scans();
            self.level_mut().items[first..]
                .iter_mut()
                .for_each(|item| item.forbidden = left_nullable);
            let mut right = self.factor(&join.relation)?;
            if right_nullable {
                right = self.mark_rows(right, second)?;
            }
            let right = self.lateral(&left, right, mark);
            for (item, position) in self.level_mut().items[first..].iter_mut().zip(first..) {
                item.forbidden = false;
                item.nullable |= if position < second { left_nullable } else { right_nullable };
            }
            if right_nullable {
                self.forbid_work_table_since(scans, "within an outer join")?;
            }
            self.level().check_names(first, second)?;

            let condition = match constraint {
                Some(constraint) => self.join_condition(constraint, join_type, first, second)?,
                None => None,
            };
            left = super::from::bounded_join(left, right, join_type, condition)?;
        }
        Ok(left)
    }

    /// Gives the items from `first` on a column by which their own rows can be told from the NULLs
    /// of an outer join. A table has its key for that.
    fn mark_rows(&mut self, side: LogicalPlan, first: usize) -> Result<LogicalPlan> {
        let needs_one =
            |item: &Item| item.name.is_some() && item.marker.is_none() && item.table().is_none();
        if !self.level().items[first..].iter().any(needs_one) {
            return Ok(side);
        }
        let marker = self.new_field("is_row", Type::Bool);
        for item in self.level_mut().items[first..].iter_mut().filter(|item| needs_one(item)) {
            item.marker = Some(marker.clone());
        }
        plans::extend(side, vec![(plans::boolean(true), marker)])
    }

    /// Marks a right side, bound since `mark`, as one that uses columns of the left, if it does.
    pub(super) fn lateral(
        &self,
        left: &LogicalPlan,
        right: LogicalPlan,
        mark: usize,
    ) -> LogicalPlan {
        let used = || self.references_since(mark).map(|reference| &reference.field);
        if !used().any(|field| plans::has_field(left, field)) {
            return right;
        }
        let outer: Vec<_> = used().filter(|field| !plans::has_field(&right, field)).collect();
        LogicalPlan::Subquery(plans::subquery(right, outer.into_iter()))
    }

    /// The columns that `*` would show of a run of items.
    pub(super) fn visible_attributes(&self, items: Range<usize>) -> Vec<Attribute> {
        let items = self.level().items[items].iter().filter(|item| item.columns_visible);
        items.flat_map(|item| item.attributes.iter().cloned()).collect()
    }

    fn join_condition(
        &mut self,
        constraint: &JoinConstraint,
        join_type: JoinType,
        first: usize,
        second: usize,
    ) -> Result<Option<Expr>> {
        let end = self.level().items.len();
        let (written, alias) = match constraint {
            JoinConstraint::On(on) => {
                let bind = |binder: &mut Self| binder.condition(on, "JOIN/ON");
                return self
                    .seeing(first..end, |it| it.in_clause(Clause::JoinCondition, bind))
                    .map(Some);
            }
            JoinConstraint::None => {
                return Err(error!(SYNTAX_ERROR, "syntax error: JOIN needs ON or USING"));
            }
            JoinConstraint::Using(names) => (Some(names), None),
            JoinConstraint::UsingAlias(names, alias) => (Some(names), Some(identifier(alias))),
            JoinConstraint::Natural => (None, None),
        };
        let (mut left, mut right) =
            (self.visible_attributes(first..second), self.visible_attributes(second..end));
        let names: Vec<String> = match written {
            Some(names) => names.iter().map(using_name).collect::<Result<_>>()?,
            None => {
                let labels = left.iter().map(|attribute| attribute.label.clone());
                labels.filter(|label| right.iter().any(|other| other.label == *label)).collect()
            }
        };
        let (mut merged, mut tests) = (Vec::<Attribute>::new(), Vec::new());
        for name in names {
            if merged.iter().any(|earlier| earlier.label == name) {
                let message =
                    format!("column name \"{name}\" appears more than once in USING clause");
                return Err(error!(DUPLICATE_COLUMN, "{message}"));
            }
            let pair =
                [take_column(&mut left, &name, "left")?, take_column(&mut right, &name, "right")?];
            let [one, other] =
                pair.each_ref().map(|side| self.attribute(self.depth(), side, NOWHERE));
            let [from_left, from_right] = pair;
            tests.push(self.compare(one?, Operator::Eq, other?)?);
            merged.push(merge(from_left, from_right, join_type)?);
        }
        let items = &mut self.level_mut().items;
        items[first..].iter_mut().for_each(|item| item.columns_visible = false);
        if alias.is_some() {
            items.push(Item {
                columns_visible: false,
                ..Item::new(alias, ItemKind::Join, merged.clone())
            });
        }
        items.push(Item::new(None, ItemKind::Join, [merged, left, right].concat()));
        self.level().check_names(first, end)?;
        Ok((!tests.is_empty()).then(|| plans::connect(tests, Operator::And)))
    }
}

fn using_name(name: &ast::ObjectName) -> Result<String> {
    match Name::from_ast(name)? {
        Name { schema: None, name, .. } => Ok(name),
        _ => Err(error!(SYNTAX_ERROR, "syntax error at or near \".\"")),
    }
}
