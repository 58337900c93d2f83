//! WITH RECURSIVE. An item's second term runs on the rows of the last round, its work table, and
//! may name that table once, where more rows in it can only give more rows.

use std::sync::Arc;

use bennu_functions::common_type;
use bennu_types::{Result, SqlError};
use datafusion_expr::{LogicalPlan, RecursiveQuery};
use sqlparser::ast::{self, SetOperator};

use super::set_operation::{check_widths, keeps_duplicates};
use super::with::{Form, name_of, relabel};
use super::{Derived, Position, Rows, Tail, WithItem};
use crate::binder::Binder;
use crate::errors::error;
use crate::expression::Typed;
use crate::plans;
use crate::scope::fields_of;

pub(super) fn misplaced(name: &str, place: &str) -> SqlError {
    error!(INVALID_RECURSION, "recursive reference to query \"{name}\" must not appear {place}")
}

impl Binder<'_> {
    pub(super) fn recursion(&mut self, item: &ast::Cte, query: &ast::Query) -> Result<Rows> {
        let tail = Tail::default().merge(query)?;
        let present = [
            (!tail.order_by.is_empty(), "ORDER BY"),
            (tail.offset.is_some(), "OFFSET"),
            (tail.limit.is_some(), "LIMIT"),
            (!tail.locks.is_empty(), "FOR UPDATE/SHARE"),
        ];
        let is_union = matches!(
            *query.body,
            ast::SetExpr::Query(_) | ast::SetExpr::SetOperation { op: SetOperator::Union, .. }
        );
        if let Some((_, clause)) = present.into_iter().find(|(present, _)| is_union && *present) {
            return Err(error!(
                FEATURE_NOT_SUPPORTED,
                "{clause} in a recursive query is not implemented"
            ));
        }
        self.with(query, Position::Nested, |binder| match &*query.body {
            ast::SetExpr::Query(inner) => binder.nested(|binder| binder.recursion(item, inner)),
            ast::SetExpr::SetOperation { left, op: SetOperator::Union, set_quantifier, right } => {
                binder.recursive_union(item, left, right, keeps_duplicates(*set_quantifier)?)
            }
            _ if query.with.iter().flat_map(|it| &it.cte_tables).any(|it| name_of(it) == name_of(item)) => {
                binder.body(&query.body, Position::Nested, tail)
            }
            _ => Err(error!(INVALID_RECURSION, "recursive query \"{}\" does not have the form non-recursive-term UNION [ALL] recursive-term",
                name_of(item)
            )),
        })
    }

    /// Binds a term of a recursive item, and gives back the form in which the term saw the item.
    fn term(
        &mut self,
        item: &ast::Cte,
        form: Form,
        term: &ast::SetExpr,
    ) -> Result<(Rows, Option<Form>)> {
        let levels = self.context.levels.len();
        self.context.with_items.push(WithItem { name: name_of(item), levels, form });
        let rows = self.branch(term)?;
        Ok((rows, self.context.with_items.pop().map(|item| item.form)))
    }

    /// The first term settles the types, and the second must not widen them.
    fn recursive_union(
        &mut self,
        item: &ast::Cte,
        left: &ast::SetExpr,
        right: &ast::SetExpr,
        all: bool,
    ) -> Result<Rows> {
        let mut first = self.term(item, Form::Starting, left)?.0;
        for target in &mut first.targets {
            let value = self.settle(target.value.clone())?;
            let ty = value.reported_type();
            if !all {
                value.require_equality()?;
            }
            // The second term may give records with other fields.
            (target.value, target.origin) =
                (Typed { members: None, ..self.coerce(value, ty)? }, None);
        }
        let mut first = self.finish(first)?;
        relabel(&mut first.attributes, item)?;
        let name = self.unique_name(&name_of(item));
        let work_table =
            Form::WorkTable { name: name.clone(), attributes: first.attributes.clone(), scans: 0 };
        let (mut second, work_table) = self.term(item, work_table, right)?;
        if matches!(work_table, Some(Form::WorkTable { scans: 0, .. })) {
            return self.combine([first.into_rows(), second], SetOperator::Union, all);
        }
        check_widths(first.attributes.len(), &second, SetOperator::Union)?;
        for ((target, own), number) in second.targets.iter_mut().zip(&first.attributes).zip(1..) {
            let overall = common_type("UNION", &[own.ty, target.value.reported_type()])?;
            if overall != own.ty {
                return Err(error!(
                    DATATYPE_MISMATCH,
                    "recursive query \"{}\" column {number} has type {} in non-recursive term but type {overall} overall",
                    name_of(item),
                    own.ty
                )
                .with_hint("Cast the output of the non-recursive term to the correct type."));
            }
            target.value = self.coerce(target.value.clone(), overall)?;
        }
        let attributes = self.renew(&first.attributes);
        let plan = LogicalPlan::RecursiveQuery(RecursiveQuery {
            name,
            static_term: Arc::new(first.plan),
            recursive_term: Arc::new(self.finish(second)?.plan),
            is_distinct: !all,
            schema: plans::schema(fields_of(&attributes))?,
        });
        Ok(Derived { plan, attributes }.into_rows())
    }

    /// How often the recursive items that are being defined have been used so far.
    pub(super) fn work_table_scans(&self) -> usize {
        self.scanned_work_tables().count()
    }

    pub(super) fn forbid_work_table_since(&self, scans: usize, place: &str) -> Result<()> {
        self.scanned_work_tables()
            .nth(scans)
            .map_or(Ok(()), |item| Err(misplaced(&item.name, place)))
    }

    fn scanned_work_tables(&self) -> impl Iterator<Item = &WithItem> {
        let items = self.context.with_items.iter();
        items.filter(|item| matches!(item.form, Form::WorkTable { scans: 1.., .. }))
    }
}
