//! Scalars as DataFusion's physical expressions.
//!
//! DataFusion's own are used where they behave as SQL does for one row. Ours stand in where an
//! operand that could fail must be evaluated for some rows only, and where a subquery must run.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{and_kleene, is_null, or_kleene};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use bennu_functions::{to_datafusion, to_scalar};
use bennu_plan::Comparison;
use bennu_types::column::{Builder, Values};
use bennu_types::{Type, Value};
use datafusion_common::Result;
use datafusion_common::config::ConfigOptions;
use datafusion_expr::{self as logical, ColumnarValue};
use datafusion_physical_expr::expressions::{
    BinaryExpr, CaseExpr, Column, InListExpr, IsNullExpr, Literal, NotExpr,
};
use datafusion_physical_expr::{PhysicalExpr, ScalarFunctionExpr};

use crate::execution::{Execution, Frame};
use crate::scalar::{Operator, Scalar, Scope, Variable};

pub(super) type Expression = Arc<dyn PhysicalExpr>;

/// DataFusion derives a type from all that is below it, at each level and for a CASE several times.
/// A deeper expression is evaluated a row at a time.
const MAX_DEPTH: usize = 200;
const CASE_DEPTH: usize = 20;
/// So is one with more subqueries, as each would copy the frame for itself.
const MAX_SUBQUERIES: usize = 8;
/// With more operands than this, one batch may take long enough to be cancelled.
const MANY_OPERANDS: usize = 64;

static OPTIONS: LazyLock<Arc<ConfigOptions>> = LazyLock::new(Arc::default);

pub(super) fn column_name(variable: Variable) -> String {
    format!("v{}", variable.slot)
}

pub(super) fn schema_of(variables: &[Variable]) -> SchemaRef {
    let field = |variable: &Variable| Field::new(column_name(*variable), variable.ty.arrow(), true);
    Arc::new(Schema::new(variables.iter().map(field).collect::<Vec<_>>()))
}

/// Variables that are not columns of the input are constants, taken from the frame.
pub(super) struct Lowering<'a> {
    pub variables: &'a [Variable],
    pub frame: &'a Arc<Frame>,
}

impl Lowering<'_> {
    pub fn lower(&self, scalar: &Scalar) -> Result<Expression> {
        let mut subqueries = 0;
        scalar.visit(&mut |part| subqueries += usize::from(part.subquery().is_some()));
        if depth(scalar) > MAX_DEPTH || subqueries > MAX_SUBQUERIES {
            self.row_by_row(scalar)
        } else {
            self.part(scalar)
        }
    }

    fn part(&self, scalar: &Scalar) -> Result<Expression> {
        let (operator, operands) = match scalar {
            Scalar::Constant(constant) => return literal(&constant.value, constant.ty),
            Scalar::Parameter(position, ty) => {
                return literal(self.frame.parameter(*position), *ty);
            }
            Scalar::Variable(variable) => {
                return match self.variables.iter().position(|own| own == variable) {
                    Some(place) => Ok(Arc::new(Column::new(&column_name(*variable), place))),
                    None => literal(self.frame.get(*variable), variable.ty),
                };
            }
            Scalar::Subquery(_)
            | Scalar::Apply(Operator::Any(..) | Operator::Cell(_) | Operator::InRows(_), _) => {
                return self.row_by_row(scalar);
            }
            Scalar::Apply(Operator::In, operands) => return self.list(scalar, operands),
            Scalar::Apply(operator, operands) => (operator, operands),
        };
        let mut lowered =
            operands.iter().map(|operand| self.part(operand)).collect::<Result<Vec<_>>>()?;
        let binary = |operator| -> Expression {
            Arc::new(BinaryExpr::new(lowered[0].clone(), operator, lowered[1].clone()))
        };
        Ok(match operator {
            Operator::Call(function) => {
                let udf = function.bind(self.frame.execution.context.clone());
                let result = Arc::new(Field::new("", function.returns().arrow(), true));
                Arc::new(ScalarFunctionExpr::new(
                    udf.clone().name(),
                    udf,
                    lowered,
                    result,
                    OPTIONS.clone(),
                ))
            }
            Operator::Compare(comparison) => binary(match comparison {
                Comparison::Equal => logical::Operator::Eq,
                Comparison::NotEqual => logical::Operator::NotEq,
                Comparison::Less => logical::Operator::Lt,
                Comparison::LessOrEqual => logical::Operator::LtEq,
                Comparison::Greater => logical::Operator::Gt,
                Comparison::GreaterOrEqual => logical::Operator::GtEq,
            }),
            Operator::IsNotDistinct => binary(logical::Operator::IsNotDistinctFrom),
            Operator::IsNull => Arc::new(IsNullExpr::new(lowered.remove(0))),
            Operator::Not => Arc::new(NotExpr::new(lowered.remove(0))),
            Operator::InConstants(values) => return self.among(&operands[0], values),
            Operator::And | Operator::Or | Operator::Coalesce => {
                let is_guarded = operands
                    .iter()
                    .map(|operand| operand.can_fail() || operand.is_volatile())
                    .collect();
                custom(
                    Kernel::Lazy {
                        operator: operator.clone(),
                        is_guarded,
                        execution: self.frame.execution.clone(),
                    },
                    lowered,
                    scalar.ty(),
                )
            }
            Operator::Case | Operator::CaseOf => {
                let subject = (*operator == Operator::CaseOf).then(|| lowered.remove(0));
                let otherwise = lowered.pop();
                let arms = lowered
                    .as_chunks::<2>()
                    .0
                    .iter()
                    .map(|[when, then]| (when.clone(), then.clone()));
                Arc::new(CaseExpr::try_new(subject, arms.collect(), otherwise)?)
            }
            Operator::In | Operator::InRows(_) | Operator::Any(..) | Operator::Cell(_) => {
                return self.row_by_row(scalar);
            }
        })
    }

    fn list(&self, scalar: &Scalar, operands: &[Scalar]) -> Result<Expression> {
        let varies = |item: &Scalar| {
            item.is_volatile()
                || item.has_subquery()
                || item.variables().iter().any(|v| self.variables.contains(v))
        };
        let mut frame = Frame::clone(self.frame);
        let values = operands[1..]
            .iter()
            .map(|item| (!varies(item)).then(|| item.evaluate(&mut frame).ok())?);
        match values.collect::<Option<Vec<_>>>() {
            Some(values) => self.among(&operands[0], &values),
            None => self.row_by_row(scalar),
        }
    }

    fn among(&self, subject: &Scalar, values: &[Value]) -> Result<Expression> {
        let mut list = Builder::new(subject.ty(), values.len());
        values.iter().try_for_each(|value| list.push(value)).map_err(to_datafusion)?;
        let only = Variable { slot: 0, ty: subject.ty() };
        let (column, schema) = (Arc::new(Column::new(&column_name(only), 0)), schema_of(&[only]));
        let test = Arc::new(InListExpr::try_new_from_array(column, list.finish(), false, &schema)?);
        Ok(custom(Kernel::Among { test, schema }, vec![self.lower(subject)?], Type::Bool))
    }

    pub fn row_by_row(&self, scalar: &Scalar) -> Result<Expression> {
        let inputs: Vec<_> = scalar
            .variables()
            .into_iter()
            .filter(|variable| self.variables.contains(variable))
            .collect();
        let columns =
            inputs.iter().map(|&input| self.lower(&input.into())).collect::<Result<_>>()?;
        let kernel = Kernel::RowByRow { scalar: scalar.clone(), inputs, frame: self.frame.clone() };
        Ok(custom(kernel, columns, scalar.ty()))
    }
}

fn depth(scalar: &Scalar) -> usize {
    let is_case = matches!(scalar, Scalar::Apply(Operator::Case | Operator::CaseOf, _));
    scalar.operands().iter().map(depth).max().unwrap_or(0) + if is_case { CASE_DEPTH } else { 1 }
}

fn literal(value: &Value, ty: Type) -> Result<Expression> {
    Ok(Arc::new(Literal::new(to_scalar(value, ty).map_err(to_datafusion)?)))
}

fn custom(kernel: Kernel, operands: Vec<Expression>, ty: Type) -> Expression {
    Arc::new(Custom { kernel: Arc::new(kernel), operands, ty })
}

enum Kernel {
    /// AND, OR or COALESCE. A guarded operand sees only the rows that are still undecided.
    Lazy { operator: Operator, is_guarded: Vec<bool>, execution: Arc<Execution> },
    /// A test of the only operand against a list. It is hidden here because DataFusion's row
    /// estimates take quadratic time over a list, and cannot be interrupted.
    Among { test: Expression, schema: SchemaRef },
    /// The operands are the columns of `inputs`.
    RowByRow { scalar: Scalar, inputs: Vec<Variable>, frame: Arc<Frame> },
}

struct Custom {
    kernel: Arc<Kernel>,
    operands: Vec<Expression>,
    ty: Type,
}

impl Custom {
    fn lazily(
        &self,
        operator: &Operator,
        is_guarded: &[bool],
        execution: &Execution,
        batch: &RecordBatch,
    ) -> Result<ArrayRef> {
        let rows = batch.num_rows();
        let mut result = self.operands[0].evaluate(batch)?.into_array(rows)?;
        for (operand, &is_guarded) in self.operands.iter().zip(is_guarded).skip(1) {
            if self.operands.len() > MANY_OPERANDS {
                execution.spend(0).map_err(to_datafusion)?;
            }
            let undecided = match operator {
                Operator::Coalesce => is_null(&result)?,
                _ => {
                    let truths = result.as_boolean();
                    let open = if *operator == Operator::And {
                        truths.values().clone()
                    } else {
                        !truths.values()
                    };
                    BooleanArray::from(
                        truths.nulls().map_or(open.clone(), |known| &open | &!known.inner()),
                    )
                }
            };
            if undecided.true_count() == 0 {
                break;
            }
            let next = if is_guarded {
                operand.evaluate_selection(batch, &undecided)
            } else {
                operand.evaluate(batch)
            };
            let next = next?.into_array(rows)?;
            result = match operator {
                Operator::And => Arc::new(and_kleene(result.as_boolean(), next.as_boolean())?),
                Operator::Or => Arc::new(or_kleene(result.as_boolean(), next.as_boolean())?),
                _ => zip(&undecided, &next, &result)?,
            };
        }
        Ok(result)
    }

    fn row_by_row(
        &self,
        scalar: &Scalar,
        inputs: &[Variable],
        frame: &Frame,
        batch: &RecordBatch,
    ) -> Result<ArrayRef> {
        let rows = batch.num_rows();
        let arrays = self.operands.iter().map(|column| column.evaluate(batch)?.into_array(rows));
        let arrays = arrays.collect::<Result<Vec<_>>>()?;
        let evaluate = || {
            let columns = arrays
                .iter()
                .map(|array| Values::new(array.as_ref()))
                .collect::<bennu_types::Result<Vec<_>>>()?;
            let (mut frame, mut results) = (frame.clone(), Builder::new(self.ty, rows));
            for row in 0..rows {
                for (&input, column) in inputs.iter().zip(&columns) {
                    frame.set(input, column.get(row)?);
                }
                results.push(&scalar.evaluate(&mut frame)?)?;
                frame.execution.context.session.interrupt.check()?;
            }
            Ok(results.finish())
        };
        evaluate().map_err(to_datafusion)
    }
}

impl PhysicalExpr for Custom {
    fn data_type(&self, _: &Schema) -> Result<DataType> {
        Ok(self.ty.arrow())
    }

    fn nullable(&self, _: &Schema) -> Result<bool> {
        Ok(true)
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<ColumnarValue> {
        let array = match &*self.kernel {
            Kernel::Lazy { operator, is_guarded, execution } => {
                self.lazily(operator, is_guarded, execution, batch)
            }
            Kernel::Among { test, schema } => {
                let subject = self.operands[0].evaluate(batch)?.into_array(batch.num_rows())?;
                return test.evaluate(&RecordBatch::try_new(schema.clone(), vec![subject])?);
            }
            Kernel::RowByRow { scalar, inputs, frame } => {
                self.row_by_row(scalar, inputs, frame, batch)
            }
        };
        array.map(ColumnarValue::Array)
    }

    fn children(&self) -> Vec<&Expression> {
        self.operands.iter().collect()
    }

    fn with_new_children(self: Arc<Self>, operands: Vec<Expression>) -> Result<Expression> {
        Ok(Arc::new(Self { kernel: self.kernel.clone(), operands, ty: self.ty }))
    }

    fn is_volatile_node(&self) -> bool {
        matches!(&*self.kernel, Kernel::RowByRow { scalar, .. } if scalar.is_volatile())
    }

    fn fmt_sql(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl fmt::Debug for Custom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Custom").field(&self.operands).finish()
    }
}

impl fmt::Display for Custom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl PartialEq for Custom {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.kernel, &other.kernel) && self.operands == other.operands
    }
}

impl Eq for Custom {}

impl Hash for Custom {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.kernel).hash(state);
    }
}
