//! Aggregates inside DataFusion. They do DISTINCT and ORDER BY themselves, so they ask nothing of
//! their input and can always be split into a partial and a final step.

use std::sync::Arc;

use arrow::compute::SortOptions;
use arrow::datatypes::{DataType, Field, FieldRef};
use bennu_types::Style;
use datafusion_common::{Result, ScalarValue};
use datafusion_expr::expr::AggregateFunction;
use datafusion_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion_expr::utils::AggregateOrderSensitivity;
use datafusion_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Expr, GroupsAccumulator, Signature, SortExpr,
    Volatility, WindowFunctionDefinition, lit,
};

use super::general::Folds;
use super::grouped::{ManyGroups, OneGroup, States};
use super::regression::Statistic;
use super::sliding::Sliding;
use super::table::Operation;
use super::{Aggregate, lanes};
use crate::bridge::signature;

impl Aggregate {
    /// DataFusion wants an argument even for `count(*)`: give it any constant but NULL.
    pub fn udf(self: &Arc<Self>) -> Arc<AggregateUDF> {
        let signature = signature(self.arguments.len().max(1), Volatility::Immutable);
        Arc::new(AggregateUDF::new_from_impl(Udf { aggregate: Arc::clone(self), signature }))
    }

    /// A call in a logical plan. Supplies the constant for `count(*)`.
    pub fn expr(
        self: &Arc<Self>,
        arguments: Vec<Expr>,
        distinct: bool,
        filter: Option<Expr>,
        order_by: Vec<SortExpr>,
    ) -> Expr {
        let arguments = if arguments.is_empty() { vec![lit(true)] } else { arguments };
        let filter = filter.map(Box::new);
        Expr::AggregateFunction(AggregateFunction::new_udf(
            self.udf(),
            arguments,
            distinct,
            filter,
            order_by,
            None,
        ))
    }

    /// The aggregate behind a UDF made by [`udf`](Self::udf).
    pub fn of(udf: &AggregateUDF) -> Option<&Arc<Aggregate>> {
        udf.inner().downcast_ref::<Udf>().map(|udf| &udf.aggregate)
    }

    /// A window's function as it runs in a session: see [`in_style`](Self::in_style).
    pub fn window_in_style(
        function: &WindowFunctionDefinition,
        style: &Style,
    ) -> WindowFunctionDefinition {
        let aggregate = match function {
            WindowFunctionDefinition::AggregateUDF(udf) => Aggregate::of(udf),
            WindowFunctionDefinition::WindowUDF(_) => None,
        };
        aggregate.map_or_else(|| function.clone(), |it| it.in_style(style).udf().into())
    }

    pub(super) fn states(
        self: &Arc<Self>,
        distinct: bool,
        order: Arc<[SortOptions]>,
    ) -> Box<dyn States> {
        use Operation::{And, Greatest, Least, Or};
        let distinct = distinct && !matches!(self.operation, Least | Greatest | And | Or);
        let lanes = if distinct || !order.is_empty() { None } else { lanes::start(self) };
        lanes.unwrap_or_else(|| Box::new(Folds::new(Arc::clone(self), distinct, order)))
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Udf {
    aggregate: Arc<Aggregate>,
    signature: Signature,
}

impl Udf {
    fn states(&self, call: &AccumulatorArgs) -> Box<dyn States> {
        self.aggregate
            .states(call.is_distinct, call.order_bys.iter().map(|key| key.options).collect())
    }
}

impl AggregateUDFImpl for Udf {
    fn name(&self) -> &str {
        self.aggregate.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.aggregate.returns.arrow())
    }

    fn state_fields(&self, call: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let order = call.ordering_fields.iter().map(|_| SortOptions::default()).collect();
        let types = self.aggregate.states(call.is_distinct, order).saved_types();
        let field =
            |(number, ty)| Arc::new(Field::new(format!("{}[{number}]", call.name), ty, true));
        Ok(types.into_iter().enumerate().map(field).collect())
    }

    fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(OneGroup::new(self.states(&call))))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(
        &self,
        call: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(ManyGroups(self.states(&call))))
    }

    fn create_sliding_accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        if call.is_distinct {
            return datafusion_common::not_impl_err!(
                "DISTINCT is not implemented for window functions"
            );
        }
        Ok(Box::new(Sliding::new(Arc::clone(&self.aggregate))))
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        match self.aggregate.depends_on_order() {
            true => AggregateOrderSensitivity::Beneficial,
            false => AggregateOrderSensitivity::Insensitive,
        }
    }

    fn with_beneficial_ordering(
        self: Arc<Self>,
        _: bool,
    ) -> Result<Option<Arc<dyn AggregateUDFImpl>>> {
        Ok(Some(self))
    }

    /// The result over an empty frame.
    fn default_value(&self, data_type: &DataType) -> Result<ScalarValue> {
        match self.aggregate.operation {
            Operation::Count | Operation::Regression(Statistic::Count) => {
                Ok(ScalarValue::Int64(Some(0)))
            }
            _ => ScalarValue::try_from(data_type),
        }
    }
}
