//! What bennu adds to DataFusion's logical plans: the things a scan reads, and two nodes.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use bennu_functions::SetFunction;
use bennu_syntax::Exclusion;
use bennu_table::{RowLock, Table, Wait};
use datafusion_common::{DFSchemaRef, Result, ScalarValue, internal_err};
use datafusion_expr::{
    Expr, LogicalPlan, TableScan, TableSource, UserDefinedLogicalNodeCore as LogicalNode,
};

use crate::SystemView;

/// In a bound of a window's frame, stands for an offset that follows the call's own arguments. In a
/// RANGE frame the sort key at that offset from the current row follows too.
pub const COMPUTED_OFFSET: ScalarValue = ScalarValue::Null;

/// A frame's EXCLUDE, as the very last argument of a call. All of that frame's offsets are computed.
pub(crate) fn exclusion_operand(exclusion: Exclusion) -> Expr {
    Expr::Literal(ScalarValue::Null, None).alias(exclusion.clause())
}

/// Parts the arguments of a window's call from the EXCLUDE that may follow them.
pub fn split_exclusion(arguments: &[Expr]) -> (&[Expr], Option<Exclusion>) {
    let [rest @ .., Expr::Alias(last)] = arguments else { return (arguments, None) };
    let exclusion = Exclusion::ALL.into_iter().find(|it| it.clause() == last.name);
    (if exclusion.is_some() { rest } else { arguments }, exclusion)
}

/// What a `TableScan` reads. The scan's columns match the source's by position.
#[derive(Clone, Debug)]
pub enum Source {
    /// All of the table's columns, the hidden row id too.
    Table {
        table: Arc<Table>,
        alias: Option<String>,
        /// The text of the hints of the SELECT, UPDATE or DELETE that names the table.
        hints: Option<Arc<str>>,
        /// The time of `FOR SYSTEM_TIME AS OF`.
        as_of: Option<Expr>,
    },
    /// A call of `cells`, with its arguments in the order of [`CELLS_ARGUMENTS`](crate::CELLS_ARGUMENTS).
    Cells { table: Arc<Table>, arguments: Box<[Option<Expr>; 4]> },
    /// Rows that the server makes up when they are read.
    System(&'static SystemView),
    /// The rows kept from a [`Step`](crate::Step).
    Step { id: usize },
    /// The last round's rows of the `RecursiveQuery` with this name.
    WorkTable { name: String },
}

impl Source {
    pub fn of(scan: &TableScan) -> Option<&Source> {
        let source: &dyn std::any::Any = scan.source.as_ref();
        source.downcast_ref::<Scanned>().map(|scanned| &scanned.source)
    }
}

pub(crate) struct Scanned {
    pub source: Source,
    pub schema: SchemaRef,
}

impl TableSource for Scanned {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

/// Pairs each input row with the values of set-returning calls, as last columns. The calls advance
/// in step, and those that have ended give NULL until all have.
#[derive(Clone, Debug)]
pub struct Expand {
    pub input: Arc<LogicalPlan>,
    pub calls: Vec<Expansion>,
    /// A column that counts the steps from 1.
    pub ordinality: Option<String>,
    pub schema: DFSchemaRef,
}

#[derive(Clone, Debug)]
pub struct Expansion {
    pub function: Arc<SetFunction>,
    pub arguments: Vec<Expr>,
    pub column: String,
}

/// Locks the rows behind each input row, and passes on their newest values.
#[derive(Clone, Debug)]
pub struct LockRows {
    pub input: Arc<LogicalPlan>,
    /// Each table, with the names in the input of its columns.
    pub targets: Vec<(Arc<Table>, Vec<String>)>,
    /// What a row must still satisfy if it has changed since the statement's snapshot.
    pub condition: Option<Expr>,
    pub lock: RowLock,
    pub wait: Wait,
}

impl Expand {
    pub fn of(plan: &LogicalPlan) -> Option<&Expand> {
        extension(plan)
    }

    fn identity(&self) -> (&LogicalPlan, Vec<(&String, &Vec<Expr>)>) {
        (&self.input, self.calls.iter().map(|call| (&call.column, &call.arguments)).collect())
    }
}

impl LockRows {
    pub fn of(plan: &LogicalPlan) -> Option<&LockRows> {
        extension(plan)
    }

    /// A table is locked by one node only, so the names of its columns identify that node.
    fn identity(&self) -> (&LogicalPlan, Vec<&Vec<String>>, &Option<Expr>) {
        (&self.input, self.targets.iter().map(|(_, row)| row).collect(), &self.condition)
    }
}

fn extension<Node: 'static>(plan: &LogicalPlan) -> Option<&Node> {
    match plan {
        LogicalPlan::Extension(extension) => extension.node.as_any().downcast_ref(),
        _ => None,
    }
}

/// DataFusion compares and hashes nodes, which tables and functions do not allow.
macro_rules! compare_by_identity {
    ($node:ty) => {
        impl PartialEq for $node {
            fn eq(&self, other: &Self) -> bool {
                self.identity() == other.identity()
            }
        }

        impl Eq for $node {}

        impl PartialOrd for $node {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                self.identity().partial_cmp(&other.identity())
            }
        }

        impl Hash for $node {
            fn hash<H: Hasher>(&self, state: &mut H) {
                self.identity().hash(state);
            }
        }
    };
}

compare_by_identity!(Expand);
compare_by_identity!(LockRows);

impl LogicalNode for Expand {
    fn name(&self) -> &str {
        "Expand"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.input]
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        self.calls.iter().flat_map(|call| call.arguments.clone()).collect()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Expand: {:?}", self.calls.iter().map(|call| &call.column).collect::<Vec<_>>())
    }

    fn with_exprs_and_inputs(&self, exprs: Vec<Expr>, inputs: Vec<LogicalPlan>) -> Result<Self> {
        let mut node = Self { input: only(inputs)?, ..self.clone() };
        let arguments = node.calls.iter_mut().flat_map(|call| &mut call.arguments);
        arguments.zip(exprs).for_each(|(argument, expr)| *argument = expr);
        Ok(node)
    }
}

impl LogicalNode for LockRows {
    fn name(&self) -> &str {
        "LockRows"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.input]
    }

    fn schema(&self) -> &DFSchemaRef {
        self.input.schema()
    }

    fn expressions(&self) -> Vec<Expr> {
        self.condition.iter().cloned().collect()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "LockRows: {:?} {:?}", self.lock, self.wait)
    }

    fn with_exprs_and_inputs(&self, exprs: Vec<Expr>, inputs: Vec<LogicalPlan>) -> Result<Self> {
        Ok(Self { input: only(inputs)?, condition: exprs.into_iter().next(), ..self.clone() })
    }
}

fn only(inputs: Vec<LogicalPlan>) -> Result<Arc<LogicalPlan>> {
    match <[_; 1]>::try_from(inputs) {
        Ok([input]) => Ok(Arc::new(input)),
        Err(inputs) => internal_err!("a node with one input was given {}", inputs.len()),
    }
}
