//! The operator tree that is cached for a statement.
//!
//! It fixes what does not depend on parameters: where conditions are tested, which columns are read
//! and the order of joins. Access paths, join methods and the route are decided for each execution.

use std::sync::Arc;

use bennu_functions::{Aggregate, SetFunction};
use bennu_plan::Comparison;
use bennu_syntax::Exclusion;
use bennu_table::{RowLock, Table, Wait};
use bennu_types::{NullsOrder, Result, SortOrder, SqlError, SqlState, Type, Value};
use datafusion_expr::{WindowFrame, WindowFunctionDefinition};

use crate::scalar::{Operator, Scalar, Scope, Variable, Variables};
use crate::scan::{CellScan, TableScan};

#[derive(Debug)]
pub(crate) struct Node {
    pub operation: Operation,
    pub inputs: Vec<Arc<Node>>,
    /// The variables that are set for each of its rows and read above it.
    pub outputs: Vec<Variable>,
    /// Whether the order that its consumer wants was passed on to its first input, or to its scan.
    pub passes_order: bool,
}

#[derive(Debug)]
pub(crate) enum Operation {
    Scan(Arc<TableScan>),
    Cells(Box<CellScan>),
    Values {
        columns: Vec<Variable>,
        rows: Vec<Vec<Scalar>>,
    },
    /// The rows that a WITH item left.
    Step {
        number: usize,
        columns: Vec<Variable>,
    },
    /// The last round's rows of the recursive query with this number.
    WorkTable {
        number: usize,
        columns: Vec<Variable>,
    },
    System(crate::system::SystemScan),
    Filter(Vec<Scalar>),
    Project(Vec<(Variable, Scalar)>),
    Join(Join),
    Aggregate {
        keys: Vec<(Variable, Scalar)>,
        calls: Vec<AggregateCall>,
    },
    Window(Window),
    /// Rows past `limit` may be dropped.
    Sort {
        keys: Vec<SortKey>,
        limit: Option<Count>,
    },
    Limit(Count),
    Union(Combination),
    /// The first input, then the second again and again until it yields nothing.
    Recursive {
        number: usize,
        combination: Combination,
        is_distinct: bool,
    },
    /// Calls that advance in step, and a count of the steps.
    Expand {
        calls: Vec<SetCall>,
        ordinality: Option<Variable>,
    },
    Lock(Lock),
}

/// Its inputs are the left side, the right side, and perhaps the right side again with the join's
/// conditions built in, to be run for each left row.
#[derive(Debug)]
pub(crate) struct Join {
    pub kind: JoinKind,
    pub keys: Vec<JoinKey>,
    pub residual: Vec<Scalar>,
    /// Whether the right side depends on the left row, and has the conditions built in.
    pub is_lateral: bool,
    /// How many rows its consumer is likely to take.
    pub limit: Option<Count>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum JoinKind {
    Inner,
    Left,
    Full,
    Semi,
    Anti,
}

#[derive(Debug)]
pub(crate) struct JoinKey {
    pub left: Scalar,
    pub right: Scalar,
    pub matches_nulls: bool,
}

#[derive(Debug)]
pub(crate) struct AggregateCall {
    pub result: Variable,
    pub function: Arc<Aggregate>,
    pub arguments: Vec<Scalar>,
    pub is_distinct: bool,
    pub filter: Option<Scalar>,
    pub order: Vec<SortKey>,
}

#[derive(Debug)]
pub(crate) struct SetCall {
    pub result: Variable,
    pub function: Arc<SetFunction>,
    pub arguments: Vec<Scalar>,
}

/// Window functions that share a partitioning and an order.
#[derive(Debug)]
pub(crate) struct Window {
    pub partition: Vec<Scalar>,
    pub order: Vec<SortKey>,
    pub calls: Vec<WindowCall>,
}

#[derive(Debug)]
pub(crate) struct WindowCall {
    pub result: Variable,
    pub function: WindowFunctionDefinition,
    pub arguments: Vec<Scalar>,
    pub filter: Option<Scalar>,
    pub frame: Arc<WindowFrame>,
    pub exclusion: Option<Exclusion>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SortKey {
    pub value: Scalar,
    pub order: SortOrder,
    pub nulls: NullsOrder,
}

/// OFFSET and LIMIT.
#[derive(Clone, Debug, Default)]
pub(crate) struct Count {
    pub skip: Option<Scalar>,
    pub fetch: Option<Scalar>,
}

/// Columns that take their values from each input in turn.
#[derive(Debug)]
pub(crate) struct Combination {
    pub columns: Vec<Variable>,
    pub sources: Vec<Vec<Variable>>,
}

#[derive(Debug)]
pub(crate) struct Lock {
    /// Each table, with a variable for each of its columns.
    pub targets: Vec<(Arc<Table>, Vec<Variable>)>,
    /// The condition of each outer join, and what becomes NULL if a changed row no longer meets it.
    pub outer_joins: Vec<(Scalar, Vec<Variable>)>,
    /// What a row must still satisfy if it has changed.
    pub condition: Option<Scalar>,
    pub lock: RowLock,
    pub wait: Wait,
}

impl Count {
    pub fn constant(rows: i64) -> Self {
        Self { skip: None, fetch: Some(Scalar::constant(Value::Int8(rows), Type::Int8)) }
    }

    /// How many rows to skip, and how many to return after those.
    pub fn evaluate(&self, scope: &mut impl Scope) -> Result<(u64, Option<u64>)> {
        let mut count = |scalar: &Option<Scalar>, clause: &str, state: SqlState| {
            let Some(scalar) = scalar else { return Ok(None) };
            let negative = |_| SqlError::new(state, format!("{clause} must not be negative"));
            scalar.evaluate(scope)?.as_i64().map(u64::try_from).transpose().map_err(negative)
        };
        let skip =
            count(&self.skip, "OFFSET", SqlState::INVALID_ROW_COUNT_IN_RESULT_OFFSET_CLAUSE)?;
        let fetch = count(&self.fetch, "LIMIT", SqlState::INVALID_ROW_COUNT_IN_LIMIT_CLAUSE)?;
        Ok((skip.unwrap_or(0), fetch))
    }

    pub fn scalars(&self) -> impl Iterator<Item = &Scalar> {
        self.skip.iter().chain(&self.fetch)
    }
}

impl JoinKey {
    pub fn as_condition(&self) -> Scalar {
        let operator = if self.matches_nulls {
            Operator::IsNotDistinct
        } else {
            Operator::Compare(Comparison::Equal)
        };
        Scalar::Apply(operator, vec![self.left.clone(), self.right.clone()])
    }
}

impl AggregateCall {
    pub fn scalars(&self) -> impl Iterator<Item = &Scalar> {
        self.arguments.iter().chain(&self.filter).chain(self.order.iter().map(|key| &key.value))
    }
}

impl Operation {
    /// The expressions that it evaluates.
    pub fn scalars(&self) -> Vec<&Scalar> {
        match self {
            Self::Scan(scan) => {
                scan.conjuncts.iter().map(|conjunct| &conjunct.test).chain(&scan.as_of).collect()
            }
            Self::Cells(scan) => scan.scalars().collect(),
            Self::Values { rows, .. } => rows.iter().flatten().collect(),
            Self::Filter(scalars) => scalars.iter().collect(),
            Self::Expand { calls, .. } => calls.iter().flat_map(|call| &call.arguments).collect(),
            Self::Project(computed) => computed.iter().map(|(_, scalar)| scalar).collect(),
            Self::Join(Join { keys, residual, .. }) => {
                keys.iter().flat_map(|key| [&key.left, &key.right]).chain(residual).collect()
            }
            Self::Aggregate { keys, calls } => {
                let arguments = calls.iter().flat_map(AggregateCall::scalars);
                keys.iter().map(|(_, key)| key).chain(arguments).collect()
            }
            Self::Window(Window { partition, order, calls }) => {
                let arguments =
                    calls.iter().flat_map(|call| call.arguments.iter().chain(&call.filter));
                partition
                    .iter()
                    .chain(order.iter().map(|key| &key.value))
                    .chain(arguments)
                    .collect()
            }
            Self::Sort { keys, .. } => keys.iter().map(|key| &key.value).collect(),
            Self::Limit(count) => count.scalars().collect(),
            Self::Lock(lock) => {
                lock.outer_joins.iter().map(|(on, _)| on).chain(&lock.condition).collect()
            }
            Self::System(scan) => scan.key().into_iter().collect(),
            Self::Step { .. }
            | Self::WorkTable { .. }
            | Self::Union(_)
            | Self::Recursive { .. } => Vec::new(),
        }
    }

    /// The variables that it sets.
    pub fn defined(&self) -> Vec<Variable> {
        match self {
            Self::Scan(scan) => scan.columns.clone(),
            Self::Cells(scan) => scan.columns.clone(),
            Self::System(scan) => scan.variables(),
            Self::Values { columns, .. }
            | Self::Step { columns, .. }
            | Self::WorkTable { columns, .. }
            | Self::Union(Combination { columns, .. })
            | Self::Recursive { combination: Combination { columns, .. }, .. } => columns.clone(),
            Self::Project(computed) => computed.iter().map(|(variable, _)| *variable).collect(),
            Self::Aggregate { keys, calls } => keys
                .iter()
                .map(|(key, _)| *key)
                .chain(calls.iter().map(|call| call.result))
                .collect(),
            Self::Window(window) => window.calls.iter().map(|call| call.result).collect(),
            Self::Expand { calls, ordinality } => {
                calls.iter().map(|call| call.result).chain(*ordinality).collect()
            }
            Self::Filter(_)
            | Self::Join(_)
            | Self::Sort { .. }
            | Self::Limit(_)
            | Self::Lock(_) => Vec::new(),
        }
    }
}

impl Node {
    /// A node whose outputs are those of `needed` that it or its inputs provide.
    pub fn new(operation: Operation, inputs: Vec<Arc<Node>>, needed: &Variables) -> Node {
        let passed_on = match &operation {
            Operation::Aggregate { .. } | Operation::Union(_) | Operation::Recursive { .. } => &[],
            Operation::Join(Join { kind: JoinKind::Semi | JoinKind::Anti, .. }) => &inputs[..1],
            Operation::Join(_) => &inputs[..2],
            _ => &inputs[..],
        };
        let inherited = passed_on.iter().flat_map(|input| input.outputs.iter().copied());
        let provided: Variables = inherited.chain(operation.defined()).collect();
        let outputs = provided.intersection(needed).copied().collect();
        Node { operation, inputs, outputs, passes_order: false }
    }

    pub fn passing_order(self, passes_order: bool) -> Node {
        Node { passes_order, ..self }
    }

    /// Visits it and the nodes below it, but not those of subqueries.
    pub fn visit<'a>(&'a self, visit: &mut impl FnMut(&'a Node)) {
        visit(self);
        self.inputs.iter().for_each(|input| input.visit(visit));
    }

    /// The variables that it reads and does not set.
    pub fn outer_variables(&self) -> Vec<Variable> {
        let (mut read, mut defined) = (Variables::new(), Variables::new());
        self.visit(&mut |node| {
            node.operation.scalars().iter().for_each(|scalar| scalar.add_variables(&mut read));
            defined.extend(node.operation.defined());
        });
        read.difference(&defined).copied().collect()
    }
}
