//! From the binder's expressions to scalars, with constants folded and subqueries planned.

use std::sync::Arc;

use bennu_binder::CellRead;
use bennu_functions::{Function, Kind, Volatility, from_scalar};
use bennu_plan::Comparison;
use bennu_types::size::heap_bytes;
use bennu_types::{NullsOrder, Result, SortOrder, SqlError, Type, Value};
use datafusion_expr::expr::{BinaryExpr, Case, SetQuantifier, Sort};
use datafusion_expr::{self as logical, Expr, LogicalPlan};

use super::variables::type_of;
use super::{CONSTANT_GROWTH, Planner, Want, row_list};
use crate::node::{Count, SortKey};
use crate::scalar::{Operator, RowScope, Scalar, Subquery, Wanted};

/// Whether an expression is sure to be evaluated, so that its failure need not wait for a row.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reached {
    Always,
    Perhaps,
}

/// What an expression asks of a subquery.
#[derive(Clone, Copy)]
enum Use {
    Existence,
    Value,
    Set,
    /// Whether any of its values is true.
    RowTest,
}

impl Planner {
    pub(super) fn scalar(&mut self, expr: &Expr) -> Result<Scalar> {
        self.convert(expr, Reached::Always)
    }

    pub(super) fn scalars(&mut self, exprs: &[Expr]) -> Result<Vec<Scalar>> {
        exprs.iter().map(|expr| self.scalar(expr)).collect()
    }

    pub(super) fn optional(&mut self, expr: Option<&Expr>) -> Result<Option<Scalar>> {
        expr.map(|expr| self.scalar(expr)).transpose()
    }

    /// The parts of a condition that must all be true.
    pub(super) fn conjuncts<'a>(
        &mut self,
        exprs: impl IntoIterator<Item = &'a Expr>,
    ) -> Result<Vec<Scalar>> {
        let mut conjuncts = Vec::new();
        for expr in exprs {
            let reached = if conjuncts.is_empty() { Reached::Always } else { Reached::Perhaps };
            let parts = self.convert(expr, reached)?.split(&Operator::And);
            conjuncts.extend(parts.into_iter().flat_map(factor));
        }
        conjuncts.retain(|conjunct| *conjunct != Scalar::boolean(true));
        Ok(row_list::apply(Operator::And, conjuncts).split(&Operator::And))
    }

    pub(super) fn sort_keys(&mut self, keys: &[Sort]) -> Result<Vec<SortKey>> {
        let convert = |key: &Sort| {
            Ok(SortKey {
                value: self.scalar(&key.expr)?,
                order: if key.asc { SortOrder::Ascending } else { SortOrder::Descending },
                nulls: if key.nulls_first { NullsOrder::First } else { NullsOrder::Last },
            })
        };
        keys.iter().map(convert).collect()
    }

    fn convert(&mut self, expr: &Expr, reached: Reached) -> Result<Scalar> {
        let (operator, operands): (Operator, Vec<&Expr>) = match expr {
            Expr::Alias(alias) => return self.convert(&alias.expr, reached),
            Expr::Column(column) | Expr::OuterReferenceColumn(_, column) => {
                return Ok(self.variable(&column.name)?.into());
            }
            Expr::Literal(value, _) => {
                let (ty, value) = (type_of(&value.data_type())?, from_scalar(value)?);
                self.growth_allowance +=
                    CONSTANT_GROWTH * (size_of::<Value>() + heap_bytes(&value));
                return Ok(Scalar::constant(value, ty));
            }
            Expr::Placeholder(placeholder) => {
                let number = placeholder.id.strip_prefix('$').and_then(|n| n.parse::<usize>().ok());
                return match (number, &placeholder.field) {
                    (Some(number @ 1..), Some(field)) => {
                        Ok(Scalar::Parameter(number - 1, type_of(field.data_type())?))
                    }
                    _ => Err(unexpected(expr)),
                };
            }
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
                let (operator, is_negated) = match op {
                    logical::Operator::And => (Operator::And, false),
                    logical::Operator::Or => (Operator::Or, false),
                    logical::Operator::IsNotDistinctFrom => (Operator::IsNotDistinct, false),
                    logical::Operator::IsDistinctFrom => (Operator::IsNotDistinct, true),
                    _ => {
                        (Operator::Compare(comparison(*op).ok_or_else(|| unexpected(expr))?), false)
                    }
                };
                let operands = match operator {
                    Operator::And | Operator::Or => chain(expr, *op),
                    _ => vec![&**left, &**right],
                };
                return Ok(negate_if(is_negated, self.apply(operator, operands, reached)?));
            }
            Expr::Not(operand) => (Operator::Not, vec![operand]),
            Expr::IsNull(operand) => (Operator::IsNull, vec![operand]),
            Expr::IsNotNull(operand) => {
                return Ok(self.apply(Operator::IsNull, vec![operand], reached)?.negated());
            }
            Expr::InList(list) => {
                let operands = std::iter::once(&*list.expr).chain(&list.list).collect();
                return Ok(negate_if(list.negated, self.apply(Operator::In, operands, reached)?));
            }
            Expr::Case(case) => return self.case(case),
            Expr::ScalarFunction(call) if let Some(read) = CellRead::of(&call.func) => {
                (Operator::Cell(Arc::new(read.clone())), call.args.iter().collect())
            }
            Expr::ScalarFunction(call) => {
                let function = Function::of(&call.func).ok_or_else(|| unexpected(expr))?;
                self.volatile_calls += usize::from(function.volatility() == Volatility::Volatile);
                let operator = match function.kind() {
                    Kind::Named("coalesce") => Operator::Coalesce,
                    _ => Operator::Call(function.clone()),
                };
                (operator, call.args.iter().collect())
            }
            Expr::Exists(exists) => {
                let subquery = self.subquery(&exists.subquery.subquery, Use::Existence)?;
                return Ok(negate_if(exists.negated, Scalar::Subquery(subquery)));
            }
            Expr::ScalarSubquery(scalar) => {
                return Ok(Scalar::Subquery(self.subquery(&scalar.subquery, Use::Value)?));
            }
            Expr::InSubquery(test) => {
                let any = self.any(&test.expr, Comparison::Equal, &test.subquery.subquery)?;
                return Ok(negate_if(test.negated, any));
            }
            Expr::SetComparison(test) => {
                let comparison = comparison(test.op).ok_or_else(|| unexpected(expr))?;
                let (operand, set) = (&test.expr, &test.subquery.subquery);
                return match test.quantifier {
                    SetQuantifier::Any => self.any(operand, comparison, set),
                    SetQuantifier::All => {
                        Ok(self.any(operand, comparison.negated(), set)?.negated())
                    }
                };
            }
            _ => return Err(unexpected(expr)),
        };
        self.apply(operator, operands, reached)
    }

    fn apply(
        &mut self,
        operator: Operator,
        exprs: Vec<&Expr>,
        mut reached: Reached,
    ) -> Result<Scalar> {
        let whole = reached;
        let mut operands = Vec::with_capacity(exprs.len());
        for expr in exprs {
            operands.push(self.convert(expr, reached)?);
            if matches!(operator, Operator::And | Operator::Or | Operator::Coalesce) {
                reached = Reached::Perhaps;
            }
        }
        let is_constant = |operand: &Scalar| matches!(operand, Scalar::Constant(_));
        let is_foldable = match &operator {
            // The stand-in for a value would hide it from the search for key spans.
            Operator::Call(function) if *function.kind() == Kind::Comparable => {
                function.returns() == Type::Text
            }
            Operator::Call(function) => function.volatility() == Volatility::Immutable,
            _ => true,
        };
        if is_foldable && operands.iter().all(is_constant) {
            let scalar = Scalar::Apply(operator, operands);
            let environment = &*self.frame.execution.context;
            return match scalar.evaluate(&mut RowScope { row: &[], environment }) {
                Ok(value) => Ok(self.folded(scalar, value)),
                Err(error) if whole == Reached::Always => Err(error),
                Err(_) => Ok(scalar),
            };
        }
        if operator == Operator::In && operands[1..].iter().all(is_constant) {
            let value = |item| {
                if let Scalar::Constant(constant) = item { constant.value } else { Value::Null }
            };
            let mut values: Vec<Value> = operands.drain(1..).map(value).collect();
            values.sort_unstable();
            values.dedup();
            return Ok(Scalar::Apply(Operator::InConstants(values.into()), operands));
        }
        Ok(row_list::apply(operator, operands))
    }

    /// A value that is far larger than the text that made it is made again when it is needed.
    fn folded(&mut self, scalar: Scalar, value: Value) -> Scalar {
        let bytes = |operand: &Scalar| match operand {
            Scalar::Constant(constant) => heap_bytes(&constant.value),
            _ => 0,
        };
        let freed: usize = scalar.operands().iter().map(bytes).sum();
        let Some(left) = (self.growth_allowance + freed).checked_sub(heap_bytes(&value)) else {
            return scalar;
        };
        self.growth_allowance = left;
        Scalar::constant(value, scalar.ty())
    }

    fn case(&mut self, case: &Case) -> Result<Scalar> {
        let arms = case.when_then_expr.iter().flat_map(|(when, then)| [when, then]);
        let exprs = case.expr.iter().chain(arms).chain(&case.else_expr);
        let operands = exprs.map(|expr| self.convert(expr, Reached::Perhaps));
        let mut operands = operands.collect::<Result<Vec<_>>>()?;
        if case.else_expr.is_none() {
            operands.push(Scalar::constant(
                Value::Null,
                operands.last().map_or(Type::Text, Scalar::ty),
            ));
        }
        Ok(Scalar::Apply(
            if case.expr.is_some() { Operator::CaseOf } else { Operator::Case },
            operands,
        ))
    }

    fn any(&mut self, operand: &Expr, comparison: Comparison, set: &LogicalPlan) -> Result<Scalar> {
        let operand = self.convert(operand, Reached::Perhaps)?;
        let is_row_test = comparison == Comparison::Equal && operand == Scalar::boolean(true);
        let subquery = self.subquery(set, if is_row_test { Use::RowTest } else { Use::Set })?;
        Ok(Scalar::Apply(Operator::Any(comparison, subquery), vec![operand]))
    }

    /// Plans a subquery for its first column, or else only for whether it has a row.
    fn subquery(&mut self, plan: &LogicalPlan, usage: Use) -> Result<Arc<Subquery>> {
        self.declare_plan(plan)?;
        let (wanted, want) = match (usage, self.columns(plan)?.first()) {
            (Use::Value, Some(&column)) => (Wanted::Value(column), Want::only([column])),
            (Use::Set | Use::RowTest, Some(&column)) => (Wanted::Set(column), Want::only([column])),
            _ => {
                let limit = Some(Count::constant(1));
                (Wanted::Existence, Want { limit, is_limit_firm: true, ..Want::default() })
            }
        };
        let volatile_calls = self.volatile_calls;
        let node = self.plan(plan, want)?;
        let membership = match usage {
            Use::Existence => self.existence_as_membership(plan)?,
            Use::RowTest => self.row_test_as_membership(plan)?,
            Use::Value | Use::Set => None,
        };
        let subquery = Arc::new(Subquery {
            number: self.subqueries.len(),
            outer: node.outer_variables(),
            node,
            wanted,
            membership,
            is_volatile: self.volatile_calls > volatile_calls,
        });
        self.subqueries.push(subquery.clone());
        Ok(subquery)
    }
}

/// The operands of a run of one operator, however it is bracketed.
pub(super) fn chain(expr: &Expr, operator: logical::Operator) -> Vec<&Expr> {
    let (mut operands, mut pending) = (Vec::new(), vec![expr]);
    while let Some(expr) = pending.pop() {
        match expr {
            Expr::BinaryExpr(binary) if binary.op == operator => {
                pending.extend([&*binary.right, &*binary.left]);
            }
            _ => operands.push(expr),
        }
    }
    operands
}

/// Takes what all cases of an OR have in common out of it, where joins and indexes can use it.
fn factor(condition: Scalar) -> Vec<Scalar> {
    let Scalar::Apply(Operator::Or, cases) = &condition else { return vec![condition] };
    let parts = |case: &Scalar| case.clone().split(&Operator::And);
    let has = |case: &Scalar, part: &Scalar| match case {
        Scalar::Apply(Operator::And, parts) => parts.contains(part),
        _ => case == part,
    };
    let mut common = cases.first().map(parts).unwrap_or_default();
    common.retain(|part| {
        cases.iter().all(|case| has(case, part)) && !part.is_volatile() && !part.can_fail()
    });
    if common.is_empty() {
        return vec![condition];
    }
    let rest = |case| {
        let own = parts(case).into_iter().filter(|part| !common.contains(part));
        Scalar::connect(Operator::And, own.collect())
    };
    let remainder = Scalar::connect(Operator::Or, cases.iter().map(rest).collect());
    common.push(remainder);
    common
}

fn negate_if(is_negated: bool, scalar: Scalar) -> Scalar {
    if is_negated { scalar.negated() } else { scalar }
}

fn comparison(operator: logical::Operator) -> Option<Comparison> {
    Some(match operator {
        logical::Operator::Eq => Comparison::Equal,
        logical::Operator::NotEq => Comparison::NotEqual,
        logical::Operator::Lt => Comparison::Less,
        logical::Operator::LtEq => Comparison::LessOrEqual,
        logical::Operator::Gt => Comparison::Greater,
        logical::Operator::GtEq => Comparison::GreaterOrEqual,
        _ => return None,
    })
}

pub(super) fn unexpected(expr: &Expr) -> SqlError {
    SqlError::internal(format!("the planner cannot run {}", expr.variant_name()))
}
