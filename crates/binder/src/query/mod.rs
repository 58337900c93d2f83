//! Queries.
//!
//! A query is bound to [`Rows`], whose select list is still open, because the place where the query
//! stands may yet cast its columns or give a type to its literals.

mod cells;
mod from;
mod function;
mod group;
mod grouping_sets;
mod join;
mod limit;
mod lock;
mod mentions;
mod order;
mod recursion;
mod relation;
mod select;
mod set_operation;
mod values;
mod with;

use bennu_table::{ColumnNumber, Oid};
use bennu_types::{Result, SqlError};
use datafusion_expr::{Expr, LogicalPlan};
use sqlparser::ast;

pub use self::cells::CELLS_ARGUMENTS;
pub(crate) use self::from::Named;
pub(crate) use self::order::{Count, SortKey, Tail};
pub(crate) use self::select::{MAX_TARGETS, check_target_count, hints};
pub(crate) use self::values::check_row_lengths;
pub(crate) use self::with::{Position, WithItem};
use crate::binder::Binder;
use crate::errors::{NOWHERE, error};
use crate::expression::Typed;
use crate::plans;
use crate::scope::{Attribute, Content};

/// A plan, and the values to compute from each of its rows.
pub(crate) struct Rows {
    pub input: LogicalPlan,
    pub targets: Vec<Target>,
}

/// An entry of a select list.
#[derive(Clone)]
pub(crate) struct Target {
    pub label: String,
    pub value: Typed,
    pub origin: Option<(Oid, ColumnNumber)>,
}

/// A plan whose columns are exactly these attributes.
pub(crate) struct Derived {
    pub plan: LogicalPlan,
    pub attributes: Vec<Attribute>,
}

impl Target {
    pub fn new(label: String, value: Typed) -> Target {
        Target { label, value, origin: None }
    }

    /// This entry as a column of the node that computes it.
    pub fn attribute(&self, field: arrow::datatypes::FieldRef) -> Attribute {
        let (label, Typed { ty, declared, members, .. }) = (self.label.clone(), &self.value);
        let content = Content::Field(field);
        Attribute {
            label,
            ty: *ty,
            declared: *declared,
            members: members.clone(),
            origin: self.origin,
            content,
        }
    }
}

impl Derived {
    pub fn into_rows(self) -> Rows {
        let target = |(attribute, field): (Attribute, _)| {
            let Attribute { label, ty, declared, members, origin, content: _ } = attribute;
            let value =
                Typed { expr: plans::column(&field), ty, declared, members, location: NOWHERE };
            Target { label, value, origin }
        };
        let targets =
            self.attributes.into_iter().zip(plans::fields(&self.plan)).map(target).collect();
        Rows { input: self.plan, targets }
    }
}

impl Binder<'_> {
    pub fn query(&mut self, query: &ast::Query) -> Result<Rows> {
        self.query_at(query, Position::Nested, Tail::default())
    }

    /// `outer` is what follows the brackets around the query. It counts as the query's own.
    pub fn query_at(
        &mut self,
        query: &ast::Query,
        position: Position,
        outer: Tail,
    ) -> Result<Rows> {
        let tail = outer.merge(query)?;
        let inner = if query.with.is_some() { Position::Nested } else { position };
        self.with(query, position, |binder| binder.body(&query.body, inner, tail))
    }

    fn body(&mut self, body: &ast::SetExpr, position: Position, tail: Tail) -> Result<Rows> {
        self.nested_query(body, |binder| match body {
            ast::SetExpr::Select(select) => binder.select(select, &tail),
            ast::SetExpr::Query(query) => binder.query_at(query, position, tail),
            ast::SetExpr::Values(values) => binder.values(values, &tail),
            ast::SetExpr::SetOperation { left, op, set_quantifier, right } => {
                binder.set_operation([left, right], *op, *set_quantifier, &tail)
            }
            ast::SetExpr::Table(table) => binder.whole_table(table, &tail),
            ast::SetExpr::Insert(_) => {
                Err(error!(SYNTAX_ERROR, "syntax error at or near \"INSERT\""))
            }
            ast::SetExpr::Update(_) => {
                Err(error!(SYNTAX_ERROR, "syntax error at or near \"UPDATE\""))
            }
            ast::SetExpr::Delete(_) => {
                Err(error!(SYNTAX_ERROR, "syntax error at or near \"DELETE\""))
            }
            ast::SetExpr::Merge(_) => Err(SqlError::unsupported("MERGE")),
        })
    }

    /// One side of a set operation.
    fn branch(&mut self, body: &ast::SetExpr) -> Result<Rows> {
        self.body(body, Position::Nested, Tail::default())
    }

    /// Takes the columns that have no type yet for text.
    pub fn settle_rows(&mut self, Rows { input, targets }: Rows) -> Result<Rows> {
        let settled =
            targets.into_iter().map(|it| Ok(Target { value: self.settle(it.value)?, ..it }));
        Ok(Rows { input, targets: settled.collect::<Result<_>>()? })
    }

    /// Computes the select list.
    pub fn finish(&mut self, rows: Rows) -> Result<Derived> {
        let Rows { input, targets } = self.settle_rows(rows)?;
        let mut unused: Vec<_> = plans::fields(&input).map(Some).collect();
        let mut outputs = Vec::with_capacity(targets.len());
        let mut attributes = Vec::with_capacity(targets.len());
        for target in targets {
            let passed_on = match &target.value.expr {
                Expr::Column(column) => unused
                    .iter_mut()
                    .find_map(|field| field.take_if(|it| *it.name() == column.name)),
                _ => None,
            };
            let field = passed_on.unwrap_or_else(|| self.new_field(&target.label, target.value.ty));
            attributes.push(target.attribute(field.clone()));
            outputs.push((target.value.expr, field));
        }
        Ok(Derived { plan: plans::project(input, outputs)?, attributes })
    }

    /// Like attributes, under names of their own.
    fn renew(&mut self, attributes: &[Attribute]) -> Vec<Attribute> {
        let renew = |old: &Attribute| {
            let content = Content::Field(self.new_field(&old.label, old.ty));
            Attribute { content, ..old.clone() }
        };
        attributes.iter().map(renew).collect()
    }
}
