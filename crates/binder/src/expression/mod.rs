//! Scalar expressions.
//!
//! A bound expression has every cast spelled out. Only a string literal, NULL or a parameter can
//! have the type `unknown`, and it loses that type when it is first [coerced](Binder::coerce).

mod aggregate;
mod array;
mod call;
mod coerce;
mod column;
mod compare;
mod frame;
mod hypothetical;
mod implicit;
mod label;
mod literal;
mod record;
mod rows;
mod sequence;
mod special;
mod subquery;
mod suggest;
mod window;

use bennu_functions::{record_null_test, resolve_operator};
use bennu_types::{Location, Result, SqlError, Type};
use datafusion_expr::{Expr, Operator, binary_expr};
use sqlparser::ast::{self, BinaryOperator, Spanned, UnaryOperator};
use sqlparser::tokenizer::Span;

pub(crate) use self::call::{Call, SetCall};
pub(crate) use self::coerce::Destination;
pub(crate) use self::label::label;
pub(crate) use self::literal::{is_default, null, signed_number};
pub(crate) use self::record::{Member, Members, is_expansion};
pub(crate) use self::rows::{row_fields, unparenthesized};
pub(crate) use self::window::{NamedWindow, WindowCall};
use crate::binder::{Binder, too_complex};
use crate::errors::{NOWHERE, start};
use crate::plans;

/// How many different aggregates, window calls or set-returning calls one query may have. Each is
/// compared with those before it.
const MAX_CALLS: usize = 5000;

fn check_call_count(count: usize, kind: &str) -> Result<()> {
    if count <= MAX_CALLS {
        return Ok(());
    }
    Err(too_complex(format!("A query may have {MAX_CALLS} different {kind}.")))
}

/// A bound expression.
#[derive(Clone, Debug)]
pub(crate) struct Typed {
    pub expr: Expr,
    pub ty: Type,
    /// Whether the type's modifier comes from a column or a cast. A computed numeric also has a
    /// precision and scale, so that it can be a scaled integer, but clients are not told of them.
    pub declared: bool,
    pub members: Members,
    pub location: Location,
}

impl Typed {
    pub fn new(expr: Expr, ty: Type, location: Location) -> Typed {
        Typed { expr, ty, declared: false, members: None, location }
    }

    pub fn boolean(expr: Expr, location: Location) -> Typed {
        Typed::new(expr, Type::Bool, location)
    }

    /// The type that PostgreSQL gives the expression.
    pub fn reported_type(&self) -> Type {
        if self.declared { self.ty } else { self.ty.unconstrained() }
    }

    fn negated_if(self, negated: bool) -> Typed {
        if negated { Typed { expr: Expr::Not(Box::new(self.expr)), ..self } } else { self }
    }
}

impl Binder<'_> {
    pub fn expression(&mut self, ast: &ast::Expr) -> Result<Typed> {
        self.nested(|binder| binder.dispatch(ast))
    }

    pub fn expressions<'e>(
        &mut self,
        asts: impl IntoIterator<Item = &'e ast::Expr>,
    ) -> Result<Vec<Typed>> {
        asts.into_iter().map(|ast| self.expression(ast)).collect()
    }

    /// An expression that `construct` needs to be boolean.
    pub fn predicate(&mut self, ast: &ast::Expr, construct: &str) -> Result<Typed> {
        let bound = self.expression(ast)?;
        self.require(bound, Type::Bool, construct)
    }

    /// A predicate that only selects rows, so that NULL and false need not be told apart.
    pub fn condition(&mut self, ast: &ast::Expr, construct: &str) -> Result<Expr> {
        self.nested(|binder| match ast {
            ast::Expr::Nested(inner) => binder.condition(inner, construct),
            ast::Expr::BinaryOp { left, op: BinaryOperator::And, right } => {
                Ok(binder.condition(left, "AND")?.and(binder.condition(right, "AND")?))
            }
            ast::Expr::In {
                expr, target: ast::InTarget::Subquery(query), negated: false, ..
            } if row_fields(expr).is_some() => binder.row_exists_in(expr, query),
            _ => Ok(binder.predicate(ast, construct)?.expr),
        })
    }

    /// Binds a second copy of an operand. As in PostgreSQL, each copy is evaluated.
    fn again(&mut self, ast: &ast::Expr) -> Result<Typed> {
        self.repeated(|binder| binder.expression(ast))
    }

    /// Every arm is one call, to keep the stack frame of this recursive function small.
    fn dispatch(&mut self, ast: &ast::Expr) -> Result<Typed> {
        use ast::Expr as Ast;
        match ast {
            Ast::Identifier(name) => self.column(std::slice::from_ref(name)),
            Ast::CompoundIdentifier(parts) => self.column(parts),
            Ast::Value(value) => self.literal(value),
            Ast::TypedString(typed) => self.typed_literal(typed),

            Ast::Nested(inner) => self.expression(inner),
            Ast::BinaryOp { left, op, right } => self.binary(left, op, right),
            Ast::UnaryOp { op, expr } => self.unary(op, expr),
            Ast::IsNull(operand) => self.null_test(operand, true),
            Ast::IsNotNull(operand) => self.null_test(operand, false),
            Ast::IsTrue(operand) => self.truth_test(operand, Some(true), false),
            Ast::IsNotTrue(operand) => self.truth_test(operand, Some(true), true),
            Ast::IsFalse(operand) => self.truth_test(operand, Some(false), false),
            Ast::IsNotFalse(operand) => self.truth_test(operand, Some(false), true),
            Ast::IsUnknown(operand) => self.truth_test(operand, None, false),
            Ast::IsNotUnknown(operand) => self.truth_test(operand, None, true),
            Ast::IsDistinctFrom(left, right) => {
                self.comparison(left, Operator::IsDistinctFrom, right)
            }
            Ast::IsNotDistinctFrom(left, right) => {
                self.comparison(left, Operator::IsNotDistinctFrom, right)
            }
            Ast::Between { expr, negated, low, high } => self.between(expr, *negated, low, high),
            Ast::In { expr, target: ast::InTarget::List(list), negated, global: false } => {
                self.in_list(expr, list, *negated)
            }
            Ast::In { expr, target: ast::InTarget::Subquery(query), negated, global: false } => {
                self.in_subquery(expr, query, *negated)
            }
            Ast::AnyOp { left, compare_op, right, is_some: _ } => {
                self.quantified(left, compare_op, subquery::ANY, right)
            }
            Ast::AllOp { left, compare_op, right } => {
                self.quantified(left, compare_op, subquery::ALL, right)
            }
            Ast::Exists { subquery, negated } => self.exists(subquery, *negated),
            Ast::Subquery(query) => self.scalar_subquery(query),
            Ast::Cast {
                kind: kind @ (ast::CastKind::Cast | ast::CastKind::DoubleColon),
                expr,
                data_type,
                format: None,
            } => self.written_cast(expr, kind, data_type),
            Ast::Case { case_token, end_token: _, operand, conditions, else_result } => {
                let location = start(case_token.0.span);
                self.case(operand.as_deref(), conditions, else_result.as_deref(), location)
            }
            Ast::Function(function) => self.function(function),
            Ast::Array(array) => self.array(array, None),
            Ast::Tuple(fields) => self.row(fields),
            Ast::QualifiedWildcard(qualifier, _) => self.starred_row(qualifier),
            Ast::CompoundFieldAccess { root, access_chain } => self.access(root, access_chain),
            _ => self.special(ast),
        }
    }

    fn binary(
        &mut self,
        left: &ast::Expr,
        op: &BinaryOperator,
        right: &ast::Expr,
    ) -> Result<Typed> {
        let (connective, construct) = match op {
            BinaryOperator::And => (Operator::And, "AND"),
            BinaryOperator::Or => (Operator::Or, "OR"),
            BinaryOperator::Overlaps => return self.overlaps(left, right),
            _ => return self.infix(left, op, right),
        };
        let (left, right) = (self.predicate(left, construct)?, self.predicate(right, construct)?);
        Ok(Typed::boolean(binary_expr(left.expr, connective, right.expr), left.location))
    }

    fn infix(&mut self, left: &ast::Expr, op: &BinaryOperator, right: &ast::Expr) -> Result<Typed> {
        let symbol = symbol(op)?;
        if let Some(comparison) = compare::operator(&symbol) {
            return self.comparison(left, comparison, right);
        }
        let (first, second) = (self.expression(left)?, self.expression(right)?);
        let next = second.location;
        self.operate(&symbol, first, second)
            .map_err(|error| error.at(operator_location(left, &symbol, next)))
    }

    pub fn operate(&mut self, symbol: &str, left: Typed, right: Typed) -> Result<Typed> {
        let (function, location) =
            (resolve_operator(symbol, Some(left.ty), right.ty)?, left.location);
        self.apply(&function, vec![left, right], location)
    }

    fn unary(&mut self, op: &UnaryOperator, operand: &ast::Expr) -> Result<Typed> {
        if *op == UnaryOperator::Not {
            return Ok(self.predicate(operand, "NOT")?.negated_if(true));
        }
        if *op == UnaryOperator::Minus
            && let Some(number) = self.negative_number(operand)?
        {
            return Ok(number);
        }
        let operand = self.expression(operand)?;
        let location = operand.location;
        let function = resolve_operator(&op.to_string(), None, operand.ty)
            .map_err(|error| error.at(location))?;
        self.apply(&function, vec![operand], location)
    }

    /// A row is NULL if all of its fields are, and is not NULL if none is.
    fn null_test(&mut self, operand: &ast::Expr, is_null: bool) -> Result<Typed> {
        let fields = match unparenthesized(operand) {
            ast::Expr::Tuple(fields) => self.row_values(fields)?,
            _ => match self.expression(operand)? {
                record @ Typed { ty: Type::Record, location, .. } => {
                    return self.apply(&record_null_test(is_null), vec![record], location);
                }
                value => vec![value],
            },
        };
        let test = if is_null { Expr::IsNull } else { Expr::IsNotNull };
        let location = fields.first().map_or(NOWHERE, |first| first.location);
        let mut tests = Vec::with_capacity(fields.len());
        for field in fields {
            self.note_untyped_use(&field)?;
            tests.push(test(Box::new(field.expr)));
        }
        Ok(Typed::boolean(plans::connect(tests, Operator::And), location))
    }

    fn truth_test(
        &mut self,
        operand: &ast::Expr,
        truth: Option<bool>,
        negated: bool,
    ) -> Result<Typed> {
        let word = truth.map_or("UNKNOWN", |truth| if truth { "TRUE" } else { "FALSE" });
        let construct = format!("IS {}{word}", if negated { "NOT " } else { "" });
        let Typed { expr, location, .. } = self.predicate(operand, &construct)?;
        let test = match (truth.map(plans::boolean), negated) {
            (None, false) => expr.is_null(),
            (None, true) => expr.is_not_null(),
            (Some(truth), false) => binary_expr(expr, Operator::IsNotDistinctFrom, truth),
            (Some(truth), true) => binary_expr(expr, Operator::IsDistinctFrom, truth),
        };
        Ok(Typed::boolean(test, location))
    }
}

/// How an operator is spelled, without the `OPERATOR(pg_catalog.)` that may surround it.
fn symbol(op: &BinaryOperator) -> Result<String> {
    match op {
        BinaryOperator::PGCustomBinaryOperator(parts) => match &parts[..] {
            [symbol] => Ok(symbol.clone()),
            [schema, symbol] if schema.eq_ignore_ascii_case("pg_catalog") => Ok(symbol.clone()),
            _ => Err(SqlError::unsupported("an operator outside pg_catalog")),
        },

        _ => Ok(op.to_string()),
    }
}

/// The tree has no place for an operator. It is taken to stand just before its right operand, with
/// a space between them if there is room for one.
fn operator_location(left: &ast::Expr, symbol: &str, right: Location) -> Location {
    let end = left.span().end;
    let adjacent = right.column.saturating_sub(symbol.len() as u32);
    let tight = end.line == u64::from(right.line) && end.column >= u64::from(adjacent);
    Location { column: adjacent.saturating_sub(u32::from(!tight)).max(1), ..right }
}

/// An operator that is spelled in words is taken to stand a space after its left operand.
fn keyword_location(left: &ast::Expr) -> Location {
    let end = start(Span { start: left.span().end, ..Span::empty() });
    Location { column: end.column + 1, ..end }
}
