//! Expressions as both routes run them.
//!
//! Every column of every node is a [`Variable`], numbered once for the whole statement. A reference
//! to an outer query is a variable like any other, so moving a condition never renumbers it.

mod display;
mod evaluate;

use std::collections::BTreeSet;
use std::sync::Arc;

use bennu_binder::CellRead;
use bennu_functions::{Function, Kind, Volatility};
use bennu_plan::Comparison;
use bennu_types::{Type, Value};

pub(crate) use self::display::{Label, Printer};
pub(crate) use self::evaluate::{Answer, Meter, RowScope, Scope};
use crate::node::{JoinKey, Node};
use crate::rows::Members;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Variable {
    pub slot: usize,
    pub ty: Type,
}

pub(crate) type Variables = BTreeSet<Variable>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Scalar {
    Constant(Constant),
    Variable(Variable),
    Parameter(usize, Type),
    /// The result of a subquery of one column and at most one row, or of EXISTS.
    Subquery(Arc<Subquery>),
    Apply(Operator, Vec<Scalar>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Operator {
    Call(Arc<Function>),
    /// A dynamic column of the row whose key the operands are.
    Cell(Arc<CellRead>),
    Compare(Comparison),
    IsNotDistinct,
    IsNull,
    Not,
    And,
    Or,
    /// Whether the first operand equals one of the others.
    In,
    /// Whether the operand is one of these sorted values, in which NULL comes last.
    InConstants(Arc<[Value]>),
    /// Whether the operands are the fields of one of these rows.
    InRows(Arc<Members>),
    /// `operand <comparison> ANY (subquery)`.
    Any(Comparison, Arc<Subquery>),
    /// Pairs of condition and result, then the result if no condition holds.
    Case,
    /// The same after a first operand, with which the first of each pair is compared.
    CaseOf,
    Coalesce,
}

#[derive(Clone, Debug)]
pub(crate) struct Constant {
    pub value: Value,
    pub ty: Type,
}

#[derive(Debug)]
pub(crate) struct Subquery {
    /// Its place among the statement's subqueries.
    pub number: usize,
    pub node: Arc<Node>,
    pub wanted: Wanted,
    /// The variables of enclosing queries that it reads.
    pub outer: Vec<Variable>,
    pub is_volatile: bool,
    pub membership: Option<Membership>,
}

/// Another way to answer a correlated subquery: by whether the left sides of `keys` equal their
/// right sides in some row of `node`, which has no outer variables.
#[derive(Debug)]
pub(crate) struct Membership {
    pub node: Arc<Node>,
    pub keys: Vec<JoinKey>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Wanted {
    Existence,
    Value(Variable),
    Set(Variable),
}

impl Scalar {
    pub fn constant(value: Value, ty: Type) -> Self {
        Self::Constant(Constant { value, ty })
    }

    pub fn boolean(truth: bool) -> Self {
        Self::constant(Value::Bool(truth), Type::Bool)
    }

    pub fn negated(self) -> Self {
        Self::Apply(Operator::Not, vec![self])
    }

    /// Joins operands with AND or OR.
    pub fn connect(connective: Operator, mut operands: Vec<Scalar>) -> Self {
        if operands.len() > 1 {
            return Self::Apply(connective, operands);
        }
        operands.pop().unwrap_or_else(|| Self::boolean(connective == Operator::And))
    }

    /// The inverse of [`Scalar::connect`].
    pub fn split(self, connective: &Operator) -> Vec<Scalar> {
        match self {
            Self::Apply(operator, operands) if operator == *connective => operands,
            other => vec![other],
        }
    }

    pub fn ty(&self) -> Type {
        match self {
            Self::Constant(Constant { ty, .. }) | Self::Variable(Variable { ty, .. }) => *ty,
            Self::Parameter(_, ty) => *ty,
            Self::Subquery(subquery) => match subquery.wanted {
                Wanted::Value(column) => column.ty,
                Wanted::Existence | Wanted::Set(_) => Type::Bool,
            },
            Self::Apply(Operator::Call(function), _) => function.returns(),
            Self::Apply(Operator::Cell(read), _) => read.column.ty,
            Self::Apply(Operator::Case | Operator::CaseOf | Operator::Coalesce, operands) => {
                operands.last().map_or(Type::Unknown, Self::ty)
            }
            Self::Apply(..) => Type::Bool,
        }
    }

    pub fn operands(&self) -> &[Scalar] {
        if let Self::Apply(_, operands) = self { operands } else { &[] }
    }

    pub fn subquery(&self) -> Option<&Arc<Subquery>> {
        match self {
            Self::Subquery(subquery) | Self::Apply(Operator::Any(_, subquery), _) => Some(subquery),
            _ => None,
        }
    }

    /// Whether `test` holds for this or a part of it, not looking inside subqueries.
    pub fn any(&self, test: &mut impl FnMut(&Scalar) -> bool) -> bool {
        test(self) || self.operands().iter().any(|operand| operand.any(test))
    }

    pub fn visit<'a>(&'a self, visit: &mut impl FnMut(&'a Scalar)) {
        visit(self);
        self.operands().iter().for_each(|operand| operand.visit(visit));
    }

    pub fn add_variables(&self, variables: &mut Variables) {
        self.visit(&mut |part| match (part, part.subquery()) {
            (Self::Variable(variable), _) => _ = variables.insert(*variable),
            (_, Some(subquery)) => variables.extend(&subquery.outer),
            _ => {}
        });
    }

    pub fn variables(&self) -> Variables {
        let mut variables = Variables::new();
        self.add_variables(&mut variables);
        variables
    }

    pub fn mentions(&self, variables: &Variables) -> bool {
        self.any(&mut |part| match (part, part.subquery()) {
            (Self::Variable(variable), _) => variables.contains(variable),
            (_, Some(subquery)) => subquery.outer.iter().any(|outer| variables.contains(outer)),
            _ => false,
        })
    }

    pub fn has_subquery(&self) -> bool {
        self.any(&mut |part| part.subquery().is_some())
    }

    /// Whether evaluating it twice for one row may differ from evaluating it once.
    pub fn is_volatile(&self) -> bool {
        self.any(&mut |part| match (part, part.subquery()) {
            (Self::Apply(Operator::Call(function), _), _) => {
                function.volatility() == Volatility::Volatile
            }
            // Without outer variables a subquery runs once, whatever it calls.
            (_, Some(subquery)) => subquery.is_volatile && !subquery.outer.is_empty(),
            _ => false,
        })
    }

    pub fn can_fail(&self) -> bool {
        self.any(&mut |part| match part {
            Self::Apply(Operator::Call(function), _) => function.can_fail(),
            Self::Apply(Operator::Cell(_), _) => true,
            _ => part.subquery().is_some(),
        })
    }

    pub fn size(&self) -> usize {
        1 + self.operands().iter().map(Self::size).sum::<usize>()
    }

    /// A copy with some variables replaced, except inside subqueries.
    pub fn substitute(&self, replacement: &impl Fn(Variable) -> Option<Scalar>) -> Self {
        match self {
            Self::Variable(variable) => replacement(*variable).unwrap_or_else(|| self.clone()),
            Self::Apply(operator, operands) => Self::Apply(
                operator.clone(),
                operands.iter().map(|operand| operand.substitute(replacement)).collect(),
            ),
            _ => self.clone(),
        }
    }

    /// The function and the argument of a call with one argument.
    pub fn as_conversion(&self) -> Option<(&Kind, &Scalar)> {
        match self {
            Self::Apply(Operator::Call(function), operands) if operands.len() == 1 => {
                Some((function.kind(), &operands[0]))
            }
            _ => None,
        }
    }

    /// The innermost expression that sorts and compares as this one does.
    ///
    /// A `char(n)` found here compares without its padding.
    pub fn ordered_core(&self) -> &Scalar {
        match self.as_conversion() {
            Some((Kind::Comparable, inner)) => inner.ordered_core(),
            Some((Kind::Cast { from, to, .. }, inner))
                if from.embeds_in(*to)
                    && !matches!((from, to), (Type::Char(_), _) | (_, Type::Char(_))) =>
            {
                inner.ordered_core()
            }
            _ => self,
        }
    }

    /// Whether it is NULL or false whenever all of `variables` are NULL.
    pub fn rejects_nulls_of(&self, variables: &Variables) -> bool {
        match self {
            Self::Apply(Operator::And, parts) => {
                parts.iter().any(|p| p.rejects_nulls_of(variables))
            }
            Self::Apply(Operator::Or, parts) => parts.iter().all(|p| p.rejects_nulls_of(variables)),
            Self::Apply(Operator::Not, operands) => match &operands[..] {
                [Self::Apply(Operator::IsNull, tested)] => tested[0].is_null_with(variables),
                _ => self.is_null_with(variables),
            },
            _ => self.is_null_with(variables),
        }
    }

    fn is_null_with(&self, variables: &Variables) -> bool {
        let passed_on = match self {
            Self::Variable(variable) => return variables.contains(variable),
            Self::Apply(Operator::Call(function), operands) if function.is_strict() => operands,
            Self::Apply(Operator::Compare(_) | Operator::Not, operands) => operands,
            Self::Apply(Operator::In | Operator::InConstants(_), operands) => &operands[..1],
            _ => return false,
        };
        passed_on.iter().any(|operand| operand.is_null_with(variables))
    }
}

impl From<Variable> for Scalar {
    fn from(variable: Variable) -> Self {
        Self::Variable(variable)
    }
}

impl PartialEq for Variable {
    fn eq(&self, other: &Self) -> bool {
        self.slot == other.slot
    }
}

impl Eq for Variable {}

impl Ord for Variable {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.slot.cmp(&other.slot)
    }
}

impl PartialOrd for Variable {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

/// `1.0` and `1.00` are equal values but different constants.
impl PartialEq for Constant {
    fn eq(&self, other: &Self) -> bool {
        self.value.is_identical(&other.value)
    }
}

impl PartialEq for Subquery {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}
