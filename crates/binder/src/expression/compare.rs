//! Comparisons of single values, and the constructs made of them: BETWEEN, IN and CASE.
//!
//! Both sides are cast to one type. A constant that has an exact equal in the other side's type
//! takes that type, which leaves a column bare for the planner to match with a key.

use bennu_functions::{cast_to_compare, common_type, comparison_type, from_scalar, pad_to_compare};
use bennu_types::{Fit, Location, Result, Type};
use datafusion_expr::expr::{Case, InList};
use datafusion_expr::{Expr, Operator, binary_expr};
use sqlparser::ast;

use super::literal::{constant, numeric_type, unknown};
use super::record::check_alike;
use super::{Typed, keyword_location, operator_location, unparenthesized};
use crate::binder::Binder;
use crate::errors::NOWHERE;
use crate::plans;

pub(super) fn operator(symbol: &str) -> Option<Operator> {
    Some(match symbol {
        "=" => Operator::Eq,
        "<>" | "!=" => Operator::NotEq,
        "<" => Operator::Lt,
        "<=" => Operator::LtEq,
        ">" => Operator::Gt,
        ">=" => Operator::GtEq,
        _ => return None,
    })
}

/// The operator that errors name.
fn symbol(operator: Operator) -> &'static str {
    match operator {
        Operator::NotEq => "<>",
        Operator::Lt => "<",
        Operator::LtEq => "<=",
        Operator::Gt => ">",
        Operator::GtEq => ">=",
        _ => "=",
    }
}

fn is_exact_number(ty: Type) -> bool {
    ty.is_integer() || matches!(ty, Type::Numeric(_))
}

fn is_null_literal(value: &Typed) -> bool {
    value.ty == Type::Unknown && matches!(&value.expr, Expr::Literal(scalar, _) if scalar.is_null())
}

impl Binder<'_> {
    pub(super) fn comparison(
        &mut self,
        left: &ast::Expr,
        operator: Operator,
        right: &ast::Expr,
    ) -> Result<Typed> {
        if let ast::Expr::Tuple(fields) = unparenthesized(left) {
            return self.row_comparison(fields, operator, right);
        }
        let (mut first, mut second) = (self.expression(left)?, self.expression(right)?);
        let (location, next) = (first.location, second.location);
        // Phoenix compares `ARRAY[...]` with an array of a kindred type, where PostgreSQL fails.
        if [left, right].iter().any(|side| matches!(side, ast::Expr::Array(_)))
            && first.ty.is_array()
            && second.ty.is_array()
            && comparison_type(first.ty, second.ty, "=").is_err()
            && let Ok(ty) = common_type("ARRAY", &[first.ty, second.ty])
        {
            (first, second) = (self.coerce(first, ty)?, self.coerce(second, ty)?);
        }
        match self.compare(first, operator, second) {
            Ok(expr) => Ok(Typed::boolean(expr, location)),
            Err(error) => Err(error.at(operator_location(left, symbol(operator), next))),
        }
    }

    pub fn compare(&mut self, left: Typed, operator: Operator, right: Typed) -> Result<Expr> {
        match operator {
            Operator::IsDistinctFrom if is_null_literal(&right) => {
                return Ok(self.settle(left)?.expr.is_not_null());
            }
            Operator::IsNotDistinctFrom if is_null_literal(&right) => {
                return Ok(self.settle(left)?.expr.is_null());
            }
            _ => {}
        }
        let (left, right) = self.operands(left, operator, right)?;
        Ok(binary_expr(left.expr, operator, right.expr))
    }

    /// The two sides of a comparison, in the form in which they are compared.
    pub(super) fn operands(
        &mut self,
        left: Typed,
        operator: Operator,
        right: Typed,
    ) -> Result<(Typed, Typed)> {
        check_alike(&left.members, &right.members)?;
        let right = self.adapt(right, left.ty)?;
        let left = self.adapt(left, right.ty)?;
        let ty = comparison_type(left.ty, right.ty, symbol(operator))?;
        let right = self.padded(right, &left)?;
        let left = self.padded(left, &right)?;
        Ok((self.operand(left, ty)?, self.operand(right, ty)?))
    }

    /// Pads a value that is compared with a `binary(n)` column, as a write to that would.
    fn padded(&mut self, value: Typed, other: &Typed) -> Result<Typed> {
        let length = match (&value.expr, &other.expr) {
            (Expr::Column(_), _) => None,
            (_, Expr::Column(column)) if other.ty == Type::Bytea => {
                self.binary_lengths.get(&column.name).copied()
            }
            _ => None,
        };
        let Some(length) = length else { return Ok(value) };
        let location = value.location;
        self.apply(&pad_to_compare(length), vec![value], location)
    }

    fn operand(&mut self, value: Typed, ty: Type) -> Result<Typed> {
        if value.ty == Type::Date && ty != Type::Date {
            let location = value.location;
            return self.apply(&cast_to_compare(Type::Date, ty), vec![value], location);
        }
        let value = self.coerce(value, ty)?;
        self.comparable(value)
    }

    /// Gives a constant number the type `other` if that loses nothing.
    fn adapt(&mut self, value: Typed, other: Type) -> Result<Typed> {
        if value.ty == other || !is_exact_number(other) || !matches!(value.expr, Expr::Literal(..))
        {
            return Ok(value);
        }
        let value = match value.ty {
            Type::Unknown => self.coerce(value, other.unconstrained())?,
            _ => value,
        };
        let (Expr::Literal(scalar, _), true) = (&value.expr, is_exact_number(value.ty)) else {
            return Ok(value);
        };
        let original = from_scalar(scalar)?;
        if let Ok(adapted) = self.cast_value(&original, value.ty, other, Fit::Assignment)
            && self.cast_value(&adapted, other, value.ty, Fit::Assignment).as_ref() == Ok(&original)
        {
            return constant(&adapted, other, value.location);
        }
        match value.ty {
            Type::Numeric(None) => constant(&original, numeric_type(&original), value.location),
            _ => Ok(value),
        }
    }

    pub(super) fn between(
        &mut self,
        operand: &ast::Expr,
        negated: bool,
        low: &ast::Expr,
        high: &ast::Expr,
    ) -> Result<Typed> {
        let (to_low, connective, to_high) = match negated {
            false => (Operator::GtEq, Operator::And, Operator::LtEq),
            true => (Operator::Lt, Operator::Or, Operator::Gt),
        };
        let first = self.comparison(operand, to_low, low)?;
        let second = self.repeated(|binder| binder.comparison(operand, to_high, high))?;
        Ok(Typed::boolean(binary_expr(first.expr, connective, second.expr), first.location))
    }

    /// As in PostgreSQL, the items that use no column are first cast to the type that they have in
    /// common with the operand. So `IN (0.1, 0.2)` finds a `real` that `= 0.1` does not.
    pub(super) fn in_list(
        &mut self,
        operand: &ast::Expr,
        list: &[ast::Expr],
        negated: bool,
    ) -> Result<Typed> {
        let (operator, connective) = match negated {
            false => (Operator::Eq, Operator::Or),
            true => (Operator::NotEq, Operator::And),
        };
        if let ast::Expr::Tuple(fields) = unparenthesized(operand) {
            let tests = list.iter().map(|row| Ok(self.row_comparison(fields, operator, row)?.expr));
            let tests = tests.collect::<Result<_>>()?;
            return Ok(Typed::boolean(plans::connect(tests, connective), NOWHERE));
        }
        let first = self.expression(operand)?;
        let (operand_type, location) = (first.ty, first.location);
        let mut first = Some(first);
        let mut copy = |binder: &mut Self| first.take().map_or_else(|| binder.again(operand), Ok);

        let (mut fixed, mut varying) = (Vec::with_capacity(list.len()), Vec::new());
        for item in list {
            let mark = self.mark();
            let item = self.expression(item)?;
            if self.own_reference_since(mark).is_some() { &mut varying } else { &mut fixed }
                .push(item);
        }
        let mut tests = Vec::new();
        match list_type(operand_type, &fixed) {
            Some(ty) => {
                let items = fixed.into_iter().map(|item| self.coerce(item, ty));
                let items = items.collect::<Result<_>>()?;
                let operand = copy(self)?;
                let (operand, items) = self.list_operands(operand, items)?;
                tests.push(Expr::InList(InList::new(Box::new(operand), items, negated)));
            }
            None => varying.splice(0..0, fixed).for_each(drop),
        }
        for item in varying {
            let tested = copy(self)?;
            tests.push(
                self.compare(tested, operator, item)
                    .map_err(|error| error.at(keyword_location(operand)))?,
            );
        }
        Ok(Typed::boolean(plans::connect(tests, connective), location))
    }

    /// An operand and the values that it is tested against, all in one type.
    fn list_operands(&mut self, operand: Typed, items: Vec<Typed>) -> Result<(Expr, Vec<Expr>)> {
        let items = items.into_iter().map(|item| self.adapt(item, operand.ty));
        let items = items.collect::<Result<Vec<_>>>()?;
        let mut types = items.iter().map(|item| item.ty);
        let ty = types.try_fold(operand.ty, |ty, next| comparison_type(ty, next, "="))?;
        let items = items.into_iter().map(|item| {
            let item = self.padded(item, &operand)?;
            Ok(self.operand(item, ty)?.expr)
        });
        let items = items.collect::<Result<_>>()?;
        Ok((self.operand(operand, ty)?.expr, items))
    }

    pub(super) fn case(
        &mut self,
        operand: Option<&ast::Expr>,
        branches: &[ast::CaseWhen],
        otherwise: Option<&ast::Expr>,
        location: Location,
    ) -> Result<Typed> {
        let set_calls = self.level().set_calls.len();
        let conditions = branches.iter().map(|branch| &branch.condition);
        let (operand, tests) = match operand {
            Some(operand) => self.case_tests(operand, conditions)?,
            None => {
                let tests = conditions.map(|test| Ok(self.predicate(test, "CASE/WHEN")?.expr));
                (None, tests.collect::<Result<_>>()?)
            }
        };
        // ELSE comes first, as it does when PostgreSQL chooses the type.
        let mut results = vec![match otherwise {
            Some(otherwise) => self.expression(otherwise)?,
            None => unknown(None, location),
        }];
        results.extend(self.expressions(branches.iter().map(|branch| &branch.result))?);
        self.forbid_set_calls_since(set_calls, "CASE")?;
        let mut results = self.unify("CASE", results)?;
        let mut last = results.remove(0);
        let pairs = tests.into_iter().zip(results);
        let pairs = pairs.map(|(test, result)| (Box::new(test), Box::new(result.expr))).collect();
        let case = Case::new(
            operand.map(Box::new),
            pairs,
            otherwise.map(|_| Box::new(std::mem::take(&mut last.expr))),
        );
        Ok(Typed { expr: Expr::Case(case), location, ..last })
    }

    /// The operand is kept as one, and so evaluated once, unless its comparisons differ in type.
    fn case_tests<'e>(
        &mut self,
        ast: &ast::Expr,
        values: impl Iterator<Item = &'e ast::Expr>,
    ) -> Result<(Option<Expr>, Vec<Expr>)> {
        let effects = self.effects;
        let operand = self.expression(ast)?;
        let is_volatile = self.effects > effects;
        let operand = self.settle(operand)?;
        let values = self.expressions(values)?;
        let mut types = Vec::with_capacity(values.len());
        for value in &values {
            let ty = comparison_type(operand.ty, value.ty, "=");
            types.push(ty.map_err(|error| error.at(value.location))?.unconstrained());
        }
        if is_volatile || types.windows(2).all(|pair| pair[0] == pair[1]) {
            let (operand, values) = self.list_operands(operand, values)?;
            return Ok((Some(operand), values));
        }
        let tests = values.into_iter().map(|value| {
            let operand = self.again(ast)?;
            self.compare(operand, Operator::Eq, value)
        });
        Ok((None, tests.collect::<Result<_>>()?))
    }
}

/// The type in which a list of several items is tested, if they have one.
fn list_type(operand: Type, items: &[Typed]) -> Option<Type> {
    if items.len() < 2 || operand == Type::Record {
        return None;
    }
    let types: Vec<Type> = [operand].into_iter().chain(items.iter().map(|item| item.ty)).collect();
    // Integers compare exactly with any numeric, and more cheaply if they stay integers.
    let all_integers = is_exact_number(operand) && items.iter().all(|item| item.ty.is_integer());
    common_type("IN", &types[usize::from(all_integers)..]).ok()
}
