//! Evaluating an expression for one row. Operands are evaluated from the left, and no further than
//! the result needs.

use std::sync::Arc;

use bennu_binder::CellRead;
use bennu_functions::Environment;
use bennu_plan::Comparison;
use bennu_types::size::{check_total, heap_bytes};
use bennu_types::{Result, SqlError, Value};
use smallvec::SmallVec;

use super::{Operator, Scalar, Subquery};
use crate::rows::Members;

/// Where an expression finds what it refers to.
pub(crate) trait Scope {
    fn variable(&self, slot: usize) -> &Value;
    fn parameter(&self, position: usize) -> &Value;
    fn environment(&self) -> &dyn Environment;
    fn answer(&mut self, subquery: &Subquery) -> Result<Answer>;

    fn cell(&self, _: &CellRead, _arguments: &[Value]) -> Result<Value> {
        Err(SqlError::unsupported("a dynamic column in this place"))
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Answer {
    Value(Value),
    /// Sorted and distinct, with NULL last.
    Set(Arc<[Value]>),
    /// The rows of a [`super::Membership`].
    Members(Arc<Members>),
}

/// Bounds values that are held side by side. Four cannot pass the bound, and are not measured.
pub(crate) struct Meter(Option<usize>);

impl Meter {
    #[inline]
    pub fn new(count: usize) -> Self {
        Self((count > 4).then_some(0))
    }

    #[inline]
    pub fn add(&mut self, value: &Value) -> Result<()> {
        let Some(bytes) = &mut self.0 else { return Ok(()) };
        *bytes += heap_bytes(value);
        check_total(*bytes)
    }
}

/// For expressions over a single row, with no parameter and no subquery.
pub(crate) struct RowScope<'a> {
    pub row: &'a [Value],
    pub environment: &'a dyn Environment,
}

impl Scope for RowScope<'_> {
    fn variable(&self, slot: usize) -> &Value {
        &self.row[slot]
    }

    fn parameter(&self, _: usize) -> &Value {
        &Value::Null
    }

    fn environment(&self) -> &dyn Environment {
        self.environment
    }

    fn answer(&mut self, _: &Subquery) -> Result<Answer> {
        Err(SqlError::unsupported("a subquery in this place"))
    }
}

impl Scalar {
    #[inline]
    pub fn evaluate(&self, scope: &mut impl Scope) -> Result<Value> {
        match self {
            Self::Constant(constant) => Ok(constant.value.clone()),
            Self::Variable(variable) => Ok(scope.variable(variable.slot).clone()),
            Self::Parameter(position, _) => Ok(scope.parameter(*position).clone()),
            Self::Subquery(subquery) => match scope.answer(subquery)? {
                Answer::Value(value) => Ok(value),
                _ => Err(SqlError::internal("a set stands where a value belongs")),
            },
            Self::Apply(operator, operands) => apply(operator, operands, scope),
        }
    }

    /// Whether every conjunct is true.
    pub fn all_hold<'a>(
        conjuncts: impl IntoIterator<Item = &'a Scalar>,
        scope: &mut impl Scope,
    ) -> Result<bool> {
        for conjunct in conjuncts {
            if conjunct.evaluate(scope)?.as_bool() != Some(true) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn apply(operator: &Operator, operands: &[Scalar], scope: &mut impl Scope) -> Result<Value> {
    let truth = match (operator, operands) {
        (Operator::Call(function), _) => {
            let mut arguments: SmallVec<[Value; 3]> = SmallVec::new();
            let mut meter = Meter::new(operands.len());
            for operand in operands {
                let argument = operand.evaluate(scope)?;
                meter.add(&argument)?;
                arguments.push(argument);
            }
            return function.call(&arguments, scope.environment());
        }
        (Operator::Cell(read), _) => {
            let arguments = operands.iter().map(|operand| operand.evaluate(scope));
            let arguments = arguments.collect::<Result<SmallVec<[Value; 3]>>>()?;
            return scope.cell(read, &arguments);
        }
        (Operator::Compare(comparison), [left, right]) => {
            compare(&left.evaluate(scope)?, *comparison, &right.evaluate(scope)?)
        }
        (Operator::IsNotDistinct, [left, right]) => {
            Some(left.evaluate(scope)? == right.evaluate(scope)?)
        }
        (Operator::IsNull, [operand]) => Some(operand.evaluate(scope)?.is_null()),
        (Operator::Not, [operand]) => operand.evaluate(scope)?.as_bool().map(|truth| !truth),
        (Operator::And, _) => {
            let each = operands.iter().map(|operand| Ok(operand.evaluate(scope)?.as_bool()));
            connect(each, false)?
        }
        (Operator::Or, _) => {
            let each = operands.iter().map(|operand| Ok(operand.evaluate(scope)?.as_bool()));
            connect(each, true)?
        }
        (Operator::In, [operand, list @ ..]) => {
            let value = operand.evaluate(scope)?;
            let equals =
                |item: &Scalar| Ok(compare(&value, Comparison::Equal, &item.evaluate(scope)?));
            connect(list.iter().map(equals), true)?
        }
        (Operator::InConstants(list), [operand]) => {
            compare_with_any(&operand.evaluate(scope)?, Comparison::Equal, list)
        }
        (Operator::InRows(rows), _) => {
            let fields = operands.iter().map(|operand| operand.evaluate(scope));
            rows.contains(&fields.collect::<Result<SmallVec<[Value; 3]>>>()?)
        }
        (Operator::Any(comparison, subquery), [operand]) => {
            let Answer::Set(set) = scope.answer(subquery)? else {
                return Err(SqlError::internal("a value stands where a set belongs"));
            };
            compare_with_any(&operand.evaluate(scope)?, *comparison, &set)
        }
        (Operator::Case, [arms @ .., otherwise]) => {
            return choose(&Value::Bool(true), arms, otherwise, scope);
        }
        (Operator::CaseOf, [operand, arms @ .., otherwise]) => {
            return choose(&operand.evaluate(scope)?, arms, otherwise, scope);
        }
        (Operator::Coalesce, _) => {
            let mut values = operands.iter().map(|operand| operand.evaluate(scope));
            let is_final = |value: &Result<Value>| !matches!(value, Ok(Value::Null));
            return values.find(is_final).unwrap_or(Ok(Value::Null));
        }
        _ => return Err(SqlError::internal(format!("wrong operands for {operator:?}"))),
    };
    Ok(truth.map_or(Value::Null, Value::Bool))
}

fn compare(left: &Value, comparison: Comparison, right: &Value) -> Option<bool> {
    (!left.is_null() && !right.is_null()).then(|| comparison.holds(left.cmp(right)))
}

/// AND, which the first false decides, or OR, which the first true does.
fn connect(
    truths: impl Iterator<Item = Result<Option<bool>>>,
    deciding: bool,
) -> Result<Option<bool>> {
    let mut result = Some(!deciding);
    for truth in truths {
        match truth? {
            Some(truth) if truth == deciding => return Ok(Some(deciding)),
            Some(_) => {}
            None => result = None,
        }
    }
    Ok(result)
}

fn compare_with_any(value: &Value, comparison: Comparison, set: &[Value]) -> Option<bool> {
    let known = set.strip_suffix(&[Value::Null]).unwrap_or(set);
    if value.is_null() {
        return set.is_empty().then_some(false);
    }
    let holds = match comparison {
        Comparison::Equal => known.binary_search(value).is_ok(),
        _ => known
            .first()
            .into_iter()
            .chain(known.last())
            .any(|end| comparison.holds(value.cmp(end))),
    };
    (holds || known.len() == set.len()).then_some(holds)
}

fn choose(
    value: &Value,
    arms: &[Scalar],
    otherwise: &Scalar,
    scope: &mut impl Scope,
) -> Result<Value> {
    for [when, then] in arms.as_chunks::<2>().0 {
        if compare(value, Comparison::Equal, &when.evaluate(scope)?) == Some(true) {
            return then.evaluate(scope);
        }
    }
    otherwise.evaluate(scope)
}
