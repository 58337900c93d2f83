//! Arrays: their constructors, subscripts, and tests against their items.

use bennu_functions::{
    Quantifier, array_of, assign_slice, assign_subscripts, quantified, resolve_aggregate, slice,
    subscript,
};
use bennu_types::{Array, Result, Type, Value};
use datafusion_expr::{Expr, lit};
use sqlparser::ast::{self, Subscript};

use super::call::types;
use super::literal::constant;
use super::{Member, Typed};
use crate::binder::Binder;
use crate::errors::{NOWHERE, error, type_name};
use crate::plans;
use crate::query::{Rows, Target};

impl Binder<'_> {
    /// A cast that is written around the constructor gives `element`, and applies to each item.
    pub(super) fn array(&mut self, array: &ast::Array, element: Option<Type>) -> Result<Typed> {
        let mut items = self.expressions(&array.elem)?;
        let location = items.first().map_or(NOWHERE, |first| first.location);
        if let Some(inner) = items.iter().find(|item| item.ty.element().is_some()) {
            return Err(Array::too_many_dimensions().at(inner.location));
        }
        items = match element {
            Some(ty) => items
                .into_iter()
                .map(|item| self.cast_explicitly(item, ty))
                .collect::<Result<_>>()?,
            None => self.unify("ARRAY", items)?,
        };
        let Some(element) = element.or(items.first().map(Typed::reported_type)) else {
            return Err(error!(INDETERMINATE_DATATYPE, "cannot determine type of empty array")
                .with_hint(
                    "Explicitly cast to the desired type, for example ARRAY[]::integer[].",
                ));
        };
        let function = array_of(element, items.len())?;
        let members = Member::shared_by(&items);
        Ok(Typed { declared: true, members, ..self.apply(&function, items, location)? })
    }

    /// `ARRAY(query)`, whose items come in the query's order.
    pub(super) fn array_subquery(&mut self, query: &ast::Query) -> Result<Typed> {
        let mark = self.mark();
        let rows = self.one_column_query(query)?;
        let Rows { input, mut targets } = self.finish(rows)?.into_rows();
        let item = targets.swap_remove(0).value;
        if item.ty.element().is_some() {
            return Err(Array::too_many_dimensions());
        }
        let gather = resolve_aggregate("array_agg", &[item.ty])?;
        let (ty, element, reported) = (gather.returns(), item.ty, item.reported_type());
        let members = item.members.clone();
        let call = gather.expr(self.pass(vec![item], gather.arguments())?, false, None, Vec::new());
        let field = self.new_field("array", ty);
        let gathered =
            Target::new("array".to_owned(), Typed::new(plans::column(&field), ty, NOWHERE));
        let input = plans::aggregate(input, Vec::new(), vec![(call, field)])?;
        let gathered = Expr::ScalarSubquery(self.subquery_of(input, gathered, mark)?);
        let empty = constant(&Value::array(element, Vec::new()), ty, NOWHERE)?;
        let array =
            self.scalar_call("coalesce", vec![Typed::new(gathered, ty, NOWHERE), empty], NOWHERE)?;
        Ok(Typed { ty: reported.array().unwrap_or(ty), declared: true, members, ..array })
    }

    /// `operand symbol ANY (array)` or `ALL`.
    pub(super) fn against_items(
        &mut self,
        operand: Typed,
        symbol: &str,
        quantifier: Quantifier,
        array: Typed,
    ) -> Result<Typed> {
        let (function, location) =
            (quantified(symbol, operand.ty, array.ty, quantifier)?, operand.location);
        self.apply(&function, vec![operand, array], location)
    }

    /// A run of subscripts. Those of an array are its dimensions; those of a `jsonb` are a path.
    pub(super) fn subscripted(
        &mut self,
        mut value: Typed,
        subscripts: &[&Subscript],
    ) -> Result<Typed> {
        value = self.settle(value)?;
        let (location, declared, members) = (value.location, value.declared, value.members.clone());
        let is_slice = |it: &&Subscript| matches!(it, Subscript::Slice { .. });
        if let (Some(element), [_, _, ..]) = (value.ty.element(), subscripts) {
            if subscripts.iter().any(is_slice) {
                return Err(Array::too_many_dimensions().at(location));
            }
            for step in subscripts {
                self.subscripted(value.clone(), &[step])?;
            }
            return constant(&Value::Null, element, location);
        }
        for step in subscripts {
            value = match step {
                Subscript::Index { index } => {
                    let index = self.expression(index)?;
                    self.indexed(value, index)?
                }
                Subscript::Slice { stride: Some(_), .. } => {
                    return Err(error!(SYNTAX_ERROR, "syntax error at or near \":\""));
                }
                Subscript::Slice { lower_bound, upper_bound, stride: None } => {
                    let function = slice(value.ty).map_err(|error| error.at(location))?;
                    let low = self.slice_bound(lower_bound.as_ref(), i32::MIN)?;
                    let high = self.slice_bound(upper_bound.as_ref(), i32::MAX)?;
                    self.apply(&function, vec![value, low, high], location)?
                }
            };
        }
        Ok(Typed { declared, members, ..value })
    }

    fn indexed(&mut self, value: Typed, index: Typed) -> Result<Typed> {
        let location = value.location;
        // A name is an array of "char" that counts from zero.
        if value.ty == Type::Name {
            let one = || Typed::new(lit(1_i32), Type::Int4, location);
            let index = self.array_index(index)?;
            let from = self.operate("+", index, one())?;
            let character = self.scalar_call("substr", vec![value, from, one()], location)?;
            return self.coerce(character, Type::InternalChar);
        }
        let is_container = value.ty.element().is_some() || value.ty == Type::Jsonb;
        let culprit = if is_container { index.location } else { location };
        let function = subscript(value.ty, index.ty).map_err(|error| error.at(culprit))?;
        self.apply(&function, vec![value, index], location)
    }

    fn slice_bound(&mut self, bound: Option<&ast::Expr>, otherwise: i32) -> Result<Typed> {
        let Some(bound) = bound else { return Ok(Typed::new(lit(otherwise), Type::Int4, NOWHERE)) };
        let bound = self.expression(bound)?;
        self.array_index(bound)
    }

    fn array_index(&mut self, index: Typed) -> Result<Typed> {
        let wrong =
            error!(DATATYPE_MISMATCH, "array subscript must have type integer").at(index.location);
        self.try_assign(index, Type::Int4)?.ok_or(wrong)
    }

    /// What `container`, the column `name`, becomes when a part of it is set to `value`.
    pub fn with_part_set(
        &mut self,
        container: Typed,
        name: &str,
        path: &[ast::AccessExpr],
        value: Typed,
    ) -> Result<Typed> {
        let (mut arguments, location) = (Vec::new(), container.location);
        let (function, to) = match path {
            [
                ast::AccessExpr::Subscript(Subscript::Slice {
                    lower_bound,
                    upper_bound,
                    stride: None,
                }),
            ] => {
                arguments.push(self.slice_bound(lower_bound.as_ref(), i32::MIN)?);
                arguments.push(self.slice_bound(upper_bound.as_ref(), i32::MAX)?);
                (assign_slice(container.ty)?, container.ty)
            }
            _ => {
                for step in path {
                    let ast::AccessExpr::Subscript(Subscript::Index { index }) = step else {
                        slice(container.ty)?;
                        return Err(Array::too_many_dimensions());
                    };
                    arguments.push(self.expression(index)?);
                }
                (assign_subscripts(container.ty, &types(&arguments))?, container.ty.scalar())
            }
        };
        let from = value.ty;
        let value = self.try_assign(value, to)?.ok_or_else(|| {
            let types =
                format!("type {} but expression is of type {}", type_name(to), type_name(from));
            error!(DATATYPE_MISMATCH, "subscripted assignment to \"{name}\" requires {types}")
                .with_hint("You will need to rewrite or cast the expression.")
        })?;
        arguments.insert(0, container);
        arguments.push(value);
        self.apply(&function, arguments, location)
    }
}
