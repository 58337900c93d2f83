//! Turns into parameters the literals whose values cannot change what a statement means.
//!
//! The walk enters only conditions, assignments and inserted rows. It never enters a select list,
//! `GROUP BY`, `HAVING`, `ORDER BY` or the target of `ON CONFLICT`, where expressions are matched
//! with one another by their text and a number may be a position.

use sqlparser::ast::{
    ArrayElemTypeDef, Assignment, BinaryOperator, CastKind, DataType, Expr, InTarget,
    JoinConstraint, JoinOperator, OnConflict, OnConflictAction, OnInsert, Query, SetExpr,
    Statement, TableFactor, TableWithJoins, UnaryOperator, UpdateTableFromKind, Value,
    ValueWithSpan,
};
use sqlparser::tokenizer::Span;

use super::Shape;
use crate::DataStatement;
use crate::lexer::Locator;

/// Turns literals into `$1`, `$2` and so on, and returns their positions in `shape.literals`.
///
/// `statement` and `shape` must both have been read from `sql`.
pub fn lift_literals(statement: &mut DataStatement, sql: &str, shape: &Shape) -> Vec<usize> {
    let mut locator = Locator::new(sql);
    let places = shape.literals.iter().map(|literal| {
        let signed = sql.as_bytes()[literal.range.start] == b'-';
        let digits = locator.locate(literal.range.start + usize::from(signed));
        (u64::from(digits.line), u64::from(digits.column), signed)
    });
    let mut lifter = Lifter { places: places.collect(), lifted: Vec::new() };
    lifter.statement(&mut statement.ast);
    lifter.lifted
}

struct Lifter {
    /// The line and column of each literal, without its sign, and whether it has one.
    places: Vec<(u64, u64, bool)>,
    lifted: Vec<usize>,
}

impl Lifter {
    fn statement(&mut self, statement: &mut Statement) {
        match statement {
            Statement::Query(query) => self.query(query),
            Statement::Insert(insert) => {
                if let Some(source) = &mut insert.source {
                    self.query(source);
                    if let SetExpr::Values(values) = &mut *source.body {
                        let cells = values.rows.iter_mut().flat_map(|row| &mut row.content);
                        cells.for_each(|cell| self.stored_value(cell));
                    }
                }
                if let Some(OnInsert::OnConflict(OnConflict {
                    action: OnConflictAction::DoUpdate(update),
                    ..
                })) = &mut insert.on
                {
                    self.assignments(&mut update.assignments);
                    self.filtered(&mut [], &mut update.selection);
                }
            }
            Statement::Update(update) => {
                self.assignments(&mut update.assignments);
                match &mut update.from {
                    Some(UpdateTableFromKind::AfterSet(from)) => {
                        self.filtered(from, &mut update.selection)
                    }
                    _ => self.filtered(&mut [], &mut update.selection),
                }
            }
            Statement::Delete(delete) => {
                self.filtered(
                    delete.using.as_deref_mut().unwrap_or_default(),
                    &mut delete.selection,
                );
            }
            _ => {}
        }
    }

    fn query(&mut self, query: &mut Query) {
        for item in query.with.iter_mut().flat_map(|with| &mut with.cte_tables) {
            self.query(&mut item.query);
        }
        self.body(&mut query.body);
    }

    fn body(&mut self, body: &mut SetExpr) {
        match body {
            SetExpr::Select(select) => self.filtered(&mut select.from, &mut select.selection),
            SetExpr::Query(query) => self.query(query),
            SetExpr::SetOperation { left, right, .. } => {
                self.body(left);
                self.body(right);
            }
            SetExpr::Insert(write) | SetExpr::Update(write) | SetExpr::Delete(write) => {
                self.statement(write)
            }
            _ => {}
        }
    }

    fn filtered(&mut self, from: &mut [TableWithJoins], condition: &mut Option<Expr>) {
        from.iter_mut().for_each(|item| self.joined(item));
        condition.iter_mut().for_each(|condition| self.condition(condition));
    }

    fn joined(&mut self, item: &mut TableWithJoins) {
        use JoinOperator::*;
        self.relation(&mut item.relation);
        for join in &mut item.joins {
            self.relation(&mut join.relation);
            if let Join(how) | Inner(how) | Left(how) | LeftOuter(how) | Right(how)
            | RightOuter(how) = &mut join.join_operator
                && let JoinConstraint::On(condition) = how
            {
                self.condition(condition);
            }
        }
    }

    fn relation(&mut self, relation: &mut TableFactor) {
        match relation {
            TableFactor::Derived { subquery, .. } => self.query(subquery),
            TableFactor::NestedJoin { table_with_joins, .. } => self.joined(table_with_joins),
            _ => {}
        }
    }

    fn condition(&mut self, condition: &mut Expr) {
        use BinaryOperator::*;
        match condition {
            Expr::Nested(inner) | Expr::UnaryOp { op: UnaryOperator::Not, expr: inner } => {
                self.condition(inner)
            }
            Expr::BinaryOp { left, op: And | Or, right } => {
                self.condition(left);
                self.condition(right);
            }
            Expr::BinaryOp { left, op: Eq | NotEq | Lt | LtEq | Gt | GtEq, right }
            | Expr::IsDistinctFrom(left, right)
            | Expr::IsNotDistinctFrom(left, right) => {
                self.compared(left, right);
                self.compared(right, left);
            }
            Expr::Between { expr, low, high, .. } => {
                self.compared(expr, low);
                self.compared(expr, high);
            }
            Expr::Like { expr, pattern, any: false, .. }
            | Expr::ILike { expr, pattern, any: false, .. } => {
                self.compared(expr, pattern);
            }
            Expr::In { expr, target: InTarget::List(items), .. } => {
                items.iter_mut().for_each(|item| self.compared(expr, item));
            }
            Expr::AnyOp { left, right, .. } | Expr::AllOp { left, right, .. } => match &mut **right
            {
                Expr::Array(array) => {
                    array.elem.iter_mut().for_each(|item| self.compared(left, item))
                }
                other => self.compared(left, other),
            },
            Expr::In { target: InTarget::Subquery(subquery), .. }
            | Expr::Exists { subquery, .. } => {
                self.query(subquery);
            }
            _ => {}
        }
    }

    /// The subject's own literals stay, so that it still matches the expression of an index.
    fn compared(&mut self, subject: &Expr, other: &mut Expr) {
        match (subject, other) {
            (Expr::Nested(subject), other) => self.compared(subject, other),
            (_, Expr::Subquery(subquery)) => self.query(subquery),
            (Expr::Tuple(subjects), Expr::Tuple(others)) => {
                subjects
                    .iter()
                    .zip(others)
                    .for_each(|(subject, other)| self.compared(subject, other));
            }
            (_, other) if is_subject(subject) => {
                self.number_or_sum(other);
                self.string(other);
            }
            _ => {}
        }
    }

    fn assignments(&mut self, assignments: &mut [Assignment]) {
        for assignment in assignments {
            match &mut assignment.value {
                Expr::Tuple(values) => values.iter_mut().for_each(|value| self.stored_value(value)),
                value => self.stored_value(value),
            }
        }
    }

    fn stored_value(&mut self, value: &mut Expr) {
        self.number_or_sum(value);
        self.string(value);
    }

    /// A number's type is part of the shape, so arithmetic resolves alike on its parameter.
    fn number_or_sum(&mut self, expr: &mut Expr) {
        use BinaryOperator::*;
        let (span, signed) = match expr {
            Expr::Nested(inner) => return self.number_or_sum(inner),
            Expr::BinaryOp { left, op: Plus | Minus | Multiply, right } => {
                self.number_or_sum(left);
                return self.number_or_sum(right);
            }
            Expr::Value(ValueWithSpan { value: Value::Number(..), span }) => (*span, false),
            Expr::UnaryOp { op: UnaryOperator::Minus, expr: operand } => match &**operand {
                Expr::Value(ValueWithSpan { value: Value::Number(..), span }) => (*span, true),
                _ => return,
            },
            _ => return,
        };
        if let Some(parameter) = self.parameter(span, signed) {
            *expr = parameter;
        }
    }

    fn string(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Nested(inner) => self.string(inner),
            Expr::Cast { expr: inner, data_type, .. } if is_plain(data_type) => self.string(inner),
            Expr::Value(ValueWithSpan { value: Value::SingleQuotedString(_), span }) => {
                if let Some(parameter) = self.parameter(*span, false) {
                    *expr = parameter;
                }
            }
            Expr::TypedString(typed) if is_plain(&typed.data_type) => {
                if let Some(parameter) = self.parameter(typed.value.span, false) {
                    let (kind, data_type) = (CastKind::DoubleColon, typed.data_type.clone());
                    *expr = Expr::Cast { kind, expr: Box::new(parameter), data_type, format: None };
                }
            }
            _ => {}
        }
    }

    fn parameter(&mut self, span: Span, signed: bool) -> Option<Expr> {
        let position =
            self.places.binary_search(&(span.start.line, span.start.column, signed)).ok()?;
        self.lifted.push(position);
        Some(Expr::Value(Value::Placeholder(format!("${}", self.lifted.len())).with_span(span)))
    }
}

/// Whether it is a column, or such an expression of one as an index may hold.
fn is_subject(expr: &Expr) -> bool {
    match expr {
        Expr::Identifier(_)
        | Expr::CompoundIdentifier(_)
        | Expr::CompoundFieldAccess { .. }
        | Expr::Function(_) => true,
        Expr::Nested(inner)
        | Expr::Cast { expr: inner, .. }
        | Expr::BinaryOp { left: inner, op: BinaryOperator::Custom(_), .. } => is_subject(inner),
        _ => false,
    }
}

fn is_plain(ty: &DataType) -> bool {
    match ty {
        // The name of an object is looked up once, when the statement is bound.
        _ if crate::data_type(ty).is_ok_and(|ty| ty.needs_catalog()) => false,
        DataType::Array(ArrayElemTypeDef::SquareBracket(element, _)) => is_plain(element),
        _ => matches!(ty, DataType::Custom(_, modifiers) if modifiers.is_empty()),
    }
}
